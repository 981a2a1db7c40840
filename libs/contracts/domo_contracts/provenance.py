"""The record of a landed commit, and the undoing of a landing.

Only the train's own record ties a commit to a queue. A trailer does not, since anyone can write one.
"""

import re
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from domo_contracts import limits
from domo_contracts.calls import ENGINE, GATEWAY, TRAIN, Call, Command
from domo_contracts.errors import NotFound, WrongState
from domo_contracts.findings import Label, Severity
from domo_contracts.landings import LandingStatus, RequiredState
from domo_contracts.pipelines import Action, Pipeline
from domo_contracts.projects import Project
from domo_contracts.queues import Queue
from domo_contracts.runs import Run
from domo_contracts.values import ById, Input, Model, Nothing, Trimmed, gist
from domo_contracts.verdicts import Status

CommitPrefix = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{4,40}$"), Trimmed, AfterValidator(str.lower)]

_PASTED = re.compile(r"(?:commit\s+|\^|https?://[^?#\s]+/commits?/)?([0-9a-f]{4,40})(?:\.patch|\.diff|/)?(?:[?#]\S*)?")


def pasted_commit(text: str) -> str | None:
    """The id in what was copied from a log, a blame, a chat or a forge's address."""
    found = _PASTED.fullmatch(text.lower().strip().strip("\ufeff`'\"<>(),. "))
    return found[1] if found else None


class CommitLine(Model):
    id: str
    subject: str


class Landed(Model):
    """A landing as the train recorded it."""

    queue: int
    status: LandingStatus
    commits: list[CommitLine]
    """The queue's, as they were checked. Oldest first, and at most the last 200."""
    tree: str | None
    """The tree that was checked."""
    confirmed_tree: str | None
    """The tree that was confirmed. It differs from `tree` if a rebase carried the confirmation over."""
    audited_tree: str | None
    """The same for an audit."""
    check_run: int | None

    @property
    def caveat(self) -> str | None:
        """Why the checks that are listed do not vouch for what landed."""
        status = self.status
        if status.reasons:
            return "What landed is not the tree that was checked."
        failed = any(check.state is RequiredState.FAILED for check in status.checks)
        none_read = not (status.checks or self.check_run or status.unchecked)
        if status.by_hand and (status.unanswered or failed or none_read):
            return "It was merged before the train saw its checks pass."
        return None


class Found(Model):
    commit: CommitLine
    landing: Landed


class Act(Model):
    by: str | None
    """The operator's session or token."""
    at: datetime


class Accepted(Act):
    steps_cap: int


class Confirmed(Act):
    candidate: str


class WaiverGiven(Act):
    candidate: str
    checks: list[str]
    reason: str


class Decided(Act):
    """In a pipeline, or at the audit's gate."""

    action: Action
    tree: str | None
    reason: str | None
    void: bool
    """It let work land that then came back."""


class Approvals(Model):
    acceptances: list[Accepted]
    """The first started the work. Later ones raised its cap or its budget."""
    confirmations: list[Confirmed]
    """Those that held for what landed. More work voids one, and so does a rebase that changes the patch."""
    waivers: list[WaiverGiven]
    """Likewise."""
    decisions: list[Decided]


class Defect(Model):
    label: Label
    severity: Severity
    file: str
    line: int
    claim: str


class Audit(Model):
    """Agora's last examination of the work. `GET /pipelines/{id}` has the whole record."""

    status: Status
    reasons: list[str]
    """Why it is not approved."""
    tree: str
    reviewer: str | None
    auditors: list[str]
    defects: list[Defect]
    """Those that were still open."""

    @staticmethod
    def of(pipeline: Pipeline) -> "Audit | None":
        if (examination := pipeline.examination) is None:
            return None
        evidence = examination.evidence
        findings = {finding.id: finding for finding in evidence.findings}
        firsts = ((group, findings[group.findings[0]]) for group in examination.groups)
        return Audit(
            status=pipeline.verdict.status,
            reasons=[reason.detail for reason in pipeline.verdict.reasons],
            tree=evidence.tree,
            reviewer=evidence.reviewer,
            auditors=evidence.auditors,
            defects=[
                Defect(
                    label=group.label, severity=group.severity, file=it.file, line=it.first_line, claim=gist(it.claim)
                )
                for group, it in firsts
            ],
        )


class Provenance(Approvals):
    commit: CommitLine
    """The one that was asked about."""
    landing: Landed
    queue: Queue
    """With its steps, their briefs and their reviews."""
    runs: list[Run]
    check: Run | None
    """The run of the project's check that let it land. In a batch it is the last queue's."""
    audit: Audit | None


class CommitSearch(Model):
    prefix: CommitPrefix


class Revert(Input):
    reason: Annotated[str, StringConstraints(min_length=1, max_length=limits.NOTE_CHARS), Trimmed] | None = None
    """It goes into the commit's message."""


class UndoRequest(Model):
    project: Project
    landed: int
    """The queue to undo."""
    queue: int
    """The one that is to undo it."""
    message: str


class Undone(Model):
    commit: str


FIND_COMMIT = Call(TRAIN, "provenance.find", CommitSearch, Found, {GATEWAY}, (NotFound,), timeout=30)
"""In every project. `InvalidInput` if the prefix fits several landed commits."""
GET_APPROVALS = Call(ENGINE, "provenance.approvals", ById[Nothing], Approvals, {GATEWAY}, (NotFound,))
REVERT_QUEUE = Command(ENGINE, "queues.revert", ById[Revert], Queue, {GATEWAY}, (NotFound, WrongState), timeout=50)
WRITE_UNDOING = Call(TRAIN, "provenance.undo", UndoRequest, Undone, {ENGINE}, (WrongState,), timeout=40)
"""Writes the commit that undoes a landing, on top of that landing, as the other queue's work."""
