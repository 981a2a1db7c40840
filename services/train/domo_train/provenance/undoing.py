"""Writes the commit that undoes a landing. It sits on that landing, so rebasing it is what `git revert` does."""

from domo_contracts.errors import WrongState
from domo_contracts.provenance import UndoRequest
from domo_contracts.repositories import queue_ref
from domo_train.landings import candidates
from domo_train.landings.records import Landing
from domo_train.repositories.store import Repository

_IDENTITY = {"user.name": "Maggiordomo", "user.email": "maggiordomo@localhost"}


async def write_undoing(repository: Repository, landing: Landing, request: UndoRequest) -> str:
    tree = await _tree_without(repository, landing)
    if tree is None or landing.landed_commit is None:
        raise WrongState(
            f"Queue {landing.queue} was changed by hand as it was merged, and cannot be undone mechanically. "
            "Contest it, and an agent will."
        )
    git = repository.git.using(config=_IDENTITY)
    commit = await git("commit-tree", tree, "-p", landing.landed_commit, stdin=request.message.encode())
    await repository.move(queue_ref(request.queue), commit)
    return commit


async def _tree_without(repository: Repository, landing: Landing) -> str | None:
    """What landed, less the queue's changes. A merge by hand may have brought more than those."""
    base, candidate, landed = landing.base_commit, landing.candidate, landing.landed_commit
    if not (base and candidate and landed):
        return None
    tree = await candidates.merged(repository, [candidate], landed, base)
    return None if isinstance(tree, candidates.Conflict) else tree
