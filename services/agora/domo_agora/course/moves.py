"""What a replay can ask to have done. Each move can be made any number of times."""

from collections.abc import Callable
from dataclasses import dataclass, field

from domo_agora.answers import Answer
from domo_contracts.turns import Turn, TurnRequest, Work


@dataclass(frozen=True)
class TakeTurn:
    request: TurnRequest
    read: Callable[[Turn], Answer] = field(compare=False)
    work: Work | None
    """What its findings are about."""


@dataclass(frozen=True)
class RunCheck:
    commit: str


@dataclass(frozen=True)
class ReadWork:
    commit: str


@dataclass(frozen=True)
class Land:
    work: Work
    confirmed: bool


@dataclass(frozen=True)
class SendBack:
    commit: str
    prompt: str


@dataclass(frozen=True)
class Reject:
    pass


Move = TakeTurn | RunCheck | ReadWork | Land | SendBack | Reject
