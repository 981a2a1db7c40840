"""Records a delivery, and later acts on its review."""

from sqlalchemy.orm.attributes import set_committed_value

from domo_contracts.assignments import Delivery, DeliveryStatus
from domo_contracts.queue_events import StepDelivered, StepReviewed
from domo_contracts.queues import HoldKind, StepOrigin, StepState
from domo_contracts.values import clipped
from domo_engine import prompts
from domo_engine.deliveries.review import Evidence, commit_reasons, review
from domo_engine.models import QueueRow, ReportRow, ReviewRow, StepRow, TurnRow
from domo_engine.queues import store
from domo_engine.search.queues import index_queue
from domo_runtime.database import Tx


async def record_report(tx: Tx, queue: QueueRow, step: StepRow, delivery: Delivery) -> None:
    """It is pending until the run has ended and the train holds its commit."""
    step.report = ReportRow(delivery=delivery)
    await index_queue(tx, queue)
    tx.emit(StepDelivered(queue=queue.id, step=step.id, brief=clipped(delivery.brief, store.EVENT_CHARS)))


async def void_report(tx: Tx, step: StepRow) -> None:
    """For a pending delivery whose commits are lost, or were never made."""
    if step.report:
        await tx.delete(step.report)
        await tx.flush()
        set_committed_value(step, "report", None)


async def judge_turn(tx: Tx, queue: QueueRow, step: StepRow, turn: TurnRow, evidence: Evidence | None) -> None:
    """What it said is for Agora to judge. An agent that left work uncommitted is reminded once, in the same step."""
    assert step.report is not None
    turn.problems = commit_reasons(step.report.delivery, evidence) if evidence else []
    if turn.problems and not step.reminded:
        await void_report(tx, step)
        step.state, step.reminded = StepState.PENDING, True
    else:
        step.state = StepState.DONE
        tx.emit(StepReviewed(queue=queue.id, step=step.id, state=step.state, reasons=turn.problems))


async def judge(tx: Tx, queue: QueueRow, step: StepRow, delivery: Delivery, evidence: Evidence | None) -> None:
    """An answer in a conversation comes without evidence, and changes nothing."""
    if evidence is None:
        step.state = StepState.DONE
        tx.emit(StepReviewed(queue=queue.id, step=step.id, state=step.state, reasons=[]))
        return
    reasons = []
    if delivery.status == DeliveryStatus.BLOCKED:
        # A question is not reviewed: the work is unfinished by its own account, and the answer's step will be.
        step.state = StepState.BLOCKED
        store.hold(tx, queue, HoldKind.QUESTION, delivery.brief)
    else:
        reasons = review(delivery, evidence)
        step.review = ReviewRow(reasons=reasons)
        step.state = StepState.REFUSED if reasons else StepState.DONE
    tx.emit(StepReviewed(queue=queue.id, step=step.id, state=step.state, reasons=reasons))
    if reasons:
        prompt = prompts.refusal_step(reasons, dropped_steps=bool(delivery.next_steps))
        await store.add_next_step(tx, queue, prompt, StepOrigin.REFUSAL)
    elif delivery.next_steps:
        proposed = [store.new_step(prompt, StepOrigin.PROPOSED) for prompt in delivery.next_steps]
        await store.arrange_steps(tx, queue, [*queue.steps, *proposed])
