"""Listing free steps, booking and releasing them, and the operator's view of that."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import BigInteger, Select, exists, func, literal, or_, select, tuple_
from sqlalchemy.orm import aliased

from domo_contracts import bookings as api
from domo_contracts import limits
from domo_contracts.agents import FREE_ROLE
from domo_contracts.assignments import AboutWork, Verb
from domo_contracts.errors import AlreadyBooked, BookingEnded, LimitReached, NotFound, WrongState
from domo_contracts.queues import HoldKind, StepOrigin, StepState
from domo_contracts.runs import EndCause, RunKind, RunState
from domo_contracts.values import ById, Nothing, Page, Paging, WithToken
from domo_engine.bookings.store import (
    HELD,
    IS_BOOKING,
    give_up,
    held_by,
    locked_booking,
    seen_by,
    visible_project,
)
from domo_engine.deliveries.callers import admit, take_turn, work_of
from domo_engine.models import LIVE_RUN, AgentRow, ProjectRow, QueueRow, RunRow, StepRow
from domo_engine.queues import store
from domo_engine.queues.settling import settle
from domo_engine.service import Ctx, Engine
from domo_engine.switches import chosen, lock_slots
from domo_runtime.database import Tx
from domo_runtime.paging import number_cursor, page_of, page_rows
from domo_runtime.routes import Routes

routes = Routes[Engine]()


def _steps_for(agent: AgentRow) -> Select[int]:
    """The queue of each step that is the agent's to see: free work in its projects, unless it is another's alone."""
    for_it = or_(QueueRow.agent_id.is_(None), QueueRow.agent_id == agent.id)
    return (
        select(QueueRow.id)
        .join(StepRow, StepRow.queue_id == QueueRow.id)
        .where(QueueRow.role_name == FREE_ROLE, QueueRow.steps_cap.is_not(None), seen_by(agent), for_it)
        .where(StepRow.origin != StepOrigin.TURN)
    )


@routes.handle(api.LIST_FREE)
async def list_free(ctx: Ctx, request: WithToken[api.FreeQuery]) -> Page[api.FreeStep]:
    tx, wanted = ctx.tx, request.body
    agent = (await admit(ctx.service, request.token, Verb.FREE)).agent
    query = (
        _steps_for(agent)
        .join(RunRow, RunRow.step_id == StepRow.id)
        .join(ProjectRow, ProjectRow.id == QueueRow.project_id)
        .where(LIVE_RUN, IS_BOOKING, or_(RunRow.state == RunState.WAITING, ~HELD), ~QueueRow.holds.any())
        .with_only_columns(
            StepRow.id.label("step"),
            QueueRow.id.label("queue"),
            ProjectRow.name.label("project"),
            QueueRow.title,
            StepRow.prompt,
        )
    )
    if wanted.project:
        query = query.where(ProjectRow.id == (await visible_project(tx, agent, wanted.project)).id)
    if wanted.after is not None:
        last, before = aliased(QueueRow), literal(number_cursor(wanted.after), BigInteger)
        place = select(last.position).where(last.id == before).scalar_subquery()
        query = query.where(tuple_(QueueRow.position, QueueRow.id) > tuple_(place, before))
    if (await chosen(tx)).stopped:
        return Page(items=[], next=None)
    rows = await tx.execute(query.order_by(QueueRow.position, QueueRow.id).limit(wanted.limit + 1))
    return page_of((api.FreeStep.model_validate(row, from_attributes=True) for row in rows), "queue", wanted)


@routes.handle(api.BOOK)
async def book(ctx: Ctx, request: WithToken[api.NewBooking]) -> api.Booked:
    tx, wanted = ctx.tx, request.body
    agent = await take_turn(tx, await admit(ctx.service, request.token, Verb.BOOK))
    its_queue = _steps_for(agent).where(StepRow.id == wanted.step)
    taken = AlreadyBooked(f"Another agent holds step {wanted.step}. Take another.")
    await lock_slots(tx)
    # The losers of a race take this lock one by one, so they are turned away before the queue is loaded.
    by_another = exists().where(RunRow.step_id == StepRow.id, HELD, RunRow.agent != agent.name).label("by_another")
    if (found := (await tx.execute(its_queue.add_columns(by_another))).first()) and found.by_another:
        raise taken
    queue = await store.locked_queue(tx, found[0]) if found else None
    # It may have been edited while we waited for its lock.
    if queue is None or not await tx.scalar(its_queue):
        raise NotFound(f"There is no step {wanted.step} for you. List the free steps again.")
    await settle(tx, queue)
    if (await chosen(tx)).stopped:
        raise WrongState("The operator has stopped all work. Nothing can be booked until that is lifted.")
    if hold := next((kind for kind in HoldKind if kind in queue.holds), None):
        raise WrongState(f"Queue {queue.id} is paused ({hold}), and waits for the operator. Take another step.")
    run, step = queue.run_in(queue.workspace), queue.step(wanted.step)
    if run is None or run.kind != RunKind.BOOKING or run.step_id != step.id:
        why = "its turn has not come" if step.to_do else f"it is {step.state}"
        raise WrongState(f"Step {step.id} is not free: {why}. List the free steps again.")
    now = (await tx.execute(select(func.now()))).scalar_one()
    if run.state == RunState.WAITING:
        await _begin(tx, agent, queue, run, now)
    elif run.agent != agent.name:
        raise taken
    run.lease_until = now.astimezone(UTC) + timedelta(seconds=wanted.ttl_seconds)
    booking = _view(queue, run)
    tx.emit(api.StepBooked(queue=queue.id, step=step.id, run=run.id, agent=agent.name, expires_at=booking.expires_at))
    return api.Booked(unread=len(await store.undelivered_messages(tx, queue)), **booking.model_dump())


async def _begin(tx: Tx, agent: AgentRow, queue: QueueRow, run: RunRow, now: datetime) -> None:
    if len((await tx.scalars(held_by(agent))).all()) >= limits.BOOKINGS_PER_AGENT:
        raise LimitReached(f"An agent may hold {limits.BOOKINGS_PER_AGENT} bookings. Deliver or release one first.")
    earlier = select(RunRow.agent).where(RunRow.workspace_id == run.workspace_id, RunRow.agent.is_not(None))
    if await tx.scalar(earlier.order_by(RunRow.id.desc()).limit(1)) != agent.name:
        queue.workspace.seen_documents = {}  # What another agent read is no licence to write over it.
    run.state, run.agent, run.started_at = RunState.RUNNING, agent.name, now
    queue.step(run.step_id).state = StepState.RUNNING


@routes.handle(api.RELEASE)
async def release(ctx: Ctx, request: WithToken[AboutWork]) -> Nothing:
    work = await work_of(ctx.tx, await admit(ctx.service, request.token, Verb.RELEASE), request.body.booking)
    await give_up(ctx.tx, work.queue, EndCause.RELEASED, "The agent released it.")
    return Nothing()


@routes.handle(api.END_BOOKING)
async def end_booking(ctx: Ctx, request: ById[Nothing]) -> Nothing:
    run = await ctx.tx.scalar(select(RunRow).where(RunRow.id == request.id, IS_BOOKING, RunRow.agent.is_not(None)))
    if run is None:
        raise NotFound(f"There is no booking {request.id}.")
    queue, run = await locked_booking(ctx.tx, run)
    if run.state != RunState.RUNNING:
        raise BookingEnded(f"Booking {run.id} has ended already.")
    await give_up(ctx.tx, queue, EndCause.STOPPED, "The operator ended it.")
    return Nothing()


@routes.handle(api.LIST_BOOKINGS)
async def list_bookings(ctx: Ctx, paging: Paging) -> Page[api.Booking]:
    await ctx.tx.snapshot()
    runs = await page_rows(ctx.tx, select(RunRow).where(HELD), RunRow.id, paging)
    found = await ctx.tx.scalars(select(QueueRow).where(QueueRow.id.in_(run.queue_id for run in runs)))
    queues = {queue.id: queue for queue in found.unique()}
    return page_of((_view(queues[run.queue_id], run) for run in runs), "booking", paging)


def _view(queue: QueueRow, run: RunRow) -> api.Booking:
    return api.Booking.model_validate(
        {
            "booking": run.id,
            "agent": run.agent,
            "step": run.step_id,
            "queue": queue.id,
            "project": queue.project.name,
            "title": queue.title,
            "base": queue.project.base,
            "branch": queue.branch,
            "booked_at": run.started_at,
            "expires_at": run.lease_until,
        }
    )
