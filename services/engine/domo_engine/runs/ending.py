"""A run's end, in two transitions: its processes are gone; and then the train holds its commits."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import select

from domo_contracts import limits
from domo_contracts.agents import Harness
from domo_contracts.assignments import Delivery
from domo_contracts.orders import Ending, HandedOver, Lease
from domo_contracts.queues import HoldKind, StepState
from domo_contracts.runs import EndCause, RunEnded, RunKind, RunState
from domo_contracts.values import clipped, storable
from domo_engine.deliveries.reports import judge, record_report
from domo_engine.deliveries.review import Evidence
from domo_engine.documents.store import gaps_of
from domo_engine.models import Phase, QueueRow, RunRow, StepRow
from domo_engine.queues import store
from domo_engine.queues.settling import settle
from domo_engine.runs.leases import revoke
from domo_engine.runs.sequels import CHARGED, CUT_SHORT, OUR_FAULTS, Halt, Retry, sequel
from domo_engine.runs.sessions import forget_session
from domo_runtime.database import Tx, seconds_from_now

VERDICTS = {EndCause.FINISHED: True, EndCause.FAILED: False, EndCause.TIMED_OUT: False, EndCause.SETUP_FAILED: False}
"""Whether a check that ended so has passed. With any other cause it said nothing about the code, and runs again."""

_WORDS_CHARS = 30_000


async def end_run(tx: Tx, queue: QueueRow, run: RunRow, ending: Ending) -> None:
    revoke(run)
    run.cause, run.ended_at = ending.cause, datetime.now(UTC)
    run.detail = ending.detail and clipped(storable(ending.detail), _WORDS_CHARS)
    run.last_words = clipped(storable(ending.last_words), _WORDS_CHARS)
    for field, value in ending.usage:
        setattr(run, field, value)
    queue.faults = queue.faults + 1 if ending.cause in OUR_FAULTS else 0
    tx.emit(RunEnded(queue=queue.id, run=run.id, cause=ending.cause, usage=ending.usage))

    if run.kind == RunKind.CHECK:
        _close_run(queue, run)
        if queue.phase == Phase.LANDING and ending.cause not in VERDICTS:
            after = sequel(ending.cause, run.detail, "", reminded=False, faults=queue.faults)
            if isinstance(after, Halt):
                store.hold(tx, queue, HoldKind.FAILED, f"The check cannot run. {after.detail}")
        await settle(tx, queue)
        return

    run.state = RunState.HANDING_OVER
    if ending.session:
        queue.session, run.session_id = ending.session, ending.session.id
    step = queue.step(run.step_id)
    is_command = queue.agent is not None and queue.agent.harness == Harness.COMMAND
    if is_command and ending.cause == EndCause.FINISHED and step.report is None:
        output = run.last_words.strip()
        brief = clipped(output, limits.BRIEF_CHARS).strip("\ufeff") or "The command exited 0 and printed nothing."
        await record_report(tx, queue, step, Delivery(brief=brief, report=output if len(output) > len(brief) else None))


async def lose_run(tx: Tx, queue: QueueRow, run: RunRow, detail: str) -> None:
    await end_run(tx, queue, run, Ending(lease=Lease(run=run.id, epoch=run.epoch), cause=EndCause.LOST, detail=detail))


async def finish_hand_over(
    tx: Tx, queue: QueueRow, run: RunRow, handed: HandedOver, missing_artifacts: Sequence[str]
) -> None:
    revoke(run)
    _close_run(queue, run)
    step = queue.step(run.step_id)
    if handed.workspace:
        queue.head = run.commit = step.commit = handed.workspace.head
    if handed.refused:
        run.detail = "\n".join(filter(None, [run.detail, f"Its commits stay in the workspace: {handed.refused}"]))
    step.last_cause = run.cause
    if queue.phase == Phase.CLOSED:
        return
    store.release(tx, queue, HoldKind.FAILED)  # The reaper's, if this took long.
    step.charged = step.charged or run.cause in CHARGED or step.report is not None
    if run.cause == EndCause.SESSION_LOST:
        forget_session(tx, queue, run.detail or "The session could not be resumed.")
    if step.report:
        evidence = Evidence(
            workspace=handed.workspace,
            refused=handed.refused,
            missing_artifacts=missing_artifacts,
            gaps=await gaps_of(tx, queue),
            is_last=not queue.to_do,
        )
        await judge(tx, queue, step, step.report.delivery, evidence)
        if step.state == StepState.REFUSED and run.cause in CUT_SHORT:
            step.charged = False  # The agent had until the end of its run to mend that, so the mending is free.
    else:
        await _go_on_without_delivery(tx, queue, run, step)
    await settle(tx, queue)


def _close_run(queue: QueueRow, run: RunRow) -> None:
    run.state = RunState.ENDED
    store.set_live_run(queue, None)


async def _go_on_without_delivery(tx: Tx, queue: QueueRow, run: RunRow, step: StepRow) -> None:
    assert run.cause is not None
    step.state = StepState.PENDING
    match sequel(run.cause, run.detail, run.last_words, reminded=step.reminded, faults=queue.faults):
        case Retry(delay, remind):
            step.reminded = step.reminded or remind
            if delay:
                queue.retry_at = await tx.scalar(select(seconds_from_now(delay)))
        case Halt(kind, detail):
            store.hold(tx, queue, kind, detail)
            if run.cause in CHARGED:
                step.state = StepState.FAILED
