"""The project's queues, for a role that has the tool `queues`."""

from domo_contracts.assignments import AGENT_GET_QUEUE, AGENT_LIST_QUEUES, QueueListing, QueueSummary, Verb
from domo_contracts.errors import NotFound
from domo_contracts.queues import Queue, QueueQuery
from domo_contracts.values import ById, Nothing, Page, WithToken
from domo_engine.deliveries.callers import admit
from domo_engine.models import ProjectRow, QueueRow
from domo_engine.queues import reading
from domo_engine.queues.views import queue_view
from domo_engine.service import Ctx, Engine
from domo_runtime.routes import Routes

routes = Routes[Engine]()


async def _own_project(ctx: Ctx, token: str, verb: Verb) -> ProjectRow:
    caller = await admit(ctx.service, token, verb)
    assert caller.queue is not None
    return caller.queue.project


@routes.handle(AGENT_LIST_QUEUES)
async def list_all(ctx: Ctx, request: WithToken[QueueListing]) -> Page[QueueSummary]:
    project = await _own_project(ctx, request.token, Verb.QUEUES)
    found = await reading.list_all(ctx, QueueQuery(project=project.name, **request.body.model_dump()))
    return Page(items=[QueueSummary.model_validate(one, from_attributes=True) for one in found.items], next=found.next)


@routes.handle(AGENT_GET_QUEUE)
async def get(ctx: Ctx, request: WithToken[ById[Nothing]]) -> Queue:
    project = await _own_project(ctx, request.token, Verb.QUEUE)
    await ctx.tx.snapshot()
    queue = await ctx.tx.get(QueueRow, request.body.id)
    if queue is None or queue.project_id != project.id:
        raise NotFound(f"Project '{project.name}' has no queue {request.body.id}.")
    return await queue_view(ctx.tx, queue)
