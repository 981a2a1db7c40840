"""Reads the changes between two commits: in pages for the operator, and as one identity for a confirmation."""

import hashlib
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from domo_contracts import limits
from domo_contracts.errors import InvalidInput, NotFound
from domo_contracts.repositories import Change, Diff, DiffQuery, FileDiff
from domo_contracts.values import storable
from domo_runtime.git import Git, GitFailed
from domo_runtime.paging import number_cursor
from domo_train.repositories.store import Repository, shown

_DIFF = ("diff-tree", "-r", "--find-renames")
_CHANGES = {b"A": Change.ADDED, b"D": Change.DELETED, b"R": Change.RENAMED}


@dataclass(frozen=True)
class _File:
    path: bytes
    old_path: bytes | None
    change: Change
    counts: tuple[int, int] | None
    """Added and removed lines. None for a binary file."""

    def view(self, patch: bytes) -> FileDiff:
        additions, deletions = self.counts or (0, 0)
        return FileDiff(
            path=shown(self.path),
            old_path=shown(self.old_path) if self.old_path else None,
            change=self.change,
            additions=additions,
            deletions=deletions,
            binary=self.counts is None,
            patch=storable(patch[: limits.PATCH_BYTES].decode(errors="replace")),
            truncated=len(patch) > limits.PATCH_BYTES,
        )


def _differ(repository: Repository) -> Git:
    # A larger file counts as binary, which also bounds the length of a line.
    return repository.git.using(config={"core.bigFileThreshold": "16m", "core.quotePath": "false"})


async def read_diff(repository: Repository, base_commit: str, commit: str, query: DiffQuery) -> Diff:
    git = _differ(repository)
    files = await _files(git, base_commit, commit)
    start = _position(query.after, commit)
    if query.path is None:
        wanted = files[start : start + query.limit]
    elif not (wanted := [file for file in files if shown(file.path) == query.path]):
        raise NotFound(f"The diff does not change {query.path!r}. Give a path as the diff lists it.")
    patches = await _patches(git, base_commit, commit, wanted) if wanted else []
    end = start + len(patches)
    return Diff(
        base_commit=base_commit,
        commit=commit,
        files=len(files),
        additions=sum(file.counts[0] for file in files if file.counts),
        deletions=sum(file.counts[1] for file in files if file.counts),
        items=[file.view(patch) for file, patch in zip(wanted, patches, strict=False)],
        next=f"{commit[:12]}-{end}" if query.path is None and end < len(files) else None,
    )


def _position(after: str | None, commit: str) -> int:
    if after is None:
        return 0
    prefix, _, number = after.partition("-")
    position = number_cursor(number)
    if prefix != commit[:12]:
        raise InvalidInput("after: The diff has changed since the page before. Read it again from its start.")
    return position


async def _files(git: Git, old: str, new: str) -> list[_File]:
    """Git lists every file's raw record first, and then every file's counts, in the same order."""
    listing = await git.run(*_DIFF, "-z", "--raw", "--numstat", old, new, allow=(0,))
    fields = iter(listing.stdout.split(b"\0")[:-1])
    records: list[tuple[bytes, bytes | None, Change]] = []
    counts: list[tuple[int, int] | None] = []
    for field in fields:
        if field.startswith(b":"):
            change = _CHANGES.get(field.split()[-1][:1], Change.MODIFIED)
            old_path = next(fields) if change is Change.RENAMED else None
            records.append((next(fields), old_path, change))
            continue
        added, removed, path = field.split(b"\t", 2)
        counts.append(None if added == b"-" else (int(added), int(removed)))
        if not path:  # A rename: its two names follow.
            next(fields), next(fields)
    return [_File(*record, count) for record, count in zip(records, counts, strict=True)]


async def _patches(git: Git, old: str, new: str, files: list[_File]) -> list[bytes]:
    """Those of these consecutive files that fit in one reply. Only the first can be longer than the limit."""
    patches: list[bytearray] = []
    header, size = b"", 0
    async with aclosing(_lines(git, *_DIFF, "--patch", f"--skip-to={os.fsdecode(files[0].path)}", old, new)) as lines:
        async for line in lines:
            # A file that became a link, or the reverse, has two sections under the same header.
            if line.startswith(b"diff --git ") and line != header:
                if len(patches) == len(files):
                    break
                header = line
                patches.append(bytearray())
            patches[-1] += line
            size += len(line)
            if size > limits.PATCH_BYTES:
                patches = patches[:-1] or patches
                break
    return [bytes(patch) for patch in patches]


async def patch_identity(repository: Repository, base_commit: str, commit: str) -> str:
    """Covers each file's name, modes, added and removed lines or binary content, but no line number or context.

    `git patch-id` will not do: before version 2.39 it is blind to whitespace, and to the content of binary files.
    """
    digest = hashlib.sha256()
    blobs = b""
    lines = _lines(_differ(repository), *_DIFF, "--unified=0", "--full-index", base_commit, commit)
    async with aclosing(lines):
        async for line in lines:
            if line.startswith(b"index "):
                blobs = line
            elif line.startswith(b"Binary files "):
                digest.update(blobs)
            elif not line.startswith((b"@@", b"similarity index ")):
                digest.update(line)
    return digest.hexdigest()


async def _lines(git: Git, *args: str) -> AsyncGenerator[bytes, None]:
    async with git.started(*args) as process:
        assert process.stdout
        rest = bytearray()
        while chunk := await process.stdout.read(2**16):
            *ends, start = chunk.split(b"\n")
            for end in ends:
                yield bytes(rest) + end + b"\n"
                rest.clear()
            rest += start
        _, complaint = await process.communicate()
        if process.returncode:
            raise GitFailed(complaint.decode(errors="replace"))
