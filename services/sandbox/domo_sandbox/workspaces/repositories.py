"""The bare repositories of our own. Only in these does git run outside the cage, and only they meet a ticket."""

import asyncio
import base64
import itertools
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from domo_contracts.orders import Checkout
from domo_contracts.repositories import base_ref
from domo_runtime.git import Git, GitFailed
from domo_runtime.loops import patiently
from domo_sandbox.workspaces import folders

FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
TRANSFER_SECONDS = 3600
PATIENCE_SECONDS = 60
_SILENT_SECONDS = 300

# Submodules are cloned from caches that another user owns. An old commit's LFS files are not here, and stay pointers.
_WORKERS_CONFIG = """\
[safe]
directory = *
[protocol "file"]
allow = always
[filter "lfs"]
clean = git-lfs clean -- %f
smudge = git-lfs smudge -- %f
process = git-lfs filter-process
required = true
[lfs]
skipDownloadErrors = true
"""


@dataclass(frozen=True)
class Door:
    """A project's repository in the train, as one order may use it."""

    url: str
    ticket: str = field(repr=False)

    @classmethod
    def of(cls, door_url: str, checkout: Checkout, ticket: str) -> "Door":
        return cls(f"{door_url.rstrip('/')}/git/{checkout.project}.git", ticket)

    def to_submodule(self, key: str) -> "Door":
        return Door(f"{self.url}/modules/{key}", self.ticket)

    def opened(self, git: Git) -> Git:
        credential = base64.b64encode(f"sandbox:{self.ticket}".encode()).decode()
        config = {
            "http.extraHeader": f"Authorization: Basic {credential}",
            "http.proxy": "",
            "http.followRedirects": "false",
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": str(_SILENT_SECONDS),
        }
        return git.using(config=config)

    async def fetch(self, git: Git, refspec: str) -> None:
        """Sits out a restart of the door or the train, and then raises `GitFailed`."""
        await patiently(
            lambda: self.opened(git)(*FETCH, "--prune", self.url, refspec, timeout=TRANSFER_SECONDS),
            despite=GitFailed,
            seconds=PATIENCE_SECONDS,
        )


@dataclass(frozen=True)
class Base:
    cache: Path
    commit: str


class Caches:
    """One for each project. Workspaces borrow its objects, so none is ever removed."""

    def __init__(self, sandbox_dir: Path) -> None:
        self._folder = sandbox_dir / "cache"
        self._locks: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    def path(self, checkout: Checkout) -> Path:
        return self._folder / f"{checkout.project_id}.git"

    async def update(self, checkout: Checkout, door: Door) -> Base:
        cache, ref = self.path(checkout), base_ref(checkout.base)
        async with self._locks[checkout.project_id]:
            git = await _taken_over(cache)
            _write_workers_config(cache)
            # A former base goes: as `a`, it would stand in the way of `a/b`.
            for former in set((await git("for-each-ref", "--format=%(refname)")).split("\n")) - {ref, ""}:
                await git("update-ref", "-d", former)
            await door.fetch(git, f"+{ref}:{ref}")
            return Base(cache, await git("rev-parse", "--verify", ref))

    async def submodule(self, checkout: Checkout, key: str, door: Door) -> Git:
        async with self._locks[checkout.project_id]:
            git = await _taken_over(submodule_cache(self.path(checkout), key))
            await door.fetch(git, "+refs/*:refs/*")
            return git


def submodule_cache(cache: Path, key: str) -> Path:
    return cache / "modules" / f"{key}.git"


def workers_config(cache: Path) -> Path:
    return cache / "workers-config"


def _write_workers_config(cache: Path) -> None:
    draft = cache / "workers-config.lock"
    draft.write_text(_WORKERS_CONFIG)
    draft.chmod(0o644)
    draft.replace(workers_config(cache))


async def _taken_over(cache: Path) -> Git:
    # No other git writes here, so these are what a killed one left.
    for leftover in itertools.chain(*map(cache.glob, ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*"))):
        leftover.unlink(missing_ok=True)
    return await _initialised(cache)


def opened(folder: Path) -> Git:
    return Git(folder, env={"GIT_DIR": "."})


@asynccontextmanager
async def borrowing(folder: Path, cache: Path) -> AsyncIterator[Git]:
    """A passing repository for one queue's commits, which must not get into the cache that all queues read."""
    await folders.remove(folder)
    try:
        git = await _initialised(folder)
        alternates = folder / "objects/info/alternates"
        alternates.write_bytes(bytes(cache / "objects") + b"\n")
        alternates.chmod(0o644)
        yield git
    finally:
        await folders.remove(folder)


async def _initialised(folder: Path) -> Git:
    """Safe to repeat, and so it completes a repository that a crash left half made."""
    git = opened(folders.make_ours(folder))
    await git("init", "--quiet", "--bare", "--template=", "--shared=0644")
    return git
