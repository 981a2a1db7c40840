"""The inbox. A queue's items follow from its state: one while it is proposed, and one for each hold but a pause."""

from datetime import UTC, datetime

from sqlalchemy import select

from domo_contracts import inbox as api
from domo_contracts.queues import HoldKind
from domo_contracts.values import Page, Paging, clipped
from domo_engine.models import InboxRow, Phase, ProjectRow, QueueRow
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
        tx.emit(api.InboxOpened(item=item.id, kind=kind, queue=queue.id))


@routes.handle(api.LIST_INBOX)
async def list_open(ctx: Ctx, paging: Paging) -> Page[api.InboxItem]:
    items = await page_rows(ctx.tx, _OPEN, InboxRow.id, paging)
    about = select(QueueRow.id, QueueRow.title, ProjectRow.name).join(QueueRow.project)
    rows = await ctx.tx.execute(about.where(QueueRow.id.in_(item.queue_id for item in items)))
    queues = {queue: (title, project) for queue, title, project in rows}
    return page_of((_view(item, *queues[item.queue_id]) for item in items), "id", paging)


def _view(item: InboxRow, title: str, project: str) -> api.InboxItem:
    return api.InboxItem(
        id=item.id,
        kind=item.kind,
        queue=item.queue_id,
        project=project,
        title=title,
        detail=item.detail,
        opened_at=item.opened_at,
    )
