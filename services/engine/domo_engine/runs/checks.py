"""Runs of the project's check, for a landing's attempt or, with no attempt, for Agora."""

from sqlalchemy import select

from domo_contracts.agents import Lane
from domo_contracts.runs import RunKind
from domo_engine.models import QueueRow, RunRow
from domo_engine.queues.store import offer_run
from domo_runtime.database import Tx


def _identity(queue: QueueRow, commit: str, attempt: int | None) -> dict[str, object]:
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


async def offer_check(tx: Tx, queue: QueueRow, commit: str, attempt: int | None) -> RunRow:
    return await offer_run(tx, queue, RunRow(kind=RunKind.CHECK, lane=Lane.CHECK, **_identity(queue, commit, attempt)))
