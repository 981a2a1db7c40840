"""A run's end, in two transitions: its processes are gone; then, if it has a branch, the train holds its commits."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import exists, select

from domo_contracts import limits, resources
from domo_contracts.agents import Harness
from domo_contracts.assignments import Delivery, DeliveryStatus
from domo_contracts.orders import CheckoutMode, Ending, HandedOver, Lease
from domo_contracts.queues import HoldKind, QueueKind, StepState
from domo_contracts.runs import EndCause, RunEnded, RunKind, RunState, Usage
from domo_contracts.values import bare, clipped, storable
from domo_engine.agent_holds import hold_agent, hold_for
from domo_engine.cron.results import finish_firing
from domo_engine.deliveries.reports import judge, judge_turn, record_report
from domo_engine.deliveries.review import Evidence
from domo_engine.documents.store import gaps_of
from domo_engine.models import Phase, QueueRow, RunRow, StepRow
from domo_engine.queues import store
from domo_engine.queues.settling import settle
from domo_engine.runs.leases import revoke
from domo_engine.runs.sequels import CHARGED, CUT_SHORT, OUR_FAULTS, PASSING, Halt, Retry, sequel
from domo_engine.runs.sessions import forget_session
from domo_engine.switches import chosen
from domo_runtime.database import Tx, seconds_from_now

VERDICTS = {EndCause.FINISHED: True, EndCause.FAILED: False, EndCause.TIMED_OUT: False, EndCause.SETUP_FAILED: False}
"""Whether a check that ended so has passed. With any other cause it said nothing about the code, and runs again: by
itself after a fault of ours, and otherwise once the operator resumes the queue."""

STUCK = "The last run's commits have not reached the train"
"""How the hold of a slow hand-over begins. The hand-over lifts that, and not the failure of a turn beside it."""

_WORDS_CHARS = 30_000
_RESUME = "\n\nResume the queue to try again."


def verdict_of(queue: QueueRow, check: RunRow) -> bool | None:
    """A batch whose check passes a limit has failed, so that the train halves it and finds the queue to pause."""
    if check.cause in resources.SETTINGS and queue.landing_status and queue.landing_status.batch:
        return False
    return VERDICTS.get(check.cause) if check.cause else None


def record_usage(run: RunRow, usage: Usage) -> None:
    """The harness's account, in which a later figure replaces an earlier. A relayed run's tokens are the relay's."""
    for field, value in usage.model_dump(include={"cost_usd"} if run.model_url else None, exclude_none=True).items():
        setattr(run, field, value)


async def end_run(tx: Tx, queue: QueueRow, run: RunRow, ending: Ending) -> None:
    _record_ending(run, ending)
    assert run.cause is not None
    _count_fault(queue, run)
    tx.emit(
        RunEnded(queue=queue.id, run=run.id, cause=run.cause, usage=Usage.model_validate(run, from_attributes=True))
    )

    if run.kind == RunKind.CHECK:
        _close_run(queue, run)
        run.commit = run.commit or ending.commit
        is_awaited = queue.with_agora if run.check_attempt is None else queue.phase == Phase.LANDING
        if is_awaited and verdict_of(queue, run) is None:
            after = await _sequel(tx, queue, run, "", reminded=False)
            if isinstance(after, Halt):
                opening = "The check has no result." if run.cause in resources.SETTINGS else "The check cannot run."
                store.hold(tx, queue, HoldKind.FAILED, f"{opening} {after.detail}{_RESUME}")
        await settle(tx, queue)
        return

    run.state = RunState.HANDING_OVER
    step, workspace = queue.step(run.step_id), queue.workspace_of(run)
    agent = queue.agent_in(workspace)
    if ending.session:
        workspace.session, run.session_id = ending.session, ending.session.id
    if agent and (hold := hold_for(run.cause, run.detail, ending.resets_at, datetime.now(UTC))):
        await hold_agent(tx, agent, hold)
    if run.cause == EndCause.FINISHED and step.report is None and _delivers_by_its_output(queue, run):
        # Agora parses what a turn says, so that must stay whole.
        output = (clipped(storable(ending.last_words), limits.TEXT_CHARS) if step.turn else run.last_words).strip()
        brief = bare(clipped(output, limits.BRIEF_CHARS)) or "It finished, and printed nothing."
        await record_report(tx, queue, step, Delivery(brief=brief, report=None if output == brief else output))
    if step.turn:
        step.turn.reading = ending.reading
    if workspace.mode != CheckoutMode.BRANCH:
        run.commit = step.commit = ending.commit
        await _conclude(tx, queue, run, None)
    elif step.turn:  # Its slot is free before the hand-over, and it may have spent the budget of the turn that waits.
        await settle(tx, queue)


def _record_ending(run: RunRow, ending: Ending) -> None:
    revoke(run)
    run.ended_at = datetime.now(UTC)
    run.last_words = clipped(storable(ending.last_words), _WORDS_CHARS)
    record_usage(run, ending.usage)
    run.seconds = max(run.seconds, ending.seconds) if ending.cause in CHARGED else 0
    if ending.cause == EndCause.STOPPED and run.over_budget:
        run.cause, run.detail = EndCause.OVER_BUDGET, run.over_budget
    else:
        run.cause, run.detail = ending.cause, ending.detail and clipped(storable(ending.detail), _WORDS_CHARS)


def _count_fault(queue: QueueRow, run: RunRow) -> None:
    """Ours and the model server's are counted apart, and a delivery ends either series."""
    step = queue.step(run.step_id) if run.step_id else None
    if run.cause not in PASSING or (step and step.report):
        queue.faults = 0
    elif step and (step.last_cause in OUR_FAULTS) != (run.cause in OUR_FAULTS):
        queue.faults = 1
    else:
        queue.faults += 1


