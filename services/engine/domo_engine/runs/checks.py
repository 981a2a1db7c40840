"""Runs of the project's check, for a landing's attempt or, with no attempt, for Agora or a trial."""

from sqlalchemy import select

from domo_contracts.agents import Lane
from domo_contracts.queues import Outcome
from domo_contracts.runs import EndCause, RunKind
from domo_engine.models import QueueRow, RunRow
from domo_engine.queues.store import offer_run
from domo_engine.runs.sequels import FAULTS_IN_A_ROW
from domo_runtime.database import Tx


def _identity(queue: QueueRow, commit: str | None, attempt: int | None) -> dict[str, object]:
    """A changed `setup` or `check` makes it another check."""
    return {
        "queue_id": queue.id,
        "commit": commit,
        "check_attempt": attempt,
        "check_setup": queue.project.setup,
        "check_command": queue.project.check,
    }


async def latest_check(tx: Tx, queue: QueueRow, commit: str, attempt: int | None) -> RunRow | None:
    query = select(RunRow).filter_by(**_identity(queue, commit, attempt))
    return (await tx.scalars(query.order_by(RunRow.id.desc()).limit(1))).first()


async def offer_check(tx: Tx, queue: QueueRow, commit: str | None, attempt: int | None) -> RunRow:
    return await offer_run(tx, queue, RunRow(kind=RunKind.CHECK, lane=Lane.CHECK, **_identity(queue, commit, attempt)))


async def advance_trial(tx: Tx, queue: QueueRow) -> Outcome | None:
    """Its outcome, once a run has said something about the project. Until then, one is on its way."""
    if queue.runs:
        return None
    cause = await tx.scalar(select(RunRow.cause).filter_by(queue_id=queue.id).order_by(RunRow.id.desc()).limit(1))
    if cause in (None, EndCause.STOPPED, EndCause.LOST) and queue.faults < FAULTS_IN_A_ROW:
        await offer_check(tx, queue, None, None)
        return None
    return Outcome.DONE if cause == EndCause.FINISHED else Outcome.FAILED
