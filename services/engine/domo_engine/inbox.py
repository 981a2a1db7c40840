"""The inbox. A queue's items follow from its state. Those about an agent or a sandbox go by their kind and its name.

Other services open and settle theirs by key, with events that the feed applies.
"""

from datetime import UTC, datetime

from sqlalchemy import BigInteger, bindparam, func, insert, literal, select
from sqlalchemy.orm import raiseload

from domo_contracts import inbox as api
from domo_contracts.calls import Service
from domo_contracts.queues import HoldKind
from domo_contracts.values import Page, clipped
from domo_engine.models import ChannelRow, InboxRow, NotificationRow, Phase, QueueRow
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page_of, page_rows
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_OPEN = select(InboxRow).where(InboxRow.settled_at.is_(None))
_OWN = _OPEN.where(InboxRow.key.is_(None))
_OF_QUEUE = _OWN.where(InboxRow.queue_id == bindparam("queue"))
_QUEUES = select(QueueRow).options(*map(raiseload, (QueueRow.role, QueueRow.runs, QueueRow.workspaces, QueueRow.holds)))
"""With just what an item shows."""
_DETAIL_CHARS = 10_000
_UNTOLD = (HoldKind.OPERATOR, HoldKind.IDLE, HoldKind.QUOTA, HoldKind.SIGN_IN)
"""The operator's own doing, or the agent's hold, which has one item for all its queues."""
DISK = "disk"
_SUBJECT_TITLES = {
    HoldKind.QUOTA: "The agent '{}' has run out of quota",
    HoldKind.SIGN_IN: "The agent '{}' cannot sign in",
    DISK: "The sandbox '{}' is short of disk space",
}


def _wanted(queue: QueueRow) -> dict[str, str]:
    if queue.phase == Phase.PROPOSED:
        steps = "\n".join(f"{number}. {step.prompt}" for number, step in enumerate(queue.own_steps, start=1))
        return {"proposal": f"{queue.suggestion_note}\n\n{queue.task or steps}".lstrip()}
    return {kind: hold.detail for kind, hold in queue.holds.items() if kind not in _UNTOLD}


async def sync_inbox(tx: Tx, queue: QueueRow) -> None:
    wanted = {kind: clipped(detail, _DETAIL_CHARS) for kind, detail in _wanted(queue).items()}
    for item in await tx.scalars(_OF_QUEUE, {"queue": queue.id}):
        if item.kind in wanted:
            item.detail = wanted.pop(item.kind)
        else:
            _settle(tx, item)
    for kind, detail in wanted.items():
        await _add(tx, InboxRow(queue_id=queue.id, kind=kind, detail=detail))


async def open_item(tx: Tx, kind: str, subject: str, detail: str) -> None:
    """Or bring the open one up to date. The caller has locked the subject's row."""
    if item := await tx.scalar(_OWN.filter_by(kind=kind, subject=subject)):
        item.detail = detail
    else:
        await _add(tx, InboxRow(queue_id=None, subject=subject, kind=kind, detail=detail))


async def settle_item(tx: Tx, kind: str, subject: str) -> None:
    if item := await tx.scalar(_OWN.filter_by(kind=kind, subject=subject)):
        _settle(tx, item)


async def open_keyed(tx: Tx, source: Service, opened: api.ItemOpened) -> None:
    """The source's cursor is locked, so its events come one at a time."""
    known = await tx.scalar(_OPEN.filter_by(source=source, key=opened.key))
    item = known or InboxRow(source=source, key=opened.key, queue_id=opened.queue, subject=opened.agent)
    item.kind, item.title, item.link = opened.kind, opened.title, opened.link
    item.detail = clipped(opened.detail, _DETAIL_CHARS)
    if known is None:
        await _add(tx, item)


async def settle_keyed(tx: Tx, source: Service, settled: api.ItemSettled) -> None:
    if item := await tx.scalar(_OPEN.filter_by(source=source, key=settled.key)):
        _settle(tx, item)


async def _add(tx: Tx, item: InboxRow) -> None:
    tx.add(item)
    await tx.flush()
    # The lock keeps a channel from being removed between reading it and referring to it.
    channels = select(ChannelRow.name, literal(item.id, BigInteger)).with_for_update(read=True, key_share=True)
    await tx.execute(insert(NotificationRow).from_select(["channel", "item"], channels))
    tx.emit(api.InboxOpened(item=item.id, kind=item.kind, queue=item.queue_id))


def _settle(tx: Tx, item: InboxRow) -> None:
    item.settled_at = datetime.now(UTC)
    tx.emit(api.InboxSettled(item=item.id, queue=item.queue_id))


def subject_title(item: InboxRow) -> str:
    return item.title or _SUBJECT_TITLES[item.kind].format(item.subject)


async def count_open(tx: Tx) -> int:
    return await tx.scalar(_OPEN.with_only_columns(func.count(), maintain_column_froms=True)) or 0


@routes.handle(api.LIST_INBOX)
async def list_open(ctx: Ctx, query: api.InboxQuery) -> Page[api.InboxItem]:
    await ctx.tx.snapshot()
    wanted = _OPEN.where(InboxRow.queue_id == query.queue) if query.queue else _OPEN
    items = await page_rows(ctx.tx, wanted, InboxRow.id, query)
    rows = await ctx.tx.scalars(_QUEUES.where(QueueRow.id.in_(item.queue_id for item in items))) if items else ()
    queues = {queue.id: queue for queue in rows}
    views = (_view(item, queues[item.queue_id]) if item.queue_id else _subject_view(item) for item in items)
    return page_of(views, "id", query)


def _subject_view(item: InboxRow) -> api.InboxItem:
    return api.InboxItem(
        id=item.id,
        kind=item.kind,
        queue=None,
        project=None,
        title=subject_title(item),
        detail=item.detail,
        opened_at=item.opened_at,
        agent=None if item.kind == DISK else item.subject,
        suggested_cap=None,
        commit=None,
        sandbox=item.subject if item.kind == DISK else None,
        key=item.key,
        link=item.link,
    )


def _view(item: InboxRow, queue: QueueRow) -> api.InboxItem:
    landing = queue.landing_status if item.kind in (HoldKind.CONFIRM, HoldKind.WAIVER) else None
    return api.InboxItem(
        id=item.id,
        kind=item.kind,
        queue=queue.id,
        project=queue.project.name,
        title=item.title or queue.title,
        detail=item.detail,
        opened_at=item.opened_at,
        agent=queue.agent.name if queue.agent else None,
        suggested_cap=queue.suggested_cap,
        commit=landing.candidate if landing else None,
        key=item.key,
        link=item.link,
    )
