"""Carries a queue forward. Whatever changes a queue calls `settle` before it commits.

`settle` reads only stored facts, so calling it once too often is harmless, and the reaper's timer does.
"""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import Select, select

from domo_contracts.agents import Lane
from domo_contracts.landings import LandingStatus, Stage
from domo_contracts.queue_events import QueueClosed, QueueReady, QueueReopened
from domo_contracts.queues import HoldKind, Outcome, QueueKind, StepOrigin, StepState
from domo_contracts.runs import RunKind
from domo_contracts.turns import Setback
from domo_engine import prompts
from domo_engine.deliveries.review import document_reasons
from domo_engine.documents.store import gaps_of
from domo_engine.inbox import sync_inbox
from domo_engine.models import UNCLOSED_QUEUE, Phase, QueueRow, RunRow, StepRow
from domo_engine.queues import store
from domo_engine.queues.moves import DERIVED_HOLDS, Move, NextStep, Plan, Standing, plan
from domo_engine.queues.rounds import begin_round, end_round, needs_audit, owes_audit
from domo_engine.runs.checks import advance_trial
from domo_engine.spending import over_budget
from domo_engine.switches import switches
from domo_runtime.database import Tx

_FULFILLED = (Outcome.LANDED, Outcome.DONE)
_WITH_PROGRESS = (QueueKind.WORK, QueueKind.PIPELINE)


async def settle(tx: Tx, queue: QueueRow) -> None:
    if queue.with_agora and queue.kind == QueueKind.WORK and await _leaves_the_gate(tx, queue):
        await end_round(tx, queue)
    if owes_audit(queue):
        await reopen(tx, queue)
    if queue.phase == Phase.PROPOSED and queue.triage:  # Nothing holds a proposal: its triage just waits.
        await _offer(tx, queue, plan(await _standing(tx, queue)).offered)
    if queue.kind == QueueKind.TRIAL and queue.phase == Phase.OPEN and (outcome := await advance_trial(tx, queue)):
        await close(tx, queue, outcome)
    while queue.phase == Phase.OPEN and queue.kind != QueueKind.TRIAL:
        planned = plan(await _standing(tx, queue))
        store.release(tx, queue, *(kind for move, kind in DERIVED_HOLDS.items() if move != planned.move))
        await _offer(tx, queue, planned.offered)
        await _make(tx, queue, planned)
        if planned.move != Move.FINISH:  # Finishing may have added a step.
            break
    await sync_inbox(tx, queue)


async def _leaves_the_gate(tx: Tx, queue: QueueRow) -> bool:
    return bool(queue.to_do or not needs_audit(queue) or await store.undelivered_messages(tx, queue))


async def settle_each(tx: Tx, ids: Select[int]) -> None:
    for queue_id in (await tx.scalars(ids.order_by(QueueRow.id))).all():
        await settle(tx, await store.locked_queue(tx, queue_id))


async def awaited_outcome(tx: Tx, queue: QueueRow) -> Outcome | None:
    return await tx.scalar(select(QueueRow.outcome).where(QueueRow.id == queue.after))


async def is_stranded(tx: Tx, queue: QueueRow) -> bool:
    """It waits for a queue that will never land."""
    return queue.after is not None and await awaited_outcome(tx, queue) not in (None, *_FULFILLED)


async def _standing(tx: Tx, queue: QueueRow) -> Standing:
    waiting = queue.retry_at is not None
    awaits = queue.after is not None and queue.phase == Phase.OPEN
    if awaits and (outcome := await awaited_outcome(tx, queue)) not in _FULFILLED:
        waiting = True
        if outcome is not None and not queue.busy:
            detail = f"It waits for queue {queue.after}, which was {outcome}. Resume it to go on without that work."
            store.hold(tx, queue, HoldKind.FAILED, detail)
    occupied = {run.workspace_id for run in queue.runs if run.begun}
    firsts: dict[int, StepRow] = {}
    for step in queue.steps:
        if step.to_do and step.workspace_id not in occupied:
            firsts.setdefault(step.workspace_id, step)
    at_rest = Move.HOLD_IDLE if queue.kind == QueueKind.CONVERSATION else Move.FINISH
    return Standing(
        busy=queue.busy,
        holds=frozenset(queue.holds),
        next_steps=[await _next_step(tx, queue, step) for step in firsts.values()],
        steps_left=queue.steps_left,
        waiting=waiting,
        at_rest=Move.WAIT if queue.with_agora else at_rest,
    )


async def _next_step(tx: Tx, queue: QueueRow, step: StepRow) -> NextStep:
    workspace, state = queue.workspace_of(step), await switches(tx)
    agent, is_caged = queue.agent_in(workspace), queue.lane_in(workspace) != Lane.FREE
    return NextStep(
        id=step.id,
        takes_from_cap=step.capped and not step.taken and queue.phase == Phase.OPEN,
        locked_out=is_caged and queue.needs_vault(step) and state.vault_locked,
        # Budgets bind only the agents that we start.
        over_budget=await over_budget(tx, queue, state.settings.daily_budget) if agent and is_caged else None,
        agent_hold=agent.hold if agent else None,
    )


