"""What the hub asks: who holds a token, and which landings and questions there are to tell the room of."""

from sqlalchemy import select

from domo_contracts import room as api
from domo_contracts.agents import Harness
from domo_contracts.errors import Forbidden
from domo_contracts.queue_events import QueueClosed, QueueHeld
from domo_contracts.queues import HoldKind, Outcome
from domo_contracts.values import Nothing, WithToken, gist
from domo_engine.deliveries.callers import identify
from domo_engine.models import AgentRow, QueueRow
from domo_engine.service import Ctx, Engine
from domo_runtime.outbox import read_events
from domo_runtime.routes import Routes
from domo_runtime.tables import events

routes = Routes[Engine]()

_BATCH = 100
_QUESTION_CHARS = 1_000
_REMOTES = select(AgentRow).filter_by(harness=Harness.REMOTE, removed_at=None)
_LANDED = (events.c.type == QueueClosed.type) & (events.c.data["outcome"].astext == Outcome.LANDED.value)
_ASKED = (events.c.type == QueueHeld.type) & (events.c.data["hold"].astext == HoldKind.QUESTION.value)


def _view(agent: AgentRow) -> api.RemoteAgent:
    digest = agent.token_digest.hex() if agent.token_digest else None
    return api.RemoteAgent(id=agent.id, name=agent.name, token_digest=digest)


@routes.handle(api.IDENTIFY_REMOTE)
async def identify_remote(ctx: Ctx, request: WithToken[Nothing]) -> api.RemoteAgent:
    agent = (await identify(ctx.service, request.token)).agent
    if agent.harness != Harness.REMOTE:
        raise Forbidden("The room is for agents of harness `remote`. A worker's token does not open it.")
    return _view(agent)


@routes.handle(api.LIST_REMOTES)
async def list_remotes(ctx: Ctx, _: Nothing) -> api.RemoteAgents:
    return api.RemoteAgents(items=[_view(agent) for agent in await ctx.tx.scalars(_REMOTES)])


@routes.handle(api.READ_NEWS)
async def read_news(ctx: Ctx, query: api.NewsQuery) -> api.News:
    await ctx.tx.snapshot()
    head = await ctx.tx.cursor("head")
    found = [] if query.after is None else await read_events(ctx.tx, _LANDED | _ASKED, after=query.after, limit=_BATCH)
    limited = [agent for agent in await ctx.tx.scalars(_REMOTES) if agent.project_ids]
    items = []
    for event in found:
        queue = await ctx.tx.get_one(QueueRow, event.queue)
        question = gist(event.data["detail"], _QUESTION_CHARS) if event.type == QueueHeld.type else None
        items.append(
            api.NewsItem(
                queue=queue.id,
                project=queue.project.name,
                title=queue.title,
                landed_commit=event.data.get("landed_commit"),
                question=question,
                hidden_from=[agent.id for agent in limited if queue.project_id not in agent.project_ids],
            )
        )
    return api.News(items=items, cursor=found[-1].seq if len(found) == _BATCH else head)
