"""The rule by which `max` picks one of its two results."""

from collections.abc import Callable

from domo_contracts.findings import Severity
from domo_contracts.pipelines import Examination
from domo_contracts.verdicts import CheckState, Evidence


def _counting(severity: Severity) -> Callable[[Evidence], int]:
    return lambda evidence: sum(finding.severity is severity for finding in evidence.findings)


_RULE: tuple[tuple[str, Callable[[Evidence], int]], ...] = (
    ("Only its check is green.", lambda evidence: evidence.check is not CheckState.GREEN),
    ("Only it has a review.", lambda evidence: not evidence.readings),
    *((f"Its review has fewer {severity} findings.", _counting(severity)) for severity in Severity),
)
"""The first measure in which the two differ decides, and less is better."""


def select(first: Examination, second: Examination) -> tuple[Examination | None, str]:
    """The winner, or None for a tie; and why."""
    if first.evidence.tree == second.evidence.tree:
        # Nothing is gained by the milder review of the very same files.
        stricter = max(first, second, key=lambda each: (bool(each.evidence.readings), len(each.evidence.findings)))
        return stricter, "Both made the same tree. It goes on with the review that has more findings."
    for reason, measure in _RULE:
        if measure(first.evidence) != measure(second.evidence):
            return min(first, second, key=lambda each: measure(each.evidence)), reason
    return None, "The two results tie in their checks and their reviews."
