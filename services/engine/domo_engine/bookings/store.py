"""Finding and ending bookings. One is held while its run is `running` and its deadline has not passed."""

from sqlalchemy import ColumnElement, Select, func, select, true
from sqlalchemy.orm import Mapped

from domo_contracts.errors import BookingEnded, InvalidInput, NotFound
from domo_contracts.runs import EndCause, RunKind, RunState
from domo_engine.models import LIVE_RUN, AgentRow, ProjectRow, QueueRow, RunRow
from domo_engine.queues.settling import settle
from domo_engine.queues.store import end_booking, locked_queue
from domo_runtime.database import Tx

TOKEN_KIND = "agent"
IS_BOOKING = RunRow.kind == RunKind.BOOKING
HELD = IS_BOOKING & LIVE_RUN & (RunRow.state == RunState.RUNNING) & (RunRow.lease_until > func.now())


async def lock_agent(tx: Tx, name: str) -> None:
    """Before any queue's lock. Not the agent's row, which a queue's foreign key locks after the queue."""
    await tx.lock(f"engine agent {name}")


def _sees(agent: AgentRow, project_id: Mapped[int]) -> ColumnElement[bool]:
    """No ids mean all. A removed project's id stays in the list, so a list never becomes empty by itself."""
    return project_id.in_(agent.project_ids) if agent.project_ids else true()


def seen_by(agent: AgentRow) -> ColumnElement[bool]:
    """Queues in the remote agent's projects."""
    return _sees(agent, QueueRow.project_id)


def _projects(agent: AgentRow) -> Select[ProjectRow]:
    return select(ProjectRow).where(ProjectRow.removed_at.is_(None), _sees(agent, ProjectRow.id))


async def project_names(tx: Tx, agent: AgentRow) -> list[str]:
    return list(await tx.scalars(_projects(agent).with_only_columns(ProjectRow.name).order_by(ProjectRow.name)))


async def visible_project(tx: Tx, agent: AgentRow, name: str) -> ProjectRow:
    """Hidden and missing look alike."""
    if project := await tx.scalar(_projects(agent).where(ProjectRow.name == name)):
        return project
    raise NotFound(f"You have no project '{name}'.")


def held_by(agent: AgentRow) -> Select[int]:
    """The ids of the queues that it has booked."""
    return select(QueueRow.id).join(RunRow).where(HELD, RunRow.agent == agent.name).order_by(QueueRow.id)


async def named_booking(tx: Tx, agent: AgentRow, booking: int | None) -> RunRow:
    """If it names none: the one that it holds, or else its last, so that it can be told what became of that."""
    own = select(RunRow).join(QueueRow).where(IS_BOOKING, RunRow.agent == agent.name, seen_by(agent))
    own = own.where(RunRow.started_at >= agent.created_at)  # An earlier agent may have had its name.
    if booking is not None:
        if run := await tx.scalar(own.where(RunRow.id == booking)):
            return run
        raise NotFound(f"You have no booking {booking}.")
    held = (await tx.scalars(own.where(HELD).order_by(RunRow.id))).all()
    if len(held) > 1:
        numbers = ", ".join(str(run.id) for run in held)
        raise InvalidInput(f"booking: You hold several ({numbers}). Say which one you mean.")
    if run := held[0] if held else await tx.scalar(own.order_by(RunRow.started_at.desc()).limit(1)):
        return run
    raise NotFound("You hold no booking. List the free steps, and book one first.")


async def locked_booking(tx: Tx, run: RunRow) -> tuple[QueueRow, RunRow]:
    """The run as it is once its queue is locked, which ends it if it has expired."""
    queue = await locked_queue(tx, run.queue_id)
    if live := queue.live_run(run.id):
        return queue, live
    await tx.flush()
    return queue, await tx.get_one(RunRow, run.id, populate_existing=True)


async def give_up(tx: Tx, queue: QueueRow, cause: EndCause, why: str) -> None:
    """Ends the locked queue's booking, and offers its step again."""
    assert queue.booking is not None
    queue.booking.detail = why
    end_booking(tx, queue, cause)
    await settle(tx, queue)


async def end_bookings(tx: Tx, agent: AgentRow, which: ColumnElement[bool], why: str) -> None:
    """Call it with the agent's lock."""
    for queue_id in (await tx.scalars(held_by(agent).where(which))).all():
        queue = await locked_queue(tx, queue_id)
        if queue.booking and queue.booking.agent == agent.name:
            await give_up(tx, queue, EndCause.STOPPED, why)
        else:
            await settle(tx, queue)


async def shut_out(tx: Tx, agent: AgentRow) -> None:
    await end_bookings(tx, agent, true(), "The operator revoked the agent's token.")
    agent.token_digest = None


def refuse_if_ended(run: RunRow) -> None:
    if run.state == RunState.RUNNING:
        return
    if run.cause == EndCause.FINISHED:
        raise BookingEnded(f"Booking {run.id} ended with its delivery. Book another step to go on.")
    why = run.detail or "The operator paused, interrupted or cancelled its queue."
    how = "has expired." if run.cause == EndCause.EXPIRED else f"has ended. {why}"
    raise BookingEnded(
        f"Booking {run.id} {how} Nothing was changed, and what was pushed before is kept. "
        f"If step {run.step_id} is listed as free, book it again."
    )
