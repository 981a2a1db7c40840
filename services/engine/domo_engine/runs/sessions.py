"""The agent's session, which lives on disk in the queue's workspace."""

from domo_contracts.runs import SessionReplaced
from domo_engine.models import QueueRow
from domo_runtime.database import Tx


def forget_session(tx: Tx, queue: QueueRow, why: str) -> None:
    """The next run starts a new session in the same workspace, and is told the briefs."""
    if queue.session:
        tx.emit(SessionReplaced(queue=queue.id, session_id=queue.session.id, why=why))
    queue.session, queue.seen_documents = None, {}


def leave_workspace(tx: Tx, queue: QueueRow, why: str) -> None:
    """The next run makes a new workspace, on any sandbox, from the last commit that the train holds."""
    forget_session(tx, queue, why)
    queue.sandbox, queue.generation = None, queue.generation + 1
