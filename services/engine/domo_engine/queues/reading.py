"""Getting and listing queues."""

from sqlalchemy import select

from domo_contracts import queues as api
from domo_contracts.values import ById, Nothing, Page
from domo_engine.models import Phase, QueueRow
from domo_engine.projects import named_project
from domo_engine.queues.store import read_queue
from domo_engine.queues.views import queue_view, queue_views
from domo_engine.search.queues import found_by
from domo_engine.service import Ctx, Engine
from domo_runtime.paging import page_of, page_rows
from domo_runtime.routes import Routes

routes = Routes[Engine]()


@routes.handle(api.GET_QUEUE)
async def get(ctx: Ctx, request: ById[Nothing]) -> api.Queue:
    await ctx.tx.snapshot()
    return await queue_view(ctx.tx, await read_queue(ctx.tx, request.id))


@routes.handle(api.GET_QUEUES)
async def get_many(ctx: Ctx, wanted: api.QueueIds) -> Page[api.Queue]:
    await ctx.tx.snapshot()
    rows = await page_rows(ctx.tx, select(QueueRow).where(QueueRow.id.in_(wanted.ids)), QueueRow.id, wanted)
    return page_of(await queue_views(ctx.tx, rows), "id", wanted)


@routes.handle(api.LIST_QUEUES)
async def list_all(ctx: Ctx, filters: api.QueueQuery) -> Page[api.Queue]:
    await ctx.tx.snapshot()
    query = select(QueueRow).where(QueueRow.kind == filters.kind if filters.kind else QueueRow.kind.not_in(api.ERRANDS))
    if filters.q:
        query = query.where(await found_by(ctx.tx, filters.q))
    if filters.project:
        query = query.where(QueueRow.project_id == (await named_project(ctx.tx, filters.project)).id)
    if filters.state == api.QueueState.PAUSED:
        query = query.where(QueueRow.holds.any())
    elif filters.state:
        query = query.where(QueueRow.phase == Phase(filters.state), ~QueueRow.holds.any())
    rows = await page_rows(ctx.tx, query, QueueRow.id, filters, descending=True)
    return page_of(await queue_views(ctx.tx, rows), "id", filters)
