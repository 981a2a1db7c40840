"""Looks for secrets in a queue's commits: supplied files by their paths, and secret values wherever they stand."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from dataclasses import dataclass

from domo_contracts.vault import Fingerprint
from domo_runtime import lfs
from domo_runtime.fingerprints import fingerprint, occurrences, plain, redacted
from domo_runtime.loops import background
from domo_runtime.supplied import secrets_in
from domo_train.repositories.history import own_work
from domo_train.repositories.store import GITLINK, Repository, as_lines, feed, shown

_CHUNK_BYTES = 2**20
_NAMED = 5
_REMEDY = (
    "A secret or a supplied file must never be committed. A later commit that deletes it is not enough: "
    "rewrite the history, for example with `git reset --soft $(git merge-base HEAD origin/{base})`, and commit again "
    "without it."
)


@dataclass(frozen=True)
class _Written:
    commit: str
    path: str
    blob: str | None
    """None for a submodule."""


def fingerprints_of(texts: Mapping[str, str]) -> list[Fingerprint]:
    """Of what is secret in these supplied files, each named for its path."""
    return [fingerprint(path, secret) for path, text in texts.items() for secret in secrets_in(text)]


async def leaks(
    repository: Repository,
    base: str,
    head: str,
    queue: int,
    paths: Collection[str],
    texts: Mapping[str, str],
    vaulted: Iterable[Fingerprint] = (),
) -> list[str]:
    """The reasons to refuse that history, for the agent. None of them holds a secret."""
    work = await own_work(repository, base, head)
    written = await _written(repository, work.commits)
    found = [
        f"Commit {each.commit[:12]} holds `{each.path}`, where the operator supplies `{path}`."
        for each in written
        for path in paths
        if f"{each.path}/".startswith(f"{path}/") or (each.blob and path.startswith(f"{each.path}/"))
    ]
    supplied = {secret: f"content of `{secret.name}`" for secret in fingerprints_of(texts)}
    digests = {secret.digest for secret in supplied}
    needles = supplied | {secret: f"the secret `{secret.name}`" for secret in vaulted if secret.digest not in digests}
    if needles and not found:
        places = {each.blob: f"`{each.path}` in commit {each.commit[:12]}" for each in reversed(written) if each.blob}
        places |= {commit: f"The message of commit {commit[:12]}" for commit in work.commits}
        hits = [(places[name], needle) async for name, needle in _search_objects(repository, places, needles)]
        for each in written:
            hits += [(f"A name in commit {each.commit[:12]}", hit) for hit in _found(each.path.encode(), needles)]
        store, own = repository.large_files_of(queue), (head, *(f"^{fork}" for fork in work.forks))
        pointers = await lfs.pointers(repository.git, *own) if store.folder.exists() else {}
        for pointer, path in pointers.items():
            if store.has(pointer):
                hits += [(f"`{path}`", needle) for needle in await _search(lfs.chunks_of(store.path(pointer)), needles)]
        known = await _in_commits(repository, work.forks, {needle for _, needle in hits}) if hits else set()
        found = [f"{place} holds {needles[needle]}." for place, needle in hits if needle not in known]
    found = [redacted(reason, needles) for reason in found]
    return [*list(dict.fromkeys(found))[:_NAMED], _REMEDY.format(base=base)] if found else []


async def _written(repository: Repository, commits: Iterable[str]) -> list[_Written]:
    """What each commit has that none of its parents has."""
    options = ("--stdin", "-r", "-c", "--root", "--raw", "-z", "--no-renames", "--no-abbrev")
    listing = await repository.git.run("diff-tree", *options, stdin=as_lines(commits), allow=(0,))
    fields, written, commit = map(shown, listing.stdout.split(b"\0")), [], ""
    for field in fields:
        if not field.startswith(":"):
            commit = field.strip()
            continue
        words, path = field.split(), next(fields)
        mode, blob = words[field.count(":")], words[-2]
        if int(mode):
            written.append(_Written(commit, path, None if mode == GITLINK else blob))
    return written


async def _in_commits(repository: Repository, commits: list[str], needles: Collection[Fingerprint]) -> set[Fingerprint]:
    """What the base says already, as in an `.env.example`, is no secret."""
    listing = await repository.git(
        "rev-list", "--objects", "--no-object-names", "--no-walk", "--stdin", stdin=as_lines(commits)
    )
    return {needle async for _, needle in _search_objects(repository, listing.split(), needles)}


async def _search_objects(
    repository: Repository, names: Collection[str], needles: Collection[Fingerprint]
) -> AsyncIterator[tuple[str, Fingerprint]]:
    async with repository.git.started("cat-file", "--batch") as process, background() as tasks:
        assert process.stdout
        tasks.start(feed(process, as_lines(names)))
        for name in names:
            size = int((await process.stdout.readline()).split()[2])
            for needle in await _search(_read(process.stdout, size + 1), needles):
                yield name, needle


async def _read(stream: asyncio.StreamReader, size: int) -> AsyncIterator[bytes]:
    for start in range(0, size, _CHUNK_BYTES):
        yield await stream.readexactly(min(_CHUNK_BYTES, size - start))


async def _search(chunks: AsyncIterator[bytes], needles: Collection[Fingerprint]) -> set[Fingerprint]:
    found, window, overlap = set(), b"", max(needle.size for needle in needles)
    async for chunk in chunks:
        window = window[-overlap:] + plain(chunk)
        found |= _found(window, needles)
    return found


def _found(text: bytes, needles: Iterable[Fingerprint]) -> set[Fingerprint]:
    return {needle for needle in needles if any(occurrences(needle, text))}
