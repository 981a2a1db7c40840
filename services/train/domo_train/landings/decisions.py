"""Decides a landing's next move, from its record, the engine's request and what has just been seen. No I/O."""

from dataclasses import dataclass
from enum import Enum, auto

from domo_contracts.landings import CheckResult, LandingRequest, Stage
from domo_contracts.projects import LandingMode
from domo_train.landings.records import Landing

FINAL = frozenset({Stage.LANDED, Stage.EMPTY, Stage.CONFLICT, Stage.RED, Stage.REFUSED})


class Move(Enum):
    WAIT = auto()
    STAND_ASIDE = auto()
    FETCH = auto()
    BUILD = auto()
    ASK_FOR_CHECK = auto()
    AWAIT_CHECK = auto()
    TURN_RED = auto()
    ASK_OPERATOR = auto()
    REHEARSE = auto()
    PUBLISH = auto()
    RECORD_LANDED = auto()


@dataclass(frozen=True)
class Seen:
    """What has been learnt since the landing was last woken. None of it is trusted for longer."""

    turn: bool
    """No other landing of the project is checking."""
    recipe: str
    base_commit: str | None = None
    candidate_on_base: bool = False
    check: CheckResult | None = None
    rehearsed: bool = False


def is_confirmed(landing: Landing, request: LandingRequest) -> bool:
    return landing.patch is not None and request.confirmed_patch == landing.patch


def needs_confirming(landing: Landing, request: LandingRequest) -> bool:
    wanted = request.mode is LandingMode.CONFIRM or request.project.check is None
    return wanted and not is_confirmed(landing, request)


def holds_the_track(landing: Landing, request: LandingRequest) -> bool:
    """Then the project's other landings wait: if one of them landed, this one's check would be wasted."""
    return landing.stage is Stage.CHECKING and not request.paused


def next_move(landing: Landing, request: LandingRequest, seen: Seen) -> Move:
    stage = landing.stage
    if stage in FINAL:
        return Move.WAIT

    # What became of a push is found out before anything else, even while the queue is paused.
    if stage is Stage.PUSHING and seen.base_commit is None:
        return Move.FETCH
    if landing.push_begun and seen.candidate_on_base:
        return Move.RECORD_LANDED

    if stage is Stage.CONFIRMING:
        return Move.WAIT if needs_confirming(landing, request) else Move.STAND_ASIDE
    if request.paused or not (seen.turn or stage is Stage.PUSHING):
        return Move.WAIT if stage is Stage.QUEUED else Move.STAND_ASIDE

    # A check that has begun is seen through, on whatever base. So waiting for it costs the remote nothing.
    if stage is Stage.CHECKING and (move := _towards_approval(landing, request, seen)):
        return move
    if seen.base_commit is None:
        return Move.FETCH
    if (seen.base_commit, seen.recipe) != (landing.base_commit, landing.recipe):
        return Move.BUILD
    return _towards_approval(landing, request, seen) or (Move.PUBLISH if seen.rehearsed else Move.REHEARSE)


def _towards_approval(landing: Landing, request: LandingRequest, seen: Seen) -> Move | None:
    """None once the candidate has passed the check, and the operator if need be."""
    if request.project.check is not None:
        if seen.check is None:
            return Move.ASK_FOR_CHECK
        if seen.check.passed is None:
            return Move.WAIT if landing.stage is Stage.CHECKING else Move.AWAIT_CHECK
        if not seen.check.passed:
            return Move.TURN_RED
    return Move.ASK_OPERATOR if needs_confirming(landing, request) else None
