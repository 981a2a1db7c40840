"""The inbox. A queue's items follow from its state: one while it is proposed, and one for each hold but a pause."""

from datetime import UTC, datetime

from sqlalchemy import BigInteger, func, insert, literal, select

from domo_contracts import inbox as api
from domo_contracts.queues import HoldKind
from domo_contracts.values import Page, clipped
from domo_engine.models import ChannelRow, InboxRow, NotificationRow, Phase, QueueRow
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page_of, page_rows
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_OPEN = select(InboxRow).where(InboxRow.settled_at.is_(None))
_DETAIL_CHARS = 10_000


def _wanted(queue: QueueRow) -> dict[str, str]:
    if queue.phase == Phase.PROPOSED:
        steps = "\n".join(f"{number}. {step.prompt}" for number, step in enumerate(queue.steps, start=1))
        return {"proposal": steps}
    return {kind: hold.detail for kind, hold in queue.holds.items() if kind != HoldKind.OPERATOR}


async def sync_inbox(tx: Tx, queue: QueueRow) -> None:
    wanted = {kind: clipped(detail, _DETAIL_CHARS) for kind, detail in _wanted(queue).items()}
    for item in await tx.scalars(_OPEN.where(InboxRow.queue_id == queue.id)):
        if item.kind in wanted:
            item.detail = wanted.pop(item.kind)
        else:
            item.settled_at = datetime.now(UTC)
            tx.emit(api.InboxSettled(item=item.id, queue=queue.id))
    for kind, detail in wanted.items():
        item = InboxRow(queue_id=queue.id, kind=kind, detail=detail)
        tx.add(item)
        await tx.flush()
        # The lock keeps a channel from being removed between reading it and referring to it.
        channels = select(ChannelRow.name, literal(item.id, BigInteger)).with_for_update(read=True, key_share=True)
        await tx.execute(insert(NotificationRow).from_select(["channel", "item"], channels))
        tx.emit(api.InboxOpened(item=item.id, kind=kind, queue=queue.id))


async def count_open(tx: Tx) -> int:
    return await tx.scalar(_OPEN.with_only_columns(func.count(), maintain_column_froms=True)) or 0


@routes.handle(api.LIST_INBOX)
async def list_open(ctx: Ctx, query: api.InboxQuery) -> Page[api.InboxItem]:
    await ctx.tx.snapshot()
    wanted = _OPEN.where(InboxRow.queue_id == query.queue) if query.queue else _OPEN
    items = await page_rows(ctx.tx, wanted, InboxRow.id, query)
    rows = await ctx.tx.scalars(select(QueueRow).where(QueueRow.id.in_(item.queue_id for item in items)))
    queues = {queue.id: queue for queue in rows.unique()}
    return page_of((_view(item, queues[item.queue_id]) for item in items), "id", query)


def _view(item: InboxRow, queue: QueueRow) -> api.InboxItem:
    landing = queue.landing_status if item.kind == HoldKind.CONFIRM else None
    return api.InboxItem(
        id=item.id,
        kind=item.kind,
        queue=queue.id,
        project=queue.project.name,
        title=queue.title,
        detail=item.detail,
        opened_at=item.opened_at,
        agent=queue.agent.name if queue.agent else None,
        suggested_cap=queue.suggested_cap,
        commit=landing.candidate if landing else None,
    )
