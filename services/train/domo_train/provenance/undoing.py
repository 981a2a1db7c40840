"""Writes the commit that undoes a landing. It sits on that landing, so rebasing it is what `git revert` does."""

from domo_contracts.errors import WrongState
from domo_contracts.provenance import UndoRequest
from domo_contracts.repositories import base_ref, queue_ref
from domo_train.landings import candidates
from domo_train.landings.records import Landing
from domo_train.repositories.history import own_work
from domo_train.repositories.store import Repository

_IDENTITY = {"user.name": "Maggiordomo", "user.email": "maggiordomo@localhost"}


async def write_undoing(repository: Repository, landing: Landing, request: UndoRequest) -> str:
    base = request.project.base
    assert landing.landed_commit
    # Whatever lies under the undoing and is new to the base would land along with it.
    if not await repository.commit(base_ref(base)) or (await own_work(repository, base, landing.landed_commit)).commits:
        raise WrongState(
            f"Queue {landing.queue} landed on another base, and the train has not seen it on {base}. "
            "If it is there, contest it, and an agent will undo it."
        )
    tree = await _tree_without(repository, landing)
    if tree is None:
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
