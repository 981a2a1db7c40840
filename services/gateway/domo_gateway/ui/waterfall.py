"""A pipeline's phases as bars along one axis of time, from which the waits are cut out."""

from collections.abc import Iterator
from dataclasses import dataclass

from domo_contracts.pipelines import Phase

_THINNEST = 0.8


@dataclass(frozen=True)
class Bar:
    left: float
    width: float
    """Like `left`, in hundredths of the axis."""


def bars(phases: list[Phase]) -> dict[str, Bar]:
    """By key, for the phases that have begun. A night of waiting for the operator would leave them no width."""
    starts: dict[str, float] = {}
    begun = sorted(_spans(phases))
    axis = idle = 0.0
    for at, key, seconds in begun:
        idle = max(idle, at - axis)
        starts[key] = at - idle
        axis = max(axis, starts[key] + seconds)
    scale = (100 - _THINNEST) / (axis or 1)
    return {key: Bar(round(starts[key] * scale, 2), round(seconds * scale + _THINNEST, 2)) for _, key, seconds in begun}


def _spans(phases: list[Phase]) -> Iterator[tuple[float, str, float]]:
    """A check has only its length, and follows the turns before it."""
    latest = 0.0
    for phase in phases:
        if phase.started_at or phase.seconds:
            at = phase.started_at.timestamp() if phase.started_at else latest
            latest = max(latest, at + phase.seconds)
            yield at, phase.key, phase.seconds
