"""Stores what an agent sends with a delivery, caged or free: its documents and its report."""

from domo_contracts.assignments import Delivery
from domo_contracts.errors import StaleDocument
from domo_engine.deliveries.callers import Caller, Work, work_of
from domo_engine.deliveries.reports import record_report
from domo_engine.documents import store as documents
from domo_engine.models import DocumentRow, StepRow
from domo_engine.queues.store import refuse_too_much_text
from domo_engine.service import Ctx


def _report(delivery: Delivery) -> Delivery:
    return delivery.model_copy(update={"documents": {}, "booking": None})


def is_recorded(step: StepRow, delivery: Delivery) -> bool:
    return step.report is not None and step.report.delivery.model_dump() == _report(delivery).model_dump()


async def record_delivery(ctx: Ctx, caller: Caller, work: Work, delivery: Delivery) -> None:
    refuse_too_much_text([*(later.prompt for later in work.queue.to_do), *delivery.next_steps])
    await write_documents(ctx, caller, work, delivery.documents)
    if work.step.report is None:
        await record_report(ctx.tx, work.queue, work.step, _report(delivery))


async def write_documents(ctx: Ctx, caller: Caller, work: Work, texts: dict[str, str]) -> list[DocumentRow]:
    queue, written = work.queue, []
    booking = None if caller.queue else work.run.id
    for name, text in texts.items():
        seen = work.workspace.seen_documents.get(name, 0)
        try:
            row = await documents.write_document(
                ctx.tx, queue.project, name, text, over=seen, author=caller.agent.name, queue=queue.id
            )
        except StaleDocument as stale:
            # The refusal shows the current text, so it counts as a reading, though the rest is undone.
            await ctx.tx.rollback()
            async with ctx.service.database.begin() as tx:
                documents.mark_seen((await work_of(tx, caller, booking)).workspace, {name: stale.members["version"]})
            raise
        documents.mark_seen(work.workspace, {name: row.version})
        written.append(row)
    return written
