"""Moves Git LFS files to and from a server, with git-lfs.

It runs in an empty repository of its own, where it finds no `.lfsconfig` that could name another server.
"""

import re
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from domo_contracts.errors import RepositoryUnusable
from domo_runtime.git import Git, GitFailed
from domo_runtime.lfs import BATCH_FILES, Pointer, Store
from domo_runtime.scratch import scratch_in

_TRANSFER_SECONDS = 3000


async def fetch(git: Git, pointers: Sequence[Pointer], store: Store) -> None:
    """Those that the server lacks are left out."""
    # git-lfs fetches for a commit, so it is given one that holds just these.
    files = (b"M 644 inline %s\ndata %d\n%s" % (each.oid.encode(), len(bytes(each)), each) for each in pointers)
    commit = b"commit refs/wanted\ncommitter - <-> 0 +0000\ndata 0\n" + b"".join(files)
    async with _scratch(git, store) as scratch:
        await scratch("fast-import", "--quiet", stdin=commit)
        fetched = await scratch.run("lfs", "fetch", "origin", "refs/wanted", timeout=_TRANSFER_SECONDS)
    absent = set(re.findall(r"\[([0-9a-f]{64})\].*\[4(?:04|10)\]", fetched.stderr))
    if any(pointer.oid not in absent and not store.has(pointer) for pointer in pointers):
        raise GitFailed(fetched.stderr or "git lfs fetch left files out")


async def push(git: Git, pointers: Sequence[Pointer], store: Store) -> None:
    async with _scratch(git, store) as scratch:
        for start in range(0, len(pointers), BATCH_FILES):
            oids = [pointer.oid for pointer in pointers[start : start + BATCH_FILES]]
            await scratch("lfs", "push", "--object-id", "origin", *oids, timeout=_TRANSFER_SECONDS)


@asynccontextmanager
async def _scratch(git: Git, store: Store) -> AsyncIterator[Git]:
    if not shutil.which("git-lfs"):
        raise RepositoryUnusable("The repository uses Git LFS. Install git-lfs on the train's machine.")
    config = {"lfs.storage": str(store.folder), "lfs.locksverify": "false", "lfs.transfer.maxretries": "2"}
    with scratch_in(git.folder) as folder:
        scratch = replace(git, folder=Path(folder)).using(config=config, env={"GIT_DIR": folder})
        await scratch("init", "--quiet", "--bare", "--template=")
        yield scratch
