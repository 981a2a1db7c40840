"""The calls about landings that are over."""

from domo_contracts.errors import WrongState
from domo_contracts.provenance import FIND_COMMIT, WRITE_UNDOING, CommitSearch, Found, Undone, UndoRequest
from domo_runtime.routes import Context, Routes
from domo_train.landings import records
from domo_train.provenance.finding import find
from domo_train.provenance.undoing import write_undoing
from domo_train.service import Train

routes = Routes[Train]()


@routes.handle(FIND_COMMIT)
async def find_commit(context: Context[Train], search: CommitSearch) -> Found:
    train = context.service

    async def landed(project_id: int, queue: int | None, commit: str) -> list[records.Landing]:
        async with train.database.begin() as tx:  # Not the handler's, which would stay open while git runs.
            return await records.landed(tx, project_id, queue, commit)

    return await find(train.repositories, landed, search.prefix)


@routes.handle(WRITE_UNDOING)
async def undo(context: Context[Train], request: UndoRequest) -> Undone:
    train = context.service
    async with train.database.begin() as tx:
        landings = await records.landed(tx, request.project.id, request.landed)
    if not landings:
        raise WrongState(f"The train has no record that queue {request.landed} landed.")
    repository = await train.repositories.of(request.project.id)
    return Undone(commit=await write_undoing(repository, landings[0], request))