def _delivers_by_its_output(queue: QueueRow, run: RunRow) -> bool:
    is_command = queue.agent is None or queue.agent.harness == Harness.COMMAND
    is_turn = queue.turn_of(run) is not None
    return run.kind == RunKind.STEP and (is_turn or is_command or queue.kind == QueueKind.CONVERSATION)


async def lose_run(tx: Tx, queue: QueueRow, run: RunRow, detail: str) -> None:
    await end_run(tx, queue, run, Ending(lease=Lease(run=run.id, epoch=run.epoch), cause=EndCause.LOST, detail=detail))


async def finish_hand_over(
    tx: Tx, queue: QueueRow, run: RunRow, handed: HandedOver, missing_artifacts: Sequence[str]
) -> None:
    revoke(run)
    workspace = queue.workspace_of(run)
    if handed.workspace:
        head = handed.workspace.head
        if run.cause == EndCause.MODEL_UNAVAILABLE and queue.head_in(workspace) not in (None, head):
            queue.faults = min(queue.faults, 1)  # It got work done, so this outage is a new one.
        run.commit = queue.step(run.step_id).commit = head
        # A pipeline's other branch must not take the place of the one that is being decided on, or landed.
        if not (queue.head_audited or HoldKind.DECISION in queue.holds):
            queue.head = head
        workspace.unsaved = False
    if handed.refused:
        run.detail = "\n".join(filter(None, [run.detail, f"Its commits stay in the workspace: {handed.refused}"]))
        workspace.unsaved = True
    if (failed := queue.holds.get(HoldKind.FAILED)) and failed.detail.startswith(STUCK):
        store.release(tx, queue, HoldKind.FAILED)
    evidence = Evidence(
        workspace=handed.workspace,
        refused=handed.refused,
        missing_artifacts=missing_artifacts,
        gaps=await gaps_of(tx, queue),
        is_last=not queue.to_do,
        is_booking=run.kind == RunKind.BOOKING,
    )
    await _conclude(tx, queue, run, evidence)


def _close_run(queue: QueueRow, run: RunRow) -> None:
    run.state = RunState.ENDED
    store.drop_run(queue, run)


async def _conclude(tx: Tx, queue: QueueRow, run: RunRow, evidence: Evidence | None) -> None:
    """Without a branch there is no evidence, and nothing to review."""
    _close_run(queue, run)
    step, workspace = queue.step(run.step_id), queue.workspace_of(run)
    step.last_cause = run.cause
    if step.state == StepState.CANCELLED:  # With its queue, or with its round, and charged in case its run counts.
        step.charged = step.report is not None or await _has_had_its_turn(tx, step)
        await settle(tx, queue)
        return
    step.charged = step.charged or run.cause in CHARGED or step.report is not None
    step.seconds += run.seconds
    if run.cause == EndCause.SESSION_LOST or workspace.mode == CheckoutMode.THROWAWAY:
        forget_session(tx, workspace, run.detail or "The session could not be resumed.")
    if step.report is None:
        await _go_on_without_delivery(tx, queue, run, step)
    elif step.turn:
        await judge_turn(tx, queue, step, step.turn, evidence)
    elif queue.kind == QueueKind.CRON:
        delivery = step.report.delivery
        passed = delivery.status == DeliveryStatus.DONE
        step.state = StepState.DONE if passed else StepState.FAILED
        parts = [delivery.report or delivery.brief] if queue.agent is None else [delivery.brief, delivery.report or ""]
        await finish_firing(tx, queue, run, "\n\n".join(parts).strip(), passed=passed)
    else:
        await judge(tx, queue, step, step.report.delivery, evidence)
        if step.state == StepState.REFUSED and run.cause in CUT_SHORT:
            step.charged = False  # The agent had until the end of its run to mend that, so the mending is free.
    await settle(tx, queue)


async def _has_had_its_turn(tx: Tx, step: StepRow) -> bool:
    counted = exists().where(RunRow.step_id == step.id, RunRow.kind != RunKind.BOOKING, RunRow.cause.in_(CHARGED))
    return bool(await tx.scalar(select(counted)))


async def _sequel(tx: Tx, queue: QueueRow, run: RunRow, last_words: str, *, reminded: bool) -> Retry | Halt:
    assert run.cause is not None
    seconds = (await chosen(tx)).retry_seconds
    return sequel(run.cause, run.detail, last_words, reminded=reminded, faults=queue.faults, retry_seconds=seconds)


async def _go_on_without_delivery(tx: Tx, queue: QueueRow, run: RunRow, step: StepRow) -> None:
    if step.superseded and step.charged:
        step.state = StepState.CANCELLED
        return
    step.state = StepState.PENDING
    match await _sequel(tx, queue, run, run.last_words, reminded=step.reminded):
        case Retry(delay, remind):
            step.reminded = step.reminded or remind
            if delay:
                queue.retry_at = await tx.scalar(select(seconds_from_now(delay)))
        case Halt(detail) if queue.kind == QueueKind.CRON:
            step.state = StepState.FAILED
            if run.cause == EndCause.FAILED and run.last_words.strip() not in (run.detail or ""):
                detail = f"{run.detail}\n\n{run.last_words}"  # All the output that is kept, and not only its ends.
            await finish_firing(tx, queue, run, detail, passed=False)
        case Halt(detail) if step.turn and queue.phase == Phase.PROPOSED:  # Triage, which the operator can do without.
            step.turn.problems = [detail]
            store.cancel_step(step)
        case Halt(detail):
            whose = f"{step.turn.title}, by {run.agent}: " if step.turn else ""
            store.hold(tx, queue, HoldKind.FAILED, whose + detail + _RESUME)
            if run.cause in CHARGED:
                step.state = StepState.FAILED
