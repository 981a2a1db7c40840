"""What a row of the benchmark returns, and how it is judged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal


class NotDone(Exception):
    """The work that was timed did not happen, so its time means nothing."""


def expect(holds: object, claim: str) -> None:
    if not holds:
        raise NotDone(claim)


def moment(stamp: str) -> float:
    """A time from the API or the log, on the scale of `time.time()`."""
    return datetime.fromisoformat(stamp).timestamp()


def percentile(samples: Sequence[float], rank: int) -> float:
    """By nearest rank, so it is always a time that was observed."""
    return sorted(samples)[math.ceil(len(samples) * rank / 100) - 1]


@dataclass(frozen=True)
class Target:
    relation: Literal["at most", "at least", "under"]
    ratio: float
    ceiling: float | None = None
    """The figure itself must be under this too."""


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float
    unit: str
    against: str | None = None
    """What the baseline is. A figure without one is only reported."""
    baseline: float | None = None
    target: Target | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """For the JSON file: sizes, samples and parts."""

    @property
    def ratio(self) -> float | None:
        return self.value / self.baseline if self.baseline else None

    @property
    def met(self) -> bool | None:
        if self.target is None or self.ratio is None:
            return None
        ratio, wanted, ceiling = self.ratio, self.target.ratio, self.target.ceiling
        holds = {"at most": ratio <= wanted, "at least": ratio >= wanted, "under": ratio < wanted}
        return holds[self.target.relation] and (ceiling is None or self.value < ceiling)
