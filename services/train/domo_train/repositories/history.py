"""Tells a queue's own commits from the base's."""

from dataclasses import dataclass

from domo_contracts.repositories import base_ref
from domo_train.repositories.store import Repository


@dataclass(frozen=True)
class Work:
    commits: dict[str, list[str]]
    """The queue's own commits with their parents, oldest first."""
    forks: list[str]
    """The newest of the base's commits that they build on. Empty if the histories are unrelated."""


async def own_work(repository: Repository, base: str, head: str) -> Work:
    """What was ever on the base is not the queue's. So a commit that was forced off the base does not come back."""
    tips = (await repository.git("rev-list", "--walk-reflogs", base_ref(base), "--")).split()
    walk = "".join(f"{line}\n" for line in (head, *(f"^{tip}" for tip in {base_ref(base), *tips})))
    listing = await repository.git("rev-list", "--parents", "--topo-order", "--reverse", "--stdin", stdin=walk.encode())
    commits = {commit: parents for commit, *parents in map(str.split, listing.splitlines())}
    forks = sorted({parent for parents in commits.values() for parent in parents} - commits.keys())
    if len(forks) > 1:
        forks = (await repository.git("merge-base", "--independent", *forks)).split()
    return Work(commits, forks if commits else [head])
