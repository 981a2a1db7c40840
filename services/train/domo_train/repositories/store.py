"""One bare repository for each project. Nothing in it is ever pruned, and every move of a ref is in its reflog."""

import asyncio
import copy
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from domo_contracts.repositories import base_ref
from domo_runtime.git import Git
from domo_runtime.lfs import Store
from domo_runtime.scratch import scratch_in

GITLINK = "160000"
"""The mode of a submodule in a tree."""

_EARLIER_TIPS = 1000
_STALE_LOCK_SECONDS = 5
"""Git holds the lock of a ref for milliseconds. An older one was left by a process that was killed."""

# A merge reads `.gitattributes`. These outrank it, so that no content is converted on its way through a file.
_ATTRIBUTES = "* -text -ident -filter -working-tree-encoding\n"


def start_ref(queue: int) -> str:
    """Where a free agent sees the queue's branch until its first push. The queue's own ref would count as work."""
    return f"refs/starts/{queue}"


def shown(path: bytes) -> str:
    """A file's name as text. Bytes that are not UTF-8 are escaped, so that two names stay two."""
    return path.decode(errors="backslashreplace")


def as_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


async def feed(process: asyncio.subprocess.Process, data: bytes) -> None:
    assert process.stdin
    with suppress(ConnectionError):
        process.stdin.write(data)
        await process.stdin.drain()
    process.stdin.close()


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.git = Git(folder, {"core.logAllRefUpdates": "always"}, {"GIT_DIR": str(folder)})
        self.base_lock = asyncio.Lock()
        """Held while the base is fetched or moved, so that an older tip never overwrites a newer one."""
        self.large_files = Store(folder / "lfs")
        """The Git LFS files that the remote is known to have."""

    def large_files_of(self, queue: int) -> Store:
        return Store(self.folder / "lfs-queues" / str(queue))

    def adding(self, folder: Path) -> "Repository":
        """The same repository, except that new objects go into that empty folder."""
        for name in ("info", "pack"):
            (folder / name).mkdir()
        (folder / "info/alternates").write_bytes(bytes(self.folder / "objects") + b"\n")
        other = copy.copy(self)
        other.git = self.git.using(env={"GIT_OBJECT_DIRECTORY": str(folder)})
        return other

    async def refs(self, *names: str) -> dict[str, str]:
        """The refs that have, or lie under, one of these names, each with its object's id."""
        listing = await self.git("for-each-ref", "--format=%(refname) %(objectname)", *names)
        return dict(line.split(" ") for line in listing.split("\n") if line)

    async def commit(self, name: str) -> str | None:
        """The id of the commit that a full ref or an id names, if there is one."""
        found = await self.git.run("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return found.text if found.code == 0 else None

    async def tree(self, commit: str) -> str:
        return await self.git("rev-parse", f"{commit}^{{tree}}")

    async def contains(self, tip: str, commit: str) -> bool:
        return (await self.git.run("merge-base", "--is-ancestor", commit, tip, allow=(0, 1))).code == 0

    async def earlier_tips(self, ref: str) -> set[str]:
        """Where the ref has lately been, but for what it no longer reaches."""
        tips = (await self.git("rev-list", "--walk-reflogs", f"--max-count={_EARLIER_TIPS}", ref, "--")).split()
        dropped = await self.git("rev-list", "--stdin", stdin=as_lines([*tips, f"^{ref}"]))
        return set(tips) - set(dropped.split())

    async def paths(self, commit: str) -> list[bytes]:
        """Every file and folder in the commit."""
        listing = await self.git.run("ls-tree", "-r", "-t", "-z", "--name-only", commit, allow=(0,))
        return listing.stdout.split(b"\0")[:-1]

    async def move(self, ref: str, commit: str) -> None:
        await self.unlock(ref)
        await self.git("update-ref", ref, commit)

    async def unlock(self, name: str) -> None:
        """Call it before a ref is written: it waits for a live lock, and removes a dead one."""
        lock = self.folder / f"{name}.lock"
        with suppress(FileNotFoundError, NotADirectoryError):
            while abs(time.time() - lock.stat().st_mtime) < _STALE_LOCK_SECONDS:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            lock.unlink()

    def remove_locks(self) -> None:
        """Those of branches and tags, which a killed fetch left. Hold `base_lock`."""
        for pattern in ("packed-refs.lock", "refs/heads/**/*.lock", "refs/tags/**/*.lock"):
            for lock in self.folder.glob(pattern):
                lock.unlink()

    async def make_room_for(self, base: str) -> None:
        """An earlier base may be in the way: git cannot hold both `release` and `release/2`."""
        wanted = base_ref(base)
        for ref in await self.refs("refs/heads"):
            if ref.startswith(f"{wanted}/") or wanted.startswith(f"{ref}/"):
                await self.unlock(ref)
                await self.unlock("packed-refs")
                await self.git("update-ref", "-d", ref)
        await self.unlock(wanted)


class Repositories:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[Path, Repository] = {}

    def path(self, project_id: int, submodule: str | None = None) -> Path:
        return self._folder / (f"{project_id}-{submodule}.git" if submodule else f"{project_id}.git")

    def projects(self) -> list[int]:
        """Those that have a repository."""
        return sorted(int(path.stem) for path in self._folder.glob("*.git") if path.stem.isdecimal())

    async def of(self, project_id: int, submodule: str | None = None) -> Repository:
        folder = self.path(project_id, submodule)
        if not folder.exists():
            await self._create(folder)
        return self._open.setdefault(folder, Repository(folder))

    async def _create(self, folder: Path) -> None:
        """Whole or not at all."""
        with scratch_in(self._folder) as scratch:
            draft = Path(scratch, folder.name)
            await Git(self._folder)("init", "--quiet", "--bare", "--template=", os.fspath(draft))
            # No base can have this name. So HEAD is never advertised, and never locked along with the base.
            await Repository(draft).git("symbolic-ref", "HEAD", "refs/heads/-")
            (draft / "info").mkdir()
            (draft / "info/attributes").write_text(_ATTRIBUTES)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():  # Otherwise another request made it meanwhile.
                    raise
