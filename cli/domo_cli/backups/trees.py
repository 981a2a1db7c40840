"""A folder as a stream of entries, with whatever a worker may have left in it.

Not tar, which holds paths: one could lead out of the folder, and a worker can nest deeper than a path may be long. An
entry here has only a name, in the folder that was entered last. No link is ever followed, in either direction.
"""

import errno
import os
import stat
import struct
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from enum import IntEnum
from pathlib import Path
from typing import IO, NamedTuple

from domo_cli.backups.frames import Damaged, exactly

_ENTRY = struct.Struct(">BHqQQBH")
_PIECE = struct.Struct(">QI")
_PIECE_BYTES = 2**20
_LARGEST = 2**63 - 1
_LONGEST_TARGET = 4095

Place = Sequence[bytes]
"""The names that lead from the top folder to an entry."""
User = tuple[int, int]


class Kind(IntEnum):
    FOLDER = 1
    END_OF_FOLDER = 2
    FILE = 3
    """Its pieces follow, and then an empty one. What lies between them is a hole."""
    SAME_FILE = 4
    SYMLINK = 5
    PIPE = 6


class Entry(NamedTuple):
    kind: Kind
    mode: int = 0
    mtime_ns: int = 0
    size: int = 0
    link: int = 0
    """Counts, from 1, the files that have several names."""
    name: bytes = b""
    target: bytes = b""

    def encoded(self) -> bytes:
        return _ENTRY.pack(*self[:5], len(self.name), len(self.target)) + self.name + self.target


class Piece(NamedTuple):
    offset: int
    data: bytes


class _Position:
    """The folder that a walk is in. One descriptor serves for any depth, since nothing else moves folders meanwhile."""

    def __init__(self, top: Path) -> None:
        self.handle = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
        self.place: list[bytes] = []

    def enter(self, name: bytes) -> None:
        inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=self.handle)
        os.close(self.handle)
        self.handle = inner
        self.place.append(name)

    def leave(self) -> None:
        self.enter(b"..")
        del self.place[-2:]

    def close(self) -> None:
        os.close(self.handle)


def packed(top: Path, wanted: Callable[[Place], bool]) -> Generator[bytes, None, None]:
    """Without sockets and devices, which mean nothing once their program is gone."""
    links: dict[tuple[int, int], int] = {}
    entered: list[tuple[bytes, int | None]] = []

    def unvisited() -> list[bytes]:
        return sorted(map(os.fsencode, os.listdir(at.handle)), reverse=True)  # noqa: PTH208

    def leave() -> None:
        name, own_mode = entered.pop()
        at.leave()
        if own_mode is not None:
            os.chmod(name, own_mode, dir_fd=at.handle)

    with closing(_Position(top)) as at:
        to_do = [unvisited()]
        try:
            while to_do:
                if not to_do[-1]:
                    to_do.pop()
                    if entered:
                        leave()
                    yield Entry(Kind.END_OF_FOLDER).encoded()
                elif wanted([*at.place, name := to_do[-1].pop()]):
                    facts = os.lstat(name, dir_fd=at.handle)
                    if stat.S_ISDIR(facts.st_mode):
                        yield _entry(Kind.FOLDER, name, facts).encoded()
                        own_mode = _open_up(at, name, facts, stat.S_IRUSR | stat.S_IXUSR)
                        at.enter(name)
                        entered.append((name, own_mode))
                        to_do.append(unvisited())
                    else:
                        yield from _leaf(at, name, facts, links)
        except OSError as error:
            error.filename = top.joinpath(*map(os.fsdecode, at.place), os.fsdecode(error.filename or ""))
            raise
        finally:
            while entered:
                leave()


def _entry(kind: Kind, name: bytes, facts: os.stat_result) -> Entry:
    return Entry(kind, stat.S_IMODE(facts.st_mode), max(-_LARGEST, min(facts.st_mtime_ns, _LARGEST)), name=name)


def _open_up(at: _Position, name: bytes, facts: os.stat_result, rights: int) -> int | None:
    """A worker may have taken its own rights away, which are ours too. Returns the mode to put back, if it changed."""
    if os.geteuid() == 0 or facts.st_mode & rights == rights:
        return None
    os.chmod(name, stat.S_IMODE(facts.st_mode) | rights, dir_fd=at.handle)
    return stat.S_IMODE(facts.st_mode)


def _leaf(at: _Position, name: bytes, facts: os.stat_result, links: dict[tuple[int, int], int]) -> Iterator[bytes]:
    inode = facts.st_dev, facts.st_ino
    if stat.S_ISLNK(facts.st_mode):
        yield _entry(Kind.SYMLINK, name, facts)._replace(target=os.readlink(name, dir_fd=at.handle)).encoded()
    elif stat.S_ISFIFO(facts.st_mode):
        yield _entry(Kind.PIPE, name, facts).encoded()
    elif inode in links:
        yield Entry(Kind.SAME_FILE, link=links[inode], name=name).encoded()
    elif stat.S_ISREG(facts.st_mode):
        link = links.setdefault(inode, len(links) + 1) if facts.st_nlink > 1 else 0
        yield _entry(Kind.FILE, name, facts)._replace(size=facts.st_size, link=link).encoded()
        own_mode = _open_up(at, name, facts, stat.S_IRUSR)
        with _opened(at, name, os.O_RDONLY) as file:
            if own_mode is not None:
                os.fchmod(file, own_mode)
            for offset, data in _pieces_on_disk(file, facts.st_size):
                yield _PIECE.pack(offset, len(data)) + data
        yield _PIECE.pack(0, 0)


