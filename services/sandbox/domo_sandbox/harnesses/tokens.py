"""Token counts as the CLIs give them. A worker can forge these, so one that is no sane number counts as none."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from domo_contracts.runs import Usage

_MOST = 10**10


class Tokens(NamedTuple):
    input: int = 0
    """Cached or not."""
    cached: int = 0
    output: int = 0

    def as_usage(self) -> Usage | None:
        """None for zeros, which is what the CLIs give if the server did not count."""
        if not any(self):
            return None
        return Usage(input_tokens=self.input, cached_tokens=self.cached, output_tokens=self.output)


def total(counts: Iterable[Tokens]) -> Tokens:
    return Tokens(*(min(sum(column), _MOST) for column in zip(*counts, strict=True)))


def figures(given: Mapping[Any, Any], *names: str) -> list[int]:
    return [value if isinstance(value := given.get(name), int) and 0 <= value <= _MOST else 0 for name in names]
