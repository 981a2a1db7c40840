"""The merged feed: the engine's events, and copies of the other services'."""

from sqlalchemy import select

from domo_contracts.events import LIST_EVENTS, FeedQuery, Recorded
from domo_contracts.inbox import ItemOpened, ItemSettled
from domo_contracts.overview import GET_GLANCE, Glance
from domo_contracts.values import Nothing, Page
from domo_contracts.vault import SecretSaved, VaultStarted, VaultUnlocked
from domo_engine.agent_holds import release_users_of
from domo_engine.inbox import count_open, open_keyed, settle_keyed
from domo_engine.models import UNCLOSED_QUEUE, Phase, QueueRow
from domo_engine.queues.settling import settle_each
from domo_engine.service import Ctx, Engine
from domo_engine.switches import chosen, switches
from domo_runtime.database import Tx
from domo_runtime.outbox import read_events
from domo_runtime.paging import number_cursor, page_of
from domo_runtime.routes import Routes
from domo_runtime.tables import events

routes = Routes[Engine]()


async def take_event(tx: Tx, event: Recorded) -> None:
    tx.copy(event)
    if event.type in (VaultStarted.type, VaultUnlocked.type):
        (await switches(tx)).vault_locked = event.type == VaultStarted.type
        await settle_each(tx, select(QueueRow.id).where(UNCLOSED_QUEUE, QueueRow.phase == Phase.OPEN))
    elif event.type == SecretSaved.type:
        await release_users_of(tx, SecretSaved.model_validate(event.data).secret)
    elif event.type == ItemOpened.type:
        await open_keyed(tx, event.source, ItemOpened.model_validate(event.data))
    elif event.type == ItemSettled.type:
        await settle_keyed(tx, event.source, ItemSettled.model_validate(event.data))


@routes.handle(GET_GLANCE)
async def glance(ctx: Ctx, _: Nothing) -> Glance:
    tx = ctx.tx
    return Glance(seq=await tx.cursor("head"), waiting=await count_open(tx), stopped=(await chosen(tx)).stopped)


@routes.handle(LIST_EVENTS)
async def list_events(ctx: Ctx, query: FeedQuery) -> Page[Recorded]:
    conditions = [events.c.queue == query.queue] if query.queue else []
    after = 0 if query.after is None else number_cursor(query.after)
    return page_of(await read_events(ctx.tx, *conditions, after=after, limit=query.limit + 1), "seq", query)
