"""How many turns a pipeline takes."""

from domo_agora.facts import Facts
from domo_contracts import limits
from domo_contracts.pipelines import PipelineKind

_PLANNING = 7
"""Two plans, two critiques, a merge and two votes."""
_RESULT = 2
"""An implementation or a fix, and its review."""
_AUDITS, _CROSS_REVIEWS, _RETRIES = 2, 2, 2


def expected_turns(kind: PipelineKind) -> int:
    """If nobody objects and nothing is found."""
    if kind is PipelineKind.FAST:
        return _RESULT
    return _PLANNING + _RESULT * (2 if kind is PipelineKind.MAX else 1) + _AUDITS


def suggested_cap(facts: Facts) -> int:
    """With a margin for one round of fixes and two retries; and with that margin again once a turn waits at the cap."""
    kind, cap = facts.kind or PipelineKind.MAX, facts.standing.steps_cap
    margin = _RESULT + _RETRIES + (0 if kind is PipelineKind.FAST else _CROSS_REVIEWS + _AUDITS)
    turns = facts.wants_triage + expected_turns(kind)
    if cap is not None and len(facts.turns) > cap:
        turns = max(turns, cap)
    return min(limits.STEPS_CAP, turns + margin)
