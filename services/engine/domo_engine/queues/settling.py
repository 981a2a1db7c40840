"""Carries a queue forward. Whatever changes a queue calls `settle` before it commits.

`settle` reads only stored facts, so calling it once too often is harmless, and the reaper's timer does.
"""

from datetime import UTC, datetime

from sqlalchemy import Select, select

from domo_contracts.landings import LandingStatus
from domo_contracts.queues import (
    HoldKind,
    Outcome,
    QueueClosed,
    QueueKind,
    QueueReady,
    QueueReopened,
    StepOrigin,
    StepState,
)
from domo_contracts.runs import RunKind
from domo_engine import prompts
from domo_engine.deliveries.review import document_reasons
from domo_engine.documents.store import gaps_of
from domo_engine.inbox import sync_inbox
from domo_engine.models import UNCLOSED_QUEUE, Phase, QueueRow, RunRow
from domo_engine.queues import store
from domo_engine.queues.moves import DERIVED_HOLDS, Move, Standing, next_move
from domo_engine.spending import over_budget
from domo_engine.switches import switches
from domo_runtime.database import Tx

_FULFILLED = (Outcome.LANDED, Outcome.DONE)


async def settle(tx: Tx, queue: QueueRow) -> None:
    while queue.phase == Phase.OPEN:
        standing = await _standing(tx, queue)
        move = next_move(standing)
        store.release(tx, queue, *(kind for its_move, kind in DERIVED_HOLDS.items() if its_move != move))
        await _make(tx, queue, standing, move)
        if move != Move.FINISH:  # Finishing may have added a step.
            break
    await sync_inbox(tx, queue)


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
    if queue.after is not None and (outcome := await awaited_outcome(tx, queue)) not in _FULFILLED:
        waiting = True
        if outcome is not None and not queue.busy:
            detail = f"It waits for queue {queue.after}, which was {outcome}. Resume it to go on without that work."
            store.hold(tx, queue, HoldKind.FAILED, detail)
    # The base is fetched from the remote for a new workspace only.
    project, agent, state = queue.project, queue.agent, await switches(tx)
    needs_vault = bool((agent and agent.secrets) or project.files or (project.credential and queue.head is None))
    return Standing(
        busy=queue.busy,
        holds=frozenset(queue.holds),
        has_step=bool(queue.to_do),
        step_taken=any(step.taken for step in queue.to_do[:1]),
        steps_left=queue.steps_left,
        waiting=waiting,
        locked_out=needs_vault and state.vault_locked and not queue.is_free,
        is_conversation=queue.kind == QueueKind.CONVERSATION,
        over_budget=await over_budget(tx, queue, state.settings.daily_budget),
        agent_hold=agent.hold if agent else None,
    )


async def _make(tx: Tx, queue: QueueRow, standing: Standing, move: Move) -> None:
    if move == Move.OFFER_STEP and queue.run and queue.run.step_id == queue.to_do[0].id:
        return
    await store.withdraw_run(tx, queue)
    match move:
        case Move.OFFER_STEP:
            kind = RunKind.BOOKING if queue.is_free else RunKind.STEP
            run = RunRow(kind=kind, step_id=queue.to_do[0].id, lane=queue.lane)
            await store.offer_run(tx, queue, run)
        case Move.HOLD_AT_CAP:
            report = prompts.progress(queue, await gaps_of(tx, queue))
            detail = f"The cap of {queue.steps_cap} is used up. Accept a higher one to go on.\n\n{report}"
            store.hold(tx, queue, HoldKind.STEP_CAP, detail)
        case Move.HOLD_AT_BUDGET:
            report = prompts.progress(queue, await gaps_of(tx, queue)) if queue.kind == QueueKind.WORK else ""
            store.hold(tx, queue, HoldKind.BUDGET, f"{standing.over_budget}\n\n{report}".strip())
        case Move.HOLD_IDLE:
            store.hold(tx, queue, HoldKind.IDLE, "Every message is answered. The next one resumes the session.")
        case Move.HOLD_FOR_QUOTA | Move.HOLD_FOR_SIGN_IN if standing.agent_hold:
            store.hold(tx, queue, DERIVED_HOLDS[move], standing.agent_hold.detail)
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
    else:
        queue.phase, queue.landing_status = Phase.LANDING, LandingStatus()
        queue.attempt += 1
        tx.emit(QueueReady(queue=queue.id, head=queue.head))


async def reopen(tx: Tx, queue: QueueRow) -> None:
    """Take a landing queue back for more work. That voids its confirmation."""
    await store.call_off_run(tx, queue)
    queue.phase, queue.landing_status, queue.confirmed_patch, queue.waived = Phase.OPEN, None, None, None
    store.release(tx, queue, HoldKind.CONFIRM, HoldKind.WAIVER, HoldKind.REVIEW, HoldKind.FAILED, HoldKind.VAULT_LOCKED)
    tx.emit(QueueReopened(queue=queue.id))


async def close(tx: Tx, queue: QueueRow, outcome: Outcome) -> None:
    await store.call_off_run(tx, queue)
    queue.phase, queue.outcome, queue.closed_at = Phase.CLOSED, outcome, datetime.now(UTC)
    queue.holds.clear()
    for step in queue.steps:
        if step.state in (StepState.PENDING, StepState.RUNNING):
            step.charged, step.state = step.taken, StepState.CANCELLED
    tx.emit(QueueClosed(queue=queue.id, outcome=outcome, landed_commit=queue.landed_commit))
    await settle_each(tx, select(QueueRow.id).where(UNCLOSED_QUEUE, QueueRow.after == queue.id))
