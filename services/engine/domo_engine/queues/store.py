"""Loading a queue, and the small changes that every transition is made of."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm.attributes import set_committed_value

from domo_contracts import limits
from domo_contracts.errors import LimitReached, NotFound
from domo_contracts.queue_events import QueueHeld, QueueReleased, StepAdded
from domo_contracts.queues import HoldKind, StepOrigin, StepState
from domo_contracts.runs import EndCause, RunEnded, RunOffered, RunState, RunStopping, Usage
from domo_contracts.values import clipped
from domo_engine.models import HoldRow, MessageRow, QueueRow, RunRow, StepRow
from domo_engine.search.queues import index_queue
from domo_runtime.database import Tx

EVENT_CHARS = 2000
"""An event carries this much of a text. The rest is in the row that it is about."""

_THIS = QueueRow.id == bindparam("id")
_QUEUE = select(QueueRow).where(_THIS).execution_options(populate_existing=True)
_LOCK = select(QueueRow.id).where(_THIS).with_for_update(key_share=True)
_UNDELIVERED = select(MessageRow).filter_by(queue_id=bindparam("id"), step=None).order_by(MessageRow.id)


async def read_queue(tx: Tx, queue_id: int) -> QueueRow:
    queue = (await tx.scalars(_QUEUE, {"id": queue_id})).unique().one_or_none()
    if queue is None:
        raise NotFound(f"There is no queue {queue_id}.")
    return queue


async def locked_queue(tx: Tx, queue_id: int) -> QueueRow:
    """Every change to a queue, or to anything of it, starts here. So here an expired booking is ended."""
    # Locked first and read afterwards: a join in the locking statement would be read from before the wait.
    await tx.execute(_LOCK, {"id": queue_id})
    queue = await read_queue(tx, queue_id)
    if (booking := queue.booking) and await tx.scalar(select(func.clock_timestamp() >= booking.lease_until)):
        end_booking(tx, queue, EndCause.EXPIRED, at=booking.lease_until)
    return queue


def hold(tx: Tx, queue: QueueRow, kind: HoldKind, detail: str) -> None:
    if kind in queue.holds:
        queue.holds[kind].detail = detail
    else:
        queue.holds[kind] = HoldRow(kind=kind, detail=detail)
        tx.emit(QueueHeld(queue=queue.id, hold=kind, detail=clipped(detail, EVENT_CHARS)))


def release(tx: Tx, queue: QueueRow, *kinds: HoldKind) -> None:
    for kind in kinds:
        if kind in queue.holds:
            del queue.holds[kind]
            tx.emit(QueueReleased(queue=queue.id, hold=kind))


def new_step(prompt: str, origin: StepOrigin) -> StepRow:
    return StepRow(
        prompt=prompt, origin=origin, state=StepState.PENDING, charged=False, report=None, review=None, turn=None
    )


def refuse_too_much_text(prompts: Sequence[str]) -> None:
    if (size := sum(map(len, prompts))) > limits.PENDING_CHARS:
        raise LimitReached(
            f"The steps still to do would have {size:,} characters, and the limit is {limits.PENDING_CHARS:,}. "
            "Put long material into a document or a file."
        )


async def arrange_steps(tx: Tx, queue: QueueRow, steps: Sequence[StepRow]) -> None:
    """Make these the queue's steps, in this order. A new one goes into the queue's own workspace, unless it has one."""
    added = [step for step in steps if step.id is None]
    for position, step in enumerate(steps):
        step.position, step.workspace_id = position, step.workspace_id or queue.workspace.id
    queue.steps = list(steps)
    await tx.flush()
    await index_queue(tx, queue)
    for step in added:
        tx.emit(StepAdded(queue=queue.id, step=step.id, origin=step.origin))


async def add_next_step(tx: Tx, queue: QueueRow, prompt: str, origin: StepOrigin) -> StepRow:
    """A step that goes before all that are still to do."""
    step, later = new_step(prompt, origin), queue.to_do
    await arrange_steps(tx, queue, [*(past for past in queue.steps if past not in later), step, *later])
    return step


async def undelivered_messages(tx: Tx, queue: QueueRow) -> Sequence[MessageRow]:
    return (await tx.scalars(_UNDELIVERED, {"id": queue.id})).all()


def set_live_runs(queue: QueueRow, runs: Iterable[RunRow]) -> None:
    set_committed_value(queue, "runs", list(runs))


def drop_run(queue: QueueRow, run: RunRow) -> None:
    """It is live no longer."""
    set_live_runs(queue, (other for other in queue.runs if other is not run))


async def offer_run(tx: Tx, queue: QueueRow, run: RunRow) -> RunRow:
    run.queue_id, run.state = queue.id, RunState.WAITING
    tx.add(run)
    await tx.flush()
    set_live_runs(queue, [*queue.runs, run])
    tx.emit(RunOffered(queue=queue.id, run=run.id))
    return run


async def withdraw_run(tx: Tx, queue: QueueRow, run: RunRow | None) -> None:
    """Forget it, if it has not begun."""
    if run and not run.begun:
        await tx.delete(run)
        await tx.flush()
        drop_run(queue, run)


def end_booking(tx: Tx, queue: QueueRow, cause: EndCause, *, at: datetime | None = None) -> None:
    """Without a delivery, and at no cost: the step is to do again."""
    run = queue.booking
    assert run is not None
    run.state, run.cause, run.ended_at, run.lease_until = RunState.ENDED, cause, at or datetime.now(UTC), None
    drop_run(queue, run)
    step = queue.step(run.step_id)
    step.state, step.last_cause = StepState.PENDING, cause
    tx.emit(RunEnded(queue=queue.id, run=run.id, cause=cause, usage=Usage()))


def stop_run(tx: Tx, queue: QueueRow, run: RunRow) -> None:
    """Ask the sandbox to end it gracefully. Its commits are handed over as usual."""
    if run is queue.booking:
        end_booking(tx, queue, EndCause.STOPPED)
    elif run.state == RunState.RUNNING and not run.stopping:
        run.stopping = True
        tx.emit(RunStopping(queue=queue.id, run=run.id))


async def call_off_runs(tx: Tx, queue: QueueRow, runs: Iterable[RunRow]) -> None:
    for run in list(runs):
        await withdraw_run(tx, queue, run)
        stop_run(tx, queue, run)


def cancel_step(step: StepRow) -> None:
    step.charged, step.state = step.charged or step.taken, StepState.CANCELLED
