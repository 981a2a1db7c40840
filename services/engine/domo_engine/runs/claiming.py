"""The scheduler: gives a sandbox its next order. A run holds a slot from here until its processes are gone."""

from datetime import UTC, datetime

from sqlalchemy import ColumnElement, bindparam, exists, false, func, or_, select
from sqlalchemy.orm import aliased

from domo_contracts.orders import Claimed, Execute, HandOver, Lease
from domo_contracts.queues import HoldKind
from domo_contracts.runs import RunKind, RunStarted, RunState
from domo_engine.inbox import DISK
from domo_engine.models import (
    LIVE_RUN,
    AgentRow,
    HoldRow,
    InboxRow,
    QueueRow,
    RunRow,
    SandboxRow,
    Switches,
    WorkspaceRow,
)
from domo_engine.queues.store import locked_queue
from domo_engine.roles import role_view
from domo_engine.runs.leases import revoke
from domo_engine.runs.tasks import check_task, checkout_of, setup_of, take_step, terms_of
from domo_engine.sandboxes.store import fit_for_work, has_less_than, is_short_of_space, mind_space
from domo_engine.spending import day_used_up
from domo_engine.switches import chosen, lock_slots, running_by_lane
from domo_runtime.database import Tx, seconds_from_now
from domo_runtime.tokens import digest, new_token

LIVE_RUNS = (
    select(RunRow.queue_id, RunRow.id)
    .join(QueueRow, RunRow.queue_id == QueueRow.id)
    .outerjoin(WorkspaceRow, RunRow.workspace_id == WorkspaceRow.id)
    .where(LIVE_RUN)
)
_GLANCE = select(
    Switches.settings,
    exists().where(InboxRow.settled_at.is_(None), InboxRow.kind == DISK, InboxRow.subject == bindparam("sandbox")),
    exists().where(LIVE_RUN, RunRow.lease_until.is_(None), RunRow.kind != RunKind.BOOKING),
)
"""All that an idle claim needs to know, in one statement and without a lock."""
_COURTESY_SECONDS = 2
"""A run that any sandbox could take is left to an idler one for this long, and no longer: that may have died."""


async def claim(tx: Tx, sandbox: SandboxRow, lease_seconds: float) -> Claimed:
    settings, was_short, any_unclaimed = (await tx.execute(_GLANCE, {"sandbox": sandbox.name})).one()
    if was_short or has_less_than(sandbox, settings.min_free_mb):
        await mind_space(tx, sandbox)
    if not any_unclaimed:
        return Claimed(lease_seconds=lease_seconds)
    await lock_slots(tx)
    # A hand-over needs no slot, and ignores holds and the stop switch: it only saves work that is done.
    saving = (RunRow.state == RunState.HANDING_OVER) & (RunRow.sandbox == sandbox.name) & RunRow.lease_until.is_(None)
    fit = await fit_for_work(tx)
    defers = fit.get(sandbox.name, 0) > min(fit.values(), default=0)
    found = await _first(tx, saving | (await _startable(tx, sandbox) & _placed_on(sandbox, fit, defers=defers)))
    if found is None:
        return Claimed(lease_seconds=lease_seconds, ask_again=_COURTESY_SECONDS if defers else None)

    queue, run = found
    revoke(run)
    ticket = new_token("ticket")
    run.sandbox, run.ticket_digest, run.lease_until = sandbox.name, digest(ticket), seconds_from_now(lease_seconds)
    lease, checkout = Lease(run=run.id, epoch=run.epoch), checkout_of(queue, run)
    if run.state == RunState.HANDING_OVER:
        return Claimed(hand_over=HandOver(lease=lease, ticket=ticket, checkout=checkout), lease_seconds=lease_seconds)

    proxy_token = new_token("proxy")
    run.state, run.started_at, run.proxy_digest = RunState.RUNNING, datetime.now(UTC), digest(proxy_token)
    tx.emit(RunStarted(queue=queue.id, run=run.id, step=run.step_id, sandbox=sandbox.name))
    execute = Execute(
        lease=lease,
        ticket=ticket,
        proxy_token=proxy_token,
        checkout=checkout,
        role=role_view(queue.role_in(queue.workspace_of(run))),
        terms=terms_of(queue, run),
        setup=setup_of(queue, run),
        command_seconds=queue.project.command_seconds,
        task=await take_step(tx, queue, run) if run.kind == RunKind.STEP else check_task(queue, run),
    )
    return Claimed(execute=execute, lease_seconds=lease_seconds)


async def barred(tx: Tx) -> ColumnElement[bool]:
    """Those of `LIVE_RUNS` whose agents may not run. Their queues' holds say so only once they have been settled."""
    day_is_spent = await day_used_up(tx, (await chosen(tx)).daily_budget) is not None
    agent = exists().where(AgentRow.id == func.coalesce(WorkspaceRow.agent_id, QueueRow.agent_id))
    return agent if day_is_spent else agent.where(AgentRow.hold.is_not(None))


async def _startable(tx: Tx, sandbox: SandboxRow) -> ColumnElement[bool]:
    settings = await chosen(tx)
    if settings.stopped or await is_short_of_space(tx, sandbox):
        return false()
    running = await running_by_lane(tx)
    return (
        (RunRow.state == RunState.WAITING)
        & RunRow.lane.in_(lane for lane, slots in settings.slots.items() if running[lane] < slots)
        & ~QueueRow.holds.any(HoldRow.kind.in_((HoldKind.OPERATOR, HoldKind.FAILED)))
        & or_(RunRow.kind == RunKind.CHECK, ~await barred(tx))
    )


def _placed_on(sandbox: SandboxRow, fit: dict[str, int], *, defers: bool) -> ColumnElement[bool]:
    at_home = (RunRow.kind == RunKind.STEP) & (WorkspaceRow.sandbox == sandbox.name)
    # One that cannot cage takes work only if no other can, so that the queue says why it does not run.
    if sandbox.draining or (fit and sandbox.cage.problem):
        return at_home
    anywhere = or_(RunRow.kind == RunKind.CHECK, WorkspaceRow.sandbox.is_(None))
    if defers:
        just_now, other = seconds_from_now(-_COURTESY_SECONDS), aliased(RunRow)
        slot_just_freed = exists().where(other.lane == RunRow.lane, other.ended_at > just_now)
        anywhere &= (RunRow.offered_at < just_now) & ~slot_just_freed
    return at_home | anywhere


async def _first(tx: Tx, claimable: ColumnElement[bool]) -> tuple[QueueRow, RunRow] | None:
    candidates = LIVE_RUNS.where(claimable)
    ordered = candidates.order_by(RunRow.state == RunState.WAITING, QueueRow.position, QueueRow.id, RunRow.id)
    while first := (await tx.execute(ordered.limit(1))).first():
        queue = await locked_queue(tx, first.queue_id)
        # It may have been paused or edited while we waited for its lock.
        if (run := queue.live_run(first.id)) and await tx.scalar(candidates.where(RunRow.id == run.id)):
            return queue, run
    return None
