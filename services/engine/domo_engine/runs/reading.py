"""Getting and listing runs."""

from sqlalchemy import select

from domo_contracts import runs as api
from domo_contracts.errors import NotFound
from domo_contracts.refused_hosts import RefusedHost
from domo_contracts.values import ById, Nothing, Page, clipped
from domo_engine.hosts.refusals import refused_in_runs
from domo_engine.models import RunRow
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page_of, page_rows
from domo_runtime.routes import Routes

routes = Routes[Engine]()


def _view(run: RunRow, refused: list[RefusedHost]) -> api.Run:
    return api.Run(
        id=run.id,
        queue=run.queue_id,
        step=run.step_id,
        kind=run.kind,
        lane=run.lane,
        state=run.state,
        agent=run.agent,
        sandbox=run.sandbox,
        session_id=run.session_id,
        commit=run.commit,
        cause=run.cause,
        detail=run.detail and clipped(run.detail, 6000),
        usage=api.Usage.model_validate(run, from_attributes=True),
        started_at=run.started_at,
        ended_at=run.ended_at,
        refused=refused,
    )


async def read_run(tx: Tx, run_id: int) -> RunRow:
    run = await tx.get(RunRow, run_id)
    if run is None:
        raise NotFound(f"There is no run {run_id}.")
    return run


@routes.handle(api.GET_RUN)
async def get(ctx: Ctx, request: ById[Nothing]) -> api.Run:
    run = await read_run(ctx.tx, request.id)
    return _view(run, (await refused_in_runs(ctx.tx, [run.id]))[run.id])


@routes.handle(api.LIST_RUNS)
async def list_all(ctx: Ctx, filters: api.RunQuery) -> Page[api.Run]:
    query = select(RunRow).where(
        RunRow.state == filters.state if filters.state else RunRow.state != api.RunState.WAITING
    )
    if filters.queue:
        query = query.where(RunRow.queue_id == filters.queue)
    runs = await page_rows(ctx.tx, query, RunRow.id, filters)
    refused = await refused_in_runs(ctx.tx, [run.id for run in runs])
    return page_of((_view(run, refused[run.id]) for run in runs), "id", filters)
