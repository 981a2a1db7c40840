"""How many turns a pipeline takes."""

from domo_agora.course.replay import TRIES
from domo_contracts import limits
from domo_contracts.pipelines import PipelineKind

_REVIEW, _AUDITS, _CROSS_REVIEWS = 1, 2, 2
_DRAFTS, _RATIFICATION = 4, 3
"""Two plans and two critiques; a merge and two votes."""


def _implementing(kind: PipelineKind) -> int:
    """Up to the first examination. In `max`, the other result and its review are extra."""
    return 2 + _REVIEW if kind is PipelineKind.MAX else 1


def _examining(kind: PipelineKind) -> int:
    return _REVIEW if kind is PipelineKind.FAST else _REVIEW + _AUDITS + _CROSS_REVIEWS


def expected_turns(kind: PipelineKind) -> int:
    """If nobody objects and nothing is found."""
    if kind is PipelineKind.FAST:
        return _implementing(kind) + _REVIEW
    return _DRAFTS + _RATIFICATION + _implementing(kind) + _REVIEW + _AUDITS


def most_turns(kind: PipelineKind, *, extra_rounds: int = 0) -> int:
    """With every round, and every turn retried. `extra_rounds`: the fixes, retries and repairs that others began."""
    planning = 0 if kind is PipelineKind.FAST else _DRAFTS + _RATIFICATION * limits.RATIFICATION_ROUNDS
    reworking = (limits.FIX_ROUNDS + extra_rounds) * (1 + _examining(kind))
    return TRIES * (planning + _implementing(kind) + _examining(kind) + reworking)
