"""Finds the landing that brought a commit, from the records and the history. No commit's message has a say."""

from collections import defaultdict
from collections.abc import Sequence

from domo_contracts import limits
from domo_contracts.errors import InvalidInput, NotFound
from domo_contracts.landings import QUEUE_TRAILER
from domo_contracts.provenance import CommitLine, Found, Landed
from domo_contracts.values import gist, storable
from domo_train.landings.records import Landing
from domo_train.repositories.store import Repositories, Repository, as_lines

_NAMED = 5


async def find(repositories: Repositories, landings: Sequence[Landing], prefix: str) -> Found:
    projects: dict[int, list[Landing]] = defaultdict(list)
    for landing in landings:
        projects[landing.project_id].append(landing)
    found: list[Found] = []
    strangers: list[tuple[Repository, str]] = []
    for project_id, its_landings in projects.items():
        repository = await repositories.of(project_id)
        for commit in await _commits_named(repository, prefix):
            if bringer := await _bringer(repository, its_landings, commit):
                (line,) = await _lines(repository, "--no-walk", commit)
                found.append(Found(commit=line, landing=await _landed(repository, bringer)))
            else:
                strangers.append((repository, commit))
    if len({each.commit.id for each in found}) > 1:
        names = ", ".join(f"{each.commit.id[:12]} of queue {each.landing.queue}" for each in found[:_NAMED])
        raise InvalidInput(f"commit: {prefix} is the beginning of several landed commits: {names}. Give more of it.")
    if found:
        return found[0]
    if len({commit for _, commit in strangers}) == 1:
        raise NotFound(await _about_stranger(*strangers[0]))
    raise NotFound(f"No landing has a commit {prefix}.")


async def _commits_named(repository: Repository, prefix: str) -> list[str]:
    objects = await repository.git("rev-parse", f"--disambiguate={prefix}")
    typed = await repository.git("cat-file", "--batch-check", stdin=as_lines(objects.split()))
    return [name for name, kind, *_ in map(str.split, typed.splitlines()) if kind == "commit"]


async def _bringer(repository: Repository, landings: Sequence[Landing], commit: str) -> Landing | None:
    """One walk narrows all the landings down to those that end at or after the commit, and begin before it."""
    ends = {end for landing in landings for end in (landing.candidate, landing.landed_commit) if end}
    walk = ("rev-list", "--ancestry-path", "--ignore-missing", "--stdin")
    later = {commit, *(await repository.git(*walk, stdin=as_lines([*ends, f"^{commit}"]))).split()}
    for landing in landings:
        spans_it = landing.base_commit not in later and not later.isdisjoint((landing.candidate, landing.landed_commit))
        if spans_it and commit in await _brought(repository, landing):
            return landing
    return None


async def _brought(repository: Repository, landing: Landing) -> set[str]:
    """The commits that were checked, and those that a forge made of them. Others may have reached the base between."""
    base, candidate, landed = landing.base_commit, landing.candidate, landing.landed_commit
    commits = {landed} if landed else set()
    if base and candidate:
        commits.update((await repository.git("rev-list", f"{base}..{candidate}")).split())
    if candidate and landed not in (None, candidate):
        marked = await repository.git("rev-list", "--cherry-mark", "--right-only", f"{candidate}...{landed}")
        commits.update(line[1:] for line in marked.split() if line.startswith("="))
    return commits


async def _lines(repository: Repository, *revisions: str) -> list[CommitLine]:
    log = await repository.git("log", "-z", "--reverse", "--format=%H %s", f"-{limits.PAGE_ITEMS}", *revisions, "--")
    entries = (entry.partition(" ") for entry in log.split("\0") if entry)
    return [CommitLine(id=name, subject=storable(gist(subject))) for name, _, subject in entries]


async def _landed(repository: Repository, landing: Landing) -> Landed:
    base, candidate = landing.base_commit, landing.candidate
    commits = await _lines(repository, f"{base}..{candidate}") if base and candidate else []
    return Landed.model_validate({**dict(landing.event), "commits": commits})


async def _about_stranger(repository: Repository, commit: str) -> str:
    claim = await repository.git("log", "-1", f"--format=%(trailers:key={QUEUE_TRAILER},valueonly)", commit, "--")
    said = f"Commit {commit[:12]} is not one that the train landed."
    if not claim:
        return said
    return (
        f"{said} Its trailer names queue {gist(claim.splitlines()[-1], 20)}, but anyone can write a trailer. "
        "It may be a copy, or a candidate that never landed."
    )
