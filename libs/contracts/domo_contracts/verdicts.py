"""The verdict: a pure function of the evidence. Models supply findings, and only this code approves."""

from collections.abc import Iterator
from enum import StrEnum

from pydantic import Field

from domo_contracts.findings import CrossReview, Finding, Group, Source, grouped, response_faults
from domo_contracts.values import Model


class CheckState(StrEnum):
    GREEN = "green"
    RED = "red"
    PENDING = "pending"
    NONE = "none"
    """The project has no check."""


class Reading(Model):
    """One agent's finished review or audit."""

    source: Source
    agent: str
    tree: str | None
    """The one that the sandbox found in its checkout."""
    findings: list[Finding]
    withheld: list[str] = Field(default=[])
    """The agent instruction files that an auditor was not given, because the change touched them."""


class Evidence(Model):
    """All that is known about one tree."""

    tree: str
    changed: list[str]
    """Of the files that findings name: those that the change adds, alters or removes."""
    reviewer: str | None
    """Whose conformance review is required. Null at the gate, where there is no plan."""
    auditors: list[str]
    """Whose discovery audits are required. None in `fast`."""
    check: CheckState
    readings: list[Reading]
    cross_reviews: list[CrossReview]
    errors: list[str]
    """One for each turn whose output was malformed twice."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for reading in self.readings for finding in reading.findings]


class Status(StrEnum):
    APPROVED = "approved"
    REFUSED = "refused"
    PENDING = "pending"
    """Evidence is missing, whatever the rest says."""


class Cause(StrEnum):
    OTHER_TREE = "other_tree"
    MISSING_REVIEW = "missing_review"
    MISSING_AUDIT = "missing_audit"
    MISSING_CROSS_REVIEW = "missing_cross_review"
    MISSING_CHECK = "missing_check"
    ERROR = "error"
    RED_CHECK = "red_check"
    FINDINGS = "findings"


_REFUSING = frozenset({Cause.ERROR, Cause.RED_CHECK, Cause.FINDINGS})


class Reason(Model):
    cause: Cause
    detail: str


class Verdict(Model):
    status: Status
    reasons: list[Reason]
    """Why it is not approved."""


def labels(evidence: Evidence) -> list[Group]:
    return grouped(evidence.findings, evidence.cross_reviews, evidence.changed)


def judge(evidence: Evidence | None, delivered: str | None) -> Verdict:
    """The verdict on the `delivered` tree. That is None if there is none, or if it has yet to be read."""
    found = set(_objections(evidence, delivered)) if evidence else {(Cause.MISSING_AUDIT, "Nothing is examined yet.")}
    causes, order = {cause for cause, _ in found}, list(Cause)
    return Verdict(
        status=Status.PENDING if causes - _REFUSING else Status.REFUSED if causes else Status.APPROVED,
        reasons=[
            Reason(cause=cause, detail=detail)
            for cause, detail in sorted(found, key=lambda each: (order.index(each[0]), each[1]))
        ],
    )


def _objections(evidence: Evidence, delivered: str | None) -> Iterator[tuple[Cause, str]]:
    if evidence.tree != delivered:
        since = "has changed" if delivered else "has gone back to its author"
        yield Cause.OTHER_TREE, f"The work {since} since tree {evidence.tree[:12]} was examined."
    for reading in evidence.readings:
        if reading.tree != evidence.tree:
            yield Cause.OTHER_TREE, f"The {reading.source} by {reading.agent} read another tree."
    yield from _missing(evidence)

    for error in evidence.errors:
        yield Cause.ERROR, error
    for review in evidence.cross_reviews:
        for fault in response_faults(review, evidence.findings):
            yield Cause.ERROR, f"In the cross-review by {review.agent}: {fault}"
    if evidence.check is CheckState.RED:
        yield Cause.RED_CHECK, "The project's check failed."
    for source in Source:
        if count := sum(finding.source is source for finding in evidence.findings):
            yield Cause.FINDINGS, f"The {source} has {count} finding{'s' * (count > 1)}."


def _missing(evidence: Evidence) -> Iterator[tuple[Cause, str]]:
    done = {(reading.source, reading.agent) for reading in evidence.readings}
    if evidence.reviewer is not None and (Source.REVIEW, evidence.reviewer) not in done:
        yield Cause.MISSING_REVIEW, f"There is no review by {evidence.reviewer}."
    if (evidence.auditors or evidence.reviewer is None) and len(set(evidence.auditors)) < 2:
        yield Cause.MISSING_AUDIT, "The audit needs two auditors."
    finders = {finding.agent for finding in evidence.findings if finding.source is Source.AUDIT}
    responded = {review.agent for review in evidence.cross_reviews}
    for auditor in evidence.auditors:
        if (Source.AUDIT, auditor) not in done:
            yield Cause.MISSING_AUDIT, f"There is no audit by {auditor}."
        elif finders - {auditor} and auditor not in responded:
            yield Cause.MISSING_CROSS_REVIEW, f"There is no cross-review by {auditor}."
    if evidence.check is CheckState.PENDING:
        yield Cause.MISSING_CHECK, "The project's check has not ended."
    if evidence.check is CheckState.NONE:
        yield Cause.MISSING_CHECK, "The project has no check."
