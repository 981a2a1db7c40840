"""Findings, and the labels that code gives them. Pure, so that a report can be verified offline."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from domo_contracts.values import Model


class Severity(StrEnum):
    """Worst first."""

    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Source(StrEnum):
    REVIEW = "review"
    """The conformance review, which compares the change with the task and the plan."""
    AUDIT = "audit"
    """The discovery audit, which never sees the plan."""


class Code(Model):
    """A finding's lines and a few around them, from the tree that was read."""

    first_line: int
    lines: list[str]


class Finding(Model):
    id: str
    """Unique in the pipeline. `2-A1` is the first auditor's first in examination 2; `B` the second, `R` the review."""
    source: Source
    agent: str
    file: str
    first_line: int
    last_line: int
    severity: Severity
    claim: str
    evidence: str
    code: Code | None = None
    """Null if the change deleted the file."""


class Stance(StrEnum):
    LINK = "link"
    CONFIRM = "confirm"
    REFUTE = "refute"


class Response(Model):
    """What an auditor says of one of the other's findings."""

    finding: str
    stance: Stance
    own: str | None = None
    """With `link`: its own finding of the same defect."""
    reason: str = ""


class CrossReview(Model):
    agent: str
    responses: list[Response]


class Label(StrEnum):
    """The first that matches wins."""

    DISPUTED = "disputed"
    CROSS_VALIDATED = "cross-validated"
    CONSENSUS = "consensus"
    SOLO = "solo"


class Group(Model):
    """One defect: a finding, and those that explicit links join to it."""

    findings: list[str]
    label: Label
    severity: Severity
    """The worst that any of them has."""
    in_scope: bool
    """The change touched the file of each."""

    @property
    def fixed_automatically(self) -> bool:
        return self.in_scope and self.label in (Label.CROSS_VALIDATED, Label.CONSENSUS)


def response_faults(review: CrossReview, findings: Iterable[Finding]) -> list[str]:
    """Why a cross-review cannot count. It may speak only of the audit's findings, and of each only once."""
    audited = [finding for finding in findings if finding.source is Source.AUDIT]
    own = {finding.id for finding in audited if finding.agent == review.agent}
    others = {finding.id for finding in audited} - own
    answered = [response.finding for response in review.responses]
    faults = set()
    for response in review.responses:
        if response.finding not in others:
            faults.add(f"{response.finding} is not a finding of the other auditor.")
        if answered.count(response.finding) > 1:
            faults.add(f"{response.finding} has more than one response.")
        if response.stance is not Stance.LINK:
            if response.own is not None:
                faults.add(f"The response to {response.finding} is no link, so it must not name a finding in `own`.")
        elif response.own not in own:
            faults.add(f"{response.finding} is linked to {response.own or 'nothing'}, which is no own finding.")
    return sorted(faults)


def grouped(findings: Sequence[Finding], reviews: Iterable[CrossReview], changed: Iterable[str]) -> list[Group]:
    """Each finding is in exactly one group. Worst first. A cross-review with a fault counts for nothing."""
    responses = [each for review in reviews if not response_faults(review, findings) for each in review.responses]
    joined = {finding.id: frozenset({finding.id}) for finding in findings}
    for response in responses:
        if response.own is not None:
            both = joined[response.finding] | joined[response.own]
            joined.update(dict.fromkeys(both, both))

    touched, order = set(changed), list(Severity)
    groups = []
    for ids in set(joined.values()):
        members = [finding for finding in findings if finding.id in ids]
        groups.append(
            Group(
                findings=sorted(ids, key=_numerically),
                label=_label({response.stance for response in responses if response.finding in ids}),
                severity=min((member.severity for member in members), key=order.index),
                in_scope=all(member.file in touched for member in members),
            )
        )
    return sorted(groups, key=lambda group: (order.index(group.severity), _numerically(group.findings[0])))


def _numerically(finding: str) -> tuple[str, int, str]:
    return finding.rstrip("0123456789"), len(finding), finding


def _label(stances: set[Stance]) -> Label:
    if Stance.REFUTE in stances:
        return Label.DISPUTED
    if Stance.LINK in stances:
        return Label.CROSS_VALIDATED
    return Label.CONSENSUS if Stance.CONFIRM in stances else Label.SOLO