async def _offer(tx: Tx, queue: QueueRow, step_ids: Sequence[int]) -> None:
    """These steps wait for a slot afterwards, and no others."""
    for run in queue.runs:
        if run.step_id and run.step_id not in step_ids:
            await store.withdraw_run(tx, queue, run)
    for step in map(queue.step, step_ids):
        workspace = queue.workspace_of(step)
        if queue.run_in(workspace) is None:
            lane = queue.lane_in(workspace)
            kind = RunKind.BOOKING if lane == Lane.FREE else RunKind.STEP
            await store.offer_run(tx, queue, RunRow(kind=kind, step_id=step.id, workspace_id=workspace.id, lane=lane))


async def _make(tx: Tx, queue: QueueRow, planned: Plan) -> None:
    move, held = planned.move, planned.held
    match move:
        case Move.HOLD_AT_CAP:
            report = prompts.progress(queue, await gaps_of(tx, queue))
            detail = f"The cap of {queue.steps_cap} is used up. Accept a higher one to go on.\n\n{report}"
            store.hold(tx, queue, HoldKind.STEP_CAP, detail)
        case Move.HOLD_AT_BUDGET if held:
            report = prompts.progress(queue, await gaps_of(tx, queue)) if queue.kind in _WITH_PROGRESS else ""
            store.hold(tx, queue, HoldKind.BUDGET, f"{held.over_budget}\n\n{report}".strip())
        case Move.HOLD_IDLE:
            store.hold(tx, queue, HoldKind.IDLE, "Every message is answered. The next one resumes the session.")
        case Move.HOLD_FOR_QUOTA | Move.HOLD_FOR_SIGN_IN if held and held.agent_hold:
            store.hold(tx, queue, DERIVED_HOLDS[move], held.agent_hold.detail)
        case Move.HOLD_FOR_VAULT:
            store.hold(tx, queue, HoldKind.VAULT_LOCKED, "The next step needs a secret. Log in to unlock the vault.")
        case Move.FINISH:
            await _finish(tx, queue)


async def _finish(tx: Tx, queue: QueueRow) -> None:
    if messages := await store.undelivered_messages(tx, queue):
        step = await store.add_next_step(tx, queue, prompts.messages_step(messages), StepOrigin.MESSAGE)
        for message in messages:
            message.step, message.in_step_text = step.id, True
    elif gaps := await gaps_of(tx, queue):
        # The review sees to this, unless the steps that it expected to follow were edited away.
        await store.add_next_step(tx, queue, prompts.refusal_step(document_reasons(gaps)), StepOrigin.REFUSAL)
    elif queue.head is None:
        await close(tx, queue, Outcome.DONE)
    elif needs_audit(queue):
        begin_round(tx, queue)
    else:
        begin_landing(tx, queue, queue.head)


def begin_landing(tx: Tx, queue: QueueRow, head: str) -> None:
    queue.phase, queue.landing_status, queue.head = Phase.LANDING, LandingStatus(), head
    queue.attempt += 1
    tx.emit(QueueReady(queue=queue.id, head=head))


async def reopen(tx: Tx, queue: QueueRow) -> None:
    """Take a landing queue back for more work. That voids its confirmation and its audit."""
    await store.call_off_runs(tx, queue, queue.runs)
    queue.head_audited = queue.head_confirmed = False
    queue.phase, queue.landing_status, queue.confirmed_patch, queue.waived = Phase.OPEN, None, None, None
    store.release(tx, queue, HoldKind.CONFIRM, HoldKind.WAIVER, HoldKind.REVIEW, HoldKind.FAILED, HoldKind.VAULT_LOCKED)
    tx.emit(QueueReopened(queue=queue.id))


async def send_back(tx: Tx, queue: QueueRow, stage: Stage, prompt: str) -> None:
    """The train cannot land it as it is. A pipeline's repair is up to Agora."""
    await reopen(tx, queue)
    if queue.kind == QueueKind.PIPELINE:
        workspace = queue.branch_at(queue.head)
        assert workspace is not None
        begin_round(tx, queue, Setback(stage=stage, workspace=workspace.name, prompt=prompt))
    else:
        await store.add_next_step(tx, queue, prompt, StepOrigin.REPAIR)


async def close(tx: Tx, queue: QueueRow, outcome: Outcome) -> None:
    await store.call_off_runs(tx, queue, queue.runs)
    queue.with_agora = False
    queue.phase, queue.outcome, queue.closed_at = Phase.CLOSED, outcome, datetime.now(UTC)
    queue.holds.clear()
    for step in queue.steps:
        if step.state in (StepState.PENDING, StepState.RUNNING):
            store.cancel_step(step)
    tx.emit(QueueClosed(queue=queue.id, outcome=outcome, landed_commit=queue.landed_commit))
    await settle_each(tx, select(QueueRow.id).where(UNCLOSED_QUEUE, QueueRow.after == queue.id))
