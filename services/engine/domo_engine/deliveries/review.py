"""The review: a pure function of stored facts. It executes nothing, and no model has a say in it.

Each reason is read by the agent, so it says what is wrong and how to mend it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from domo_contracts.assignments import Delivery
from domo_contracts.orders import WorkspaceState
from domo_engine.documents.store import PROGRESS, DocumentGaps

_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Evidence:
    workspace: WorkspaceState | None
    """None if the train got no commit."""
    refused: str | None
    """Why it got none."""
    missing_artifacts: Sequence[str]
    gaps: DocumentGaps
    is_last: bool
    """No other step is left to do."""
    is_booking: bool = False
    """A free agent need not have pushed anything."""


def review(delivery: Delivery, evidence: Evidence) -> list[str]:
    """The reasons to refuse the delivery. It passes if there are none."""
    reasons = commit_reasons(delivery, evidence)
    if evidence.is_last and not delivery.next_steps:
        reasons += document_reasons(evidence.gaps)
    return reasons


def commit_reasons(delivery: Delivery, evidence: Evidence) -> list[str]:
    workspace = evidence.workspace
    if workspace is None and evidence.is_booking and not evidence.refused:
        declared = delivery.commit or delivery.artifacts
        return ["You declared a commit or artifacts, but pushed nothing to the queue's branch."] if declared else []
    if workspace is None:
        why = evidence.refused or "the workspace is gone. Do again whatever the new one lacks, and commit it."
        return [f"Your commits could not be taken: {why}"]
    head, reasons = workspace.head[:12], []
    if workspace.unfinished:
        reasons.append(f"A git {workspace.unfinished} is still in progress. Finish it or abort it.")
    if workspace.uncommitted:
        reasons.append(
            f"Tracked files have changes that are not committed: {_names(workspace.uncommitted)}. "
            "Commit them or restore them."
        )
    if delivery.commit and not workspace.head.startswith(delivery.commit):
        reasons.append(f"You delivered commit {delivery.commit[:12]}, but HEAD was {head} when your run ended.")
    if evidence.missing_artifacts:
        reasons.append(
            f"You declared artifacts that are not in commit {head}: {_names(evidence.missing_artifacts)}. "
            "Commit them, or declare only paths that exist, relative to the repository's root."
        )
    return reasons


def document_reasons(gaps: DocumentGaps) -> list[str]:
    reasons = [f"The document `{name}` has no text. Write it." for name in gaps.empty]
    if gaps.progress_unwritten:
        reasons.append(
            f"This queue has not updated the document `{PROGRESS}`. Read it, add what this queue did, and write it."
        )
    return reasons


def _names(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMES_SHOWN} more" if len(paths) > _NAMES_SHOWN else ""
    return ", ".join(f"`{path}`" for path in paths[:_NAMES_SHOWN]) + more