@contextmanager
def _opened(at: _Position, name: bytes, flags: int) -> Iterator[int]:
    file = os.open(name, flags | os.O_NOFOLLOW, 0o600, dir_fd=at.handle)
    try:
        yield file
    finally:
        os.close(file)


def _pieces_on_disk(file: int, size: int) -> Iterator[Piece]:
    offset = 0
    while offset < size:
        try:
            offset = os.lseek(file, offset, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:  # The rest is a hole.
                return
            raise
        end = min(os.lseek(file, offset, os.SEEK_HOLE), offset + _PIECE_BYTES, size)
        if end > offset:
            yield Piece(offset, os.pread(file, end - offset, offset))
        offset = max(end, offset)


def check(source: IO[bytes]) -> None:
    """Raises `Damaged` if `unpack` would, and writes nothing."""
    for entry in _entries(source):
        if entry.kind == Kind.FILE:
            for _ in _pieces(source, entry):
                pass


def _entries(source: IO[bytes]) -> Iterator[Entry]:
    """Names rise within a folder, so none comes twice."""
    last_names, links = [b""], 0
    while last_names:
        kind, mode, mtime_ns, size, link, name_length, target_length = _ENTRY.unpack(exactly(source, _ENTRY.size))
        name, target = exactly(source, name_length), exactly(source, target_length)
        if kind == Kind.END_OF_FOLDER:
            last_names.pop()
        elif name <= last_names[-1] or name in (b".", b"..") or b"/" in name or b"\0" in name:
            raise Damaged(f"a file may not be named {os.fsdecode(name)!r} there")
        else:
            last_names[-1] = name
        sound = mode == stat.S_IMODE(mode) and size <= _LARGEST
        match kind:
            case Kind.FOLDER:
                last_names.append(b"")
            case Kind.FILE:
                sound &= link in (0, links + 1)
                links += bool(link)
            case Kind.SAME_FILE:
                sound &= 1 <= link <= links
            case Kind.SYMLINK:
                sound &= 0 < len(target) <= _LONGEST_TARGET and b"\0" not in target
            case _:
                sound &= kind in (Kind.END_OF_FOLDER, Kind.PIPE)
        if not sound:
            raise Damaged(f"the entry of {os.fsdecode(name)!r} makes no sense")
        if last_names:
            yield Entry(Kind(kind), mode, mtime_ns, size, link, name, target)
    if source.read(1):
        raise Damaged("something follows the last file")


def _pieces(source: IO[bytes], file: Entry) -> Iterator[Piece]:
    while True:
        offset, length = _PIECE.unpack(exactly(source, _PIECE.size))
        if not length:
            return
        if length > _PIECE_BYTES or offset + length > file.size:
            raise Damaged(f"{os.fsdecode(file.name)!r} is longer than it says")
        yield Piece(offset, exactly(source, length))


def unpack(source: IO[bytes], top: Path, scratch: Path, owner: Callable[[Place], User]) -> None:
    """Into `top`. Both folders are empty, private, and on one file system."""
    entered: list[Entry] = []
    with closing(_Position(top)) as at:
        for entry in _entries(source):
            name = entry.name
            match entry.kind:
                case Kind.FOLDER:
                    os.mkdir(name, 0o700, dir_fd=at.handle)
                    at.enter(name)
                    entered.append(entry)
                    continue
                case Kind.SAME_FILE:
                    os.link(scratch / str(entry.link), name, dst_dir_fd=at.handle)
                    continue
                case Kind.END_OF_FOLDER:  # Only now may it become read-only, and only now does its time stay.
                    at.leave()
                    entry = entered.pop()
                case Kind.SYMLINK:
                    os.symlink(entry.target, name, dir_fd=at.handle)
                case Kind.PIPE:
                    os.mkfifo(name, 0o600, dir_fd=at.handle)
                case Kind.FILE:
                    _write(at, entry, _pieces(source, entry))
                    if entry.link:
                        os.link(name, scratch / str(entry.link), src_dir_fd=at.handle)
            _dress(at, entry, owner([*at.place, entry.name]))


def _write(at: _Position, entry: Entry, pieces: Iterator[Piece]) -> None:
    with (
        _opened(at, entry.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as handle,
        open(handle, "wb", closefd=False) as file,
    ):
        for offset, data in pieces:
            file.seek(offset)
            file.write(data)
        file.truncate(entry.size)


def _dress(at: _Position, entry: Entry, user: User) -> None:
    os.chown(entry.name, *user, dir_fd=at.handle, follow_symlinks=False)
    if entry.kind != Kind.SYMLINK:
        # An archive must not be a way to a program that runs as root.
        forbidden = stat.S_ISUID | stat.S_ISGID if entry.kind == Kind.FILE and 0 in user else 0
        os.chmod(entry.name, entry.mode & ~forbidden, dir_fd=at.handle)
    os.utime(entry.name, ns=(entry.mtime_ns, entry.mtime_ns), dir_fd=at.handle, follow_symlinks=False)
