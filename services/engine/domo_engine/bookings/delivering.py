"""A free agent's delivery. Its commits are with the train already, so it is recorded and reviewed in one go."""

from sqlalchemy import select

from domo_contracts.assignments import Delivery, NotPushed, Receipt
from domo_contracts.errors import AlreadyDelivered
from domo_contracts.orders import Ending, HandedOver, Lease, WorkspaceState
from domo_contracts.queues import StepState
from domo_contracts.repositories import INSPECT_COMMIT, CommitQuery
from domo_contracts.runs import EndCause
from domo_engine.bookings.store import locked_booking, named_booking, refuse_if_ended
from domo_engine.deliveries.callers import Caller, Work
from domo_engine.deliveries.recording import is_recorded, record_delivery
from domo_engine.models import DocumentRow, QueueRow, StepRow
from domo_engine.runs.ending import end_run, finish_hand_over
from domo_engine.service import Ctx
from domo_runtime.database import Tx

_VERDICTS = {
    StepState.DONE: "Delivered, and it passed the review.",
    StepState.BLOCKED: "Your question is with the operator. The answer will be a free step.",
    StepState.REFUSED: "Delivered, but the review refused it. Mending that is this queue's next step.",
}


async def deliver_booking(ctx: Ctx, caller: Caller, delivery: Delivery) -> Receipt:
    async with ctx.service.database.begin() as tx:
        run = await named_booking(tx, caller.agent, delivery.booking)
        project_id = (await tx.scalars(select(QueueRow.project_id).where(QueueRow.id == run.queue_id))).one()
    query = CommitQuery(project_id=project_id, queue=run.queue_id, commit=None, paths=delivery.artifacts)
    facts = await ctx.service.bus.call(INSPECT_COMMIT, query)
    if delivery.commit and (facts.start or "").startswith(delivery.commit):
        delivery = delivery.model_copy(update={"commit": None})  # The branch is where it began: nothing was changed.

    tx = ctx.tx
    queue, run = await locked_booking(tx, run)
    step = queue.step(run.step_id)
    if run.cause == EndCause.FINISHED:
        if not (is_recorded(step, delivery) and await _has_written(tx, queue, delivery.documents)):
            raise AlreadyDelivered(f"Booking {run.id} has a different delivery, which cannot be changed.")
        return _receipt(step)
    refuse_if_ended(run)
    if delivery.commit and not (facts.head or "").startswith(delivery.commit):
        holds = f"is at {facts.head[:12]}" if facts.head else "has had no push"
        raise NotPushed(
            f"You delivered commit {delivery.commit[:12]}, but {queue.branch} {holds}. "
            f"Run `git push origin HEAD:{queue.branch}`, and deliver again. You still hold the booking."
        )
    await record_delivery(ctx, caller, Work(queue, run, step), delivery)
    lease = Lease(run=run.id, epoch=run.epoch)
    await end_run(tx, queue, run, Ending(lease=lease, cause=EndCause.FINISHED))
    pushed = WorkspaceState(head=facts.head, uncommitted=[]) if facts.head else None
    await finish_hand_over(tx, queue, run, HandedOver(lease=lease, workspace=pushed), facts.missing)
    return _receipt(step)


async def _has_written(tx: Tx, queue: QueueRow, texts: dict[str, str]) -> bool:
    for name, text in texts.items():
        if not await tx.scalar(select(DocumentRow.version).filter_by(queue=queue.id, name=name, text=text).limit(1)):
            return False
    return True


def _receipt(step: StepRow) -> Receipt:
    """Made only of what never changes again, so that a repeated delivery gets the first answer."""
    reasons = step.review.reasons if step.review else []
    return Receipt(step=step.id, detail=_VERDICTS[step.state], warnings=[], state=step.state, reasons=reasons)
