"""The moves that a landing can make, and the facts from which the next one is decided. No I/O."""

from dataclasses import dataclass
from enum import Enum, auto

from domo_contracts.landings import CheckResult, LandingRequest, Stage
from domo_contracts.projects import LandingMode
from domo_train.forges.interface import Check, PullRequest, Reviews, Rules
from domo_train.landings.records import Landing

FINAL = frozenset({Stage.LANDED, Stage.EMPTY, Stage.CONFLICT, Stage.RED, Stage.REFUSED, Stage.ALTERED})
ASIDE = frozenset({Stage.OVERDUE, Stage.CONFIRMING, Stage.REVIEWING})
"""It waits for a person, and holds up no other landing."""


class Move(Enum):
    WAIT = auto()
    STAND_ASIDE = auto()
    FETCH = auto()
    BUILD = auto()
    SCREEN = auto()
    GATHER = auto()
    ASK_FOR_CHECK = auto()
    AWAIT_CHECK = auto()
    SPLIT = auto()
    RETRY = auto()
    TURN_RED = auto()
    ASK_OPERATOR = auto()
    REHEARSE = auto()
    PUBLISH = auto()
    RECORD_LANDED = auto()

    READ_PULL = auto()
    OFFER = auto()
    DESCRIBE = auto()
    READ_CHECKS = auto()
    AWAIT_WAIVER = auto()
    READ_REVIEWS = auto()
    AWAIT_REVIEW = auto()
    AWAIT_FORGE = auto()
    MERGE = auto()
    RECORD_MERGE = auto()
    DROP_PULL = auto()


@dataclass(frozen=True)
class Halt:
    """Nothing can be done until somebody acts. The detail says who, and how."""

    detail: str
    passable: bool = False
    """By resuming the queue."""


@dataclass(frozen=True)
class Branch:
    """The queue's branch on the forge."""

    commit: str | None
    pull: PullRequest | None


@dataclass(frozen=True)
class Seen:
    """What has been learnt since the landing was last woken. None of it is trusted for longer."""

    turn: bool
    """No other landing of the project is checking."""
    recipe: str
    base_commit: str | None = None
    landed_as: str | None = None
    """The commit on the base that is the candidate, or that the forge made of it."""
    company: bool = False
    """Other landings could share its check, and have not been tried."""
    screened: bool = False
    """The candidate holds none of the secrets that the vault has now."""
    check: CheckResult | None = None
    rehearsed: bool = False

    patient: bool = True
    """The forge has not been undecided, or out of reach, for long."""
    branch: Branch | None = None
    rules: Rules | None = None
    """Read together with the checks."""
    failures: tuple[Check, ...] = ()
    overdue: bool = False
    reviews: Reviews | None = None


def is_confirmed(landing: Landing, request: LandingRequest) -> bool:
    """At the train, where the operator is told of protected paths."""
    return landing.patch is not None and request.confirmed_patch == landing.patch


def came_confirmed(landing: Landing, request: LandingRequest) -> bool:
    return request.head_confirmed and landing.head_tree is not None


def is_guarded(landing: Landing, request: LandingRequest) -> bool:
    """It must not be pushed anywhere yet."""
    return bool(landing.protected) and not is_confirmed(landing, request)


def needs_confirming(landing: Landing, request: LandingRequest) -> bool:
    unchecked = request.project.check is None and not landing.checks
    wanted = request.mode is LandingMode.CONFIRM or request.head_confirmed or unchecked
    given = is_confirmed(landing, request) or came_confirmed(landing, request)
    return (wanted and not given) or is_guarded(landing, request)


def is_resumed(landing: Landing, request: LandingRequest) -> bool:
    """Since it came to a halt that the operator may pass."""
    return landing.halted_at is not None and request.retries > landing.halted_at


def holds_the_track(landing: Landing, request: LandingRequest) -> bool:
    """Then the project's other landings wait: if one of them landed, this one's check would be wasted."""
    # A rate limit would stop the next one just the same, and must not change their order.
    limited = landing.limited_until is not None and landing.stage not in ASIDE | FINAL
    merging = landing.stage is Stage.PUSHING and landing.obstacle is None
    return (landing.stage is Stage.CHECKING or merging or limited) and not request.paused


def after_failure(landing: Landing, request: LandingRequest) -> Move:
    if landing.batch:
        return Move.SPLIT
    return Move.RETRY if request.project.retry_flaky and not landing.retried else Move.TURN_RED


def while_checking(landing: Landing) -> Move:
    return Move.WAIT if landing.stage is Stage.CHECKING else Move.AWAIT_CHECK
