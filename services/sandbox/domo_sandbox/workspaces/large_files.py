"""Moves Git LFS files between the train and this sandbox.

In the cage Git LFS needs no server: it looks for a file beside the objects that the workspace borrows.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx

from domo_contracts.errors import InvalidInput, RepositoryUnusable, VaultLocked
from domo_runtime import lfs
from domo_runtime.git import Git, GitFailed
from domo_runtime.lfs import Pointer, Store
from domo_runtime.loops import patiently
from domo_sandbox.workspaces import folders
from domo_sandbox.workspaces.repositories import PATIENCE_SECONDS, TRANSFER_SECONDS, Door
from domo_sandbox.workspaces.workspace import Workspace

_AT_ONCE = 8
_VERDICTS = {error.status: error for error in (RepositoryUnusable, VaultLocked)}


class NotTaken(Exception):
    """Its text tells the agent what to mend."""


async def download(door: Door, pointers: dict[Pointer, str], repository: Path) -> list[str]:
    """Into a repository of ours. Returns the paths of those that are not to be had. Sits out a restart."""
    store = Store(repository / "lfs")

    async def once() -> None:
        try:
            if wanted := [pointer for pointer in pointers if not store.has(pointer)]:
                await _download(door, wanted, store)
        finally:
            folders.share(folders.make_ours(store.folder))

    await patiently(once, despite=GitFailed, seconds=PATIENCE_SECONDS)
    return sorted(path for pointer, path in pointers.items() if not store.has(pointer))


async def _download(door: Door, pointers: list[Pointer], store: Store) -> None:
    async def fetch(pointer: Pointer) -> None:
        async with http.stream("GET", _address(pointer)) as reply:
            await store.put(pointer, reply.raise_for_status().aiter_bytes())

    async with _client(door) as http:
        offered = [pointer async for pointer, answer in _batch(http, "download", pointers) if "actions" in answer]
        for start in range(0, len(offered), _AT_ONCE):
            for outcome in await asyncio.gather(*map(fetch, offered[start : start + _AT_ONCE]), return_exceptions=True):
                if outcome:
                    raise outcome


async def upload(door: Door, workspace: Workspace, git: Git, head: str, base_commit: str) -> None:
    """The files of the commits in `git` that the train lacks. One that the workspace lacks too may be on the remote."""
    pointers = await lfs.pointers(git, head, f"^{base_commit}")
    if not pointers:
        return
    async with _client(door) as http:
        async for pointer, answer in _batch(http, "upload", pointers):
            if "error" in answer:
                raise NotTaken(f"`{pointers[pointer]}` is not taken. {answer['error']['message']}")
            if "actions" in answer and await _copy_out(workspace, pointer, copy := git.folder / "large-file"):
                reply = await http.put(_address(pointer), content=lfs.chunks_of(copy))
                if reply.status_code in (413, 422):
                    raise NotTaken(f"`{pointers[pointer]}` is not taken. {reply.json()['message']}")
                reply.raise_for_status()


async def _copy_out(workspace: Workspace, pointer: Pointer, copy: Path) -> bool:
    """From inside the cage, where a link to another's file leads nowhere."""
    with copy.open("wb") as file:
        read = '[ ! -f "$1" ] || [ ! -r "$1" ] || head -c "$2" "$1"'
        await workspace.script(read, f".git/lfs/{pointer.path}", str(pointer.size), output=file.write)
        return file.tell() > 0


async def _batch(
    http: httpx.AsyncClient, operation: str, pointers: Iterable[Pointer]
) -> AsyncIterator[tuple[Pointer, dict[str, Any]]]:
    listed = list(pointers)
    for start in range(0, len(listed), lfs.BATCH_FILES):
        part = listed[start : start + lfs.BATCH_FILES]
        objects = [{"oid": pointer.oid, "size": pointer.size} for pointer in part]
        reply = await http.post("batch", json={"operation": operation, "objects": objects})
        if reply.status_code in _VERDICTS:
            raise _VERDICTS[reply.status_code](reply.json()["message"])
        for answered in zip(part, reply.raise_for_status().json()["objects"], strict=True):
            yield answered


def _address(pointer: Pointer) -> str:
    return f"{pointer.oid}/{pointer.size}"


@asynccontextmanager
async def _client(door: Door) -> AsyncIterator[httpx.AsyncClient]:
    """Fails as git does at the same door."""
    try:
        async with httpx.AsyncClient(
            base_url=f"{door.url}/info/lfs/objects/",
            auth=("sandbox", door.ticket),
            timeout=httpx.Timeout(TRANSFER_SECONDS, connect=10),
            mounts={"all://": None},  # No proxy.
        ) as http:
            yield http
    except (httpx.HTTPError, InvalidInput) as error:
        raise GitFailed(f"Git LFS files cannot be moved through the door: {error}") from None
