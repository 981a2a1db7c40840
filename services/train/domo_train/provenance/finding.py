"""Finds the landing that brought a commit. Its trailer says which record to read; the record and the history decide."""

from collections.abc import Awaitable, Callable, Sequence

from domo_contracts import limits
from domo_contracts.errors import InvalidInput, NotFound
from domo_contracts.provenance import CommitLine, Found, Landed
from domo_contracts.values import gist, storable
from domo_train.landings.records import Landing
from domo_train.landings.trailers import claimed_queue
from domo_train.repositories.store import Repositories, Repository, as_lines

Lookup = Callable[[int, int | None, str], Awaitable[Sequence[Landing]]]
"""As `records.landed`."""

_NAMED = 5


async def find(repositories: Repositories, landed: Lookup, prefix: str) -> Found:
    found: list[Found] = []
    strangers: dict[str, int | None] = {}
    for project_id in repositories.projects():
        repository = await repositories.of(project_id)
        for commit in await _commits_named(repository, prefix):
            claim = claimed_queue((await repository.git.run("cat-file", "commit", commit, allow=(0,))).stdout)
            for landing in await landed(project_id, claim, commit):
                if await _brought(repository, landing, commit):
                    (line,) = await _lines(repository, "--no-walk", commit)
                    found.append(Found(commit=line, landing=await _landed(repository, landing)))
                    break
            else:
                strangers[commit] = claim
    if len({each.commit.id for each in found}) > 1:
        names = ", ".join(f"{each.commit.id[:12]} of queue {each.landing.queue}" for each in found[:_NAMED])
        raise InvalidInput(f"commit: {prefix} is the beginning of several landed commits: {names}. Give more of it.")
    if found:
        return found[0]
    if len(strangers) == 1:
        raise NotFound(_about_stranger(*strangers.popitem()))
    raise NotFound(f"No landing has a commit {prefix}.")


async def _commits_named(repository: Repository, prefix: str) -> list[str]:
    if not (objects := await repository.git("rev-parse", f"--disambiguate={prefix}")):
        return []
    typed = await repository.git("cat-file", "--batch-check", stdin=as_lines(objects.split()))
    return [name for name, kind, *_ in map(str.split, typed.splitlines()) if kind == "commit"]


async def _brought(repository: Repository, landing: Landing, commit: str) -> bool:
    """It was checked, or a forge made it of what was checked. Others may have reached the base between."""
    base, candidate, landed = landing.base_commit, landing.candidate, landing.landed_commit
    if commit == landed:
        return True
    if not (base and candidate):
        return False
    if commit in (await repository.git("rev-list", f"{base}..{candidate}")).split():
        return True
    marked = await repository.git("rev-list", "--cherry-mark", "--right-only", f"{candidate}...{landed}")
    return f"={commit}" in marked.split()


async def _lines(repository: Repository, *revisions: str) -> list[CommitLine]:
    log = await repository.git("log", "-z", "--reverse", "--format=%H %s", f"-{limits.PAGE_ITEMS}", *revisions, "--")
    entries = (entry.partition(" ") for entry in log.split("\0") if entry)
    return [CommitLine(id=name, subject=storable(gist(subject))) for name, _, subject in entries]


async def _landed(repository: Repository, landing: Landing) -> Landed:
    base, candidate = landing.base_commit, landing.candidate
    commits = await _lines(repository, f"{base}..{candidate}") if base and candidate else []
    return Landed.model_validate({**dict(landing.event), "commits": commits})


def _about_stranger(commit: str, claim: int | None) -> str:
    said = f"Commit {commit[:12]} is not one that the train landed."
    if claim is None:
        return said
    return (
        f"{said} Its trailer names queue {claim}, but anyone can write a trailer. "
        "It may be a copy, or a candidate that never landed."
    )
