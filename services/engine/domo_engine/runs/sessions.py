"""The agent's session, which lives on disk in its workspace."""

from domo_contracts.runs import SessionReplaced
from domo_engine.models import WorkspaceRow
from domo_runtime.database import Tx


def forget_session(tx: Tx, workspace: WorkspaceRow, why: str) -> None:
    """The next run starts a new session in the same workspace, and is told the briefs."""
    if workspace.session:
        tx.emit(SessionReplaced(queue=workspace.queue_id, session_id=workspace.session.id, why=why))
    workspace.session, workspace.seen_documents = None, {}


def leave_workspace(tx: Tx, workspace: WorkspaceRow, why: str) -> None:
    """The next run makes it anew, on any sandbox, from the last commit that the train holds."""
    forget_session(tx, workspace, why)
    workspace.sandbox, workspace.generation = None, workspace.generation + 1
