"""The scheduler: gives a sandbox its next order. A run holds a slot from here until its processes are gone."""

from datetime import UTC, datetime

from sqlalchemy import ColumnElement, or_, select

from domo_contracts.agents import Harness
from domo_contracts.orders import Checkout, CheckTask, Claimed, Execute, HandOver, Lease, StepTask
from domo_contracts.queues import HoldKind, StepState
from domo_contracts.repositories import candidate_ref
from domo_contracts.runs import RunKind, RunStarted, RunState
from domo_engine import prompts
from domo_engine.agents import agent_view
from domo_engine.documents.store import current_documents, gaps_of, mark_seen
from domo_engine.models import LIVE_RUN, DocumentRow, HoldRow, MessageRow, QueueRow, RunRow
from domo_engine.queues.store import locked_queue, undelivered_messages
from domo_engine.roles import role_view
from domo_engine.runs.leases import revoke
from domo_engine.switches import SLOTS_LOCK, current_settings
from domo_runtime.database import Tx, seconds_from_now
from domo_runtime.tokens import digest, new_token

_INLINE_DOCUMENT_CHARS = 20_000
_ANY_UNCLAIMED = select(RunRow.id).where(LIVE_RUN, RunRow.lease_until.is_(None)).limit(1)


async def claim(tx: Tx, sandbox: str, lease_seconds: float) -> Claimed:
    if not await tx.scalar(_ANY_UNCLAIMED):  # The usual answer, and it needs no lock.
        return Claimed(lease_seconds=lease_seconds)
    await tx.lock(SLOTS_LOCK)
    # A hand-over needs no slot, and ignores holds and the stop switch: it only saves work that is done.
    claimable = (RunRow.state == RunState.HANDING_OVER) & (RunRow.sandbox == sandbox) & RunRow.lease_until.is_(None)
    settings = await current_settings(tx)
    if not settings.stopped:
        claimable |= (
            (RunRow.state == RunState.WAITING)
            & RunRow.lane.in_(lane for lane, slots in settings.slots.items() if settings.running[lane] < slots)
            & or_(RunRow.kind == RunKind.CHECK, QueueRow.sandbox.is_(None), QueueRow.sandbox == sandbox)
            & ~QueueRow.holds.any(HoldRow.kind.in_((HoldKind.OPERATOR, HoldKind.FAILED)))
        )
    queue = await _first(tx, claimable)
    if queue is None or (run := queue.run) is None:
        return Claimed(lease_seconds=lease_seconds)

    revoke(run)
    ticket = new_token("ticket")
    run.sandbox, run.ticket_digest, run.lease_until = sandbox, digest(ticket), seconds_from_now(lease_seconds)
    lease, checkout = Lease(run=run.id, epoch=run.epoch), _checkout(queue)
    if run.state == RunState.HANDING_OVER:
        return Claimed(hand_over=HandOver(lease=lease, ticket=ticket, checkout=checkout), lease_seconds=lease_seconds)

    run.state, run.started_at = RunState.RUNNING, datetime.now(UTC)
    tx.emit(RunStarted(queue=queue.id, run=run.id, step=run.step_id, sandbox=sandbox))
    execute = Execute(
        lease=lease,
        ticket=ticket,
        checkout=checkout,
        role=role_view(queue.role),
        setup=queue.project.setup if run.kind == RunKind.STEP else run.check_setup,
        command_seconds=queue.project.command_seconds,
        task=await _take_step(tx, queue, run) if run.kind == RunKind.STEP else _check_task(queue, run),
    )
    return Claimed(execute=execute, lease_seconds=lease_seconds)


async def _first(tx: Tx, claimable: ColumnElement[bool]) -> QueueRow | None:
    candidates = select(QueueRow.id).join(RunRow, RunRow.queue_id == QueueRow.id).where(LIVE_RUN, claimable)
    ordered = candidates.order_by(RunRow.state == RunState.WAITING, QueueRow.position, QueueRow.id)
    while queue_id := await tx.scalar(ordered.limit(1)):
        queue = await locked_queue(tx, queue_id)
        # It may have been paused or edited while we waited for its lock.
        if await tx.scalar(candidates.where(QueueRow.id == queue_id)):
            return queue
    return None


def _checkout(queue: QueueRow) -> Checkout:
    project = queue.project
    return Checkout(
        queue=queue.id,
        project_id=project.id,
        project=project.name,
        base=project.base,
        branch=queue.branch,
        head=queue.head,
    )


def _check_task(queue: QueueRow, run: RunRow) -> CheckTask:
    assert run.commit is not None
    assert run.check_command is not None
    return CheckTask(commit=run.commit, ref=candidate_ref(queue.id), command=run.check_command)


async def _take_step(tx: Tx, queue: QueueRow, run: RunRow) -> StepTask:
    assert queue.agent is not None
    step, token = queue.step(run.step_id), new_token("run")
    step.state, queue.sandbox = StepState.RUNNING, run.sandbox
    run.agent, run.token_digest = queue.agent.name, digest(token)
    run.session_id = queue.session.id if queue.session else None

    for message in await undelivered_messages(tx, queue):
        message.step = step.id
    with_step = select(MessageRow.text).where(MessageRow.step == step.id, ~MessageRow.in_step_text)
    messages = (await tx.scalars(with_step.order_by(MessageRow.id))).all()

    # A command remembers nothing between runs; and a run that broke off may never have shown its prompt to the model.
    has_worked = queue.session is not None and any(past.charged for past in queue.steps)
    remembers = has_worked and queue.agent.harness != Harness.COMMAND
    seen = queue.seen_documents if remembers and step.last_cause is None else {}
    minimum = current_documents(queue.project).where(DocumentRow.name.in_(queue.project.min_docs))
    unseen = [row for row in await tx.scalars(minimum.order_by(DocumentRow.name)) if seen.get(row.name) != row.version]
    shown = [row for row in unseen if len(row.text) <= _INLINE_DOCUMENT_CHARS]
    mark_seen(queue, {row.name: row.version for row in shown})

    prompt = prompts.run_prompt(
        queue,
        step,
        remembers=remembers,
        messages=messages,
        shown=shown,
        too_long=[row.name for row in unseen if row not in shown],
        gaps=await gaps_of(tx, queue),
    )
    return StepTask(agent=agent_view(queue.agent), prompt=prompt, session=queue.session, token=token)
