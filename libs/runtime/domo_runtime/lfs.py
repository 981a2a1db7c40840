"""Git LFS: the pointers that commits hold, and the folders that hold the files they stand for."""

import asyncio
import hashlib
import io
import os
import re
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from domo_contracts.errors import InvalidInput
from domo_runtime.git import Git
from domo_runtime.scratch import scratch_in

MEDIA_TYPE = "application/vnd.git-lfs+json"
BATCH_FILES = 1000

_POINTER_BYTES = 1024
_POINTER = re.compile(
    rb"\s*version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n"
    rb"(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d{1,18})\s*"
)
_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Pointer:
    oid: str
    size: int

    def __bytes__(self) -> bytes:
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{self.oid}\nsize {self.size}\n".encode()

    @property
    def path(self) -> str:
        """Within a store."""
        return f"objects/{self.oid[:2]}/{self.oid[2:4]}/{self.oid}"


async def is_used(git: Git, commit: str) -> bool:
    found = await git.run("grep", "--quiet", "filter=lfs", commit, "--", ":(glob)**/.gitattributes", allow=(0, 1))
    return found.code == 0


async def pointers(git: Git, *walk: str) -> dict[Pointer, str]:
    """Those among the objects that `git rev-list` finds with these arguments, each with a path that it has."""
    listing = await git("rev-list", "--objects", f"--filter=blob:limit={_POINTER_BYTES}", *walk, "--")
    paths = dict(line.partition(" ")[::2] for line in listing.split("\n") if " " in line)
    kinds = await git("cat-file", "--batch-check", stdin="".join(f"{name}\n" for name in paths).encode())
    blobs = [name for name, kind, _ in map(str.split, kinds.splitlines()) if kind == "blob"]
    read = await git.run("cat-file", "--batch", stdin="".join(f"{name}\n" for name in blobs).encode(), allow=(0,))
    contents, found = io.BytesIO(read.stdout), {}
    for name in blobs:
        size = int(contents.readline().split()[2])
        if (pointer := _POINTER.fullmatch(contents.read(size + 1))) and int(pointer[2]):
            found[Pointer(pointer[1].decode(), int(pointer[2]))] = paths[name]
    return found


async def chunks_of(path: Path) -> AsyncIterator[bytes]:
    with await asyncio.to_thread(path.open, "rb") as file:
        while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
            yield chunk


@dataclass(frozen=True)
class Store:
    """Laid out as Git LFS does. A file that is in it is whole, and has the content that its name says."""

    folder: Path

    def path(self, pointer: Pointer) -> Path:
        return self.folder / pointer.path

    def has(self, pointer: Pointer) -> bool:
        return self.path(pointer).is_file() and self.path(pointer).stat().st_size == pointer.size

    def weight(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob("objects/*/*/*"))

    async def put(self, pointer: Pointer, chunks: AsyncIterable[bytes]) -> None:
        """Raises `InvalidInput` if that is not the pointer's file."""
        self.path(pointer).parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with scratch_in(self.folder) as scratch:
            draft = Path(scratch, pointer.oid)
            with await asyncio.to_thread(draft.open, "wb") as file:
                async for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
                    if file.tell() > pointer.size:
                        break
                if (digest.hexdigest(), file.tell()) != (pointer.oid, pointer.size):
                    raise InvalidInput(f"The content of Git LFS object {pointer.oid} does not match its id and size.")
                file.flush()
                await asyncio.to_thread(os.fsync, file.fileno())
            draft.replace(self.path(pointer))
