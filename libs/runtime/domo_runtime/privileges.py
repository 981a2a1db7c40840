"""Gives up root just before another program is executed. Standard library only, so that launchers start quickly."""

import ctypes
import os
import stat
from collections.abc import Iterable
from pathlib import Path

_CLONE_NEWNS = 0x20000
_MS_NOSUID, _MS_NODEV, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x2, 0x4, 0x1000, 0x4000, 0x40000
_PR_SET_PDEATHSIG = 1

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int, doing: str) -> int:
    """Turn a failed C call into an `OSError`."""
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{doing}: {os.strerror(number)}")
    return result


def prctl(option: int, value: int) -> None:
    checked(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))), "prctl")


def die_with_parent(signal: int, parent: int) -> None:
    """Call it after `become`: a change of user clears the request."""
    prctl(_PR_SET_PDEATHSIG, signal)
    if os.getppid() != parent:
        raise SystemExit("The parent process is gone.")


def become(uid: int, gid: int, reachable: Iterable[Path]) -> None:
    """Turn from root into that user, who will be able to walk to each of these absolute paths.

    A path may lie under a folder that the user cannot enter, such as root's home. Then this process gets a private
    mount namespace in which that folder holds the wanted paths and nothing else. No mode on disk changes.
    """
    links: dict[Path, Path] = {}
    targets = sorted({_resolve(path, links) for path in reachable if path.exists()})
    closed = [folder for path in (*links, *targets) if (folder := _first_closed(path, uid, gid))]
    if closed:
        checked(libc.unshare(_CLONE_NEWNS), f"User {uid} cannot enter {closed[0]}, and a mount namespace is refused")
        _expose(targets, links, uid, gid)
    os.setgroups([])
    os.setresgid(gid, gid, gid)
    os.setresuid(uid, uid, uid)


def _resolve(path: Path, links: dict[Path, Path]) -> Path:
    """Like `Path.resolve`, and notes where each link on the way leads."""
    walked = Path("/")
    for part in path.parts[1:]:
        walked = walked.parent if part == ".." else walked / part
        if walked.is_symlink():
            links[walked] = _resolve(walked.parent / walked.readlink(), links)
            walked = links[walked]
    return walked


def _first_closed(path: Path, uid: int, gid: int) -> Path | None:
    for folder in reversed(path.parents):
        if not folder.exists():
            break
        facts = folder.stat()
        right = stat.S_IXUSR if facts.st_uid == uid else stat.S_IXGRP if facts.st_gid == gid else stat.S_IXOTH
        if not facts.st_mode & right:
            return folder
    return None


def _expose(targets: list[Path], links: dict[Path, Path], uid: int, gid: int) -> None:
    _mount("none", Path("/"), None, _MS_REC | _MS_PRIVATE)
    handles = {target: os.open(target, os.O_PATH) for target in targets}
    umask = os.umask(0o022)
    # Parents come first. So a path is missing only under one of our own empty mounts, and only there is one made.
    for path in sorted({*targets, *links}):
        if folder := _first_closed(path, uid, gid):
            _mount("tmpfs", folder, b"tmpfs", _MS_NOSUID | _MS_NODEV, b"mode=755,size=1m")
        if os.path.lexists(path):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if path in links:
            path.symlink_to(links[path])
            continue
        path.mkdir() if stat.S_ISDIR(os.fstat(handles[path]).st_mode) else path.touch()
        _mount(f"/proc/self/fd/{handles[path]}", path, None, _MS_BIND | _MS_REC)
    os.umask(umask)
    for handle in handles.values():
        os.close(handle)


def _mount(source: str, target: Path, kind: bytes | None, flags: int, options: bytes | None = None) -> None:
    checked(libc.mount(source.encode(), bytes(target), kind, ctypes.c_ulong(flags), options), f"mount {target}")
