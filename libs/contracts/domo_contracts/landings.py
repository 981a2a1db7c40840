"""What passes between the engine and the train when a queue lands.

The engine lists what should land. The train reconciles its own landings with that list, and reports each one's
status until the list shows it. A request leaves the list when the engine has heard a final stage, or when the
operator cancels or reopens the queue. So either side can be killed at any moment.
"""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from domo_contracts.calls import ENGINE, TRAIN, Call
from domo_contracts.errors import LeaseLost, WrongState
from domo_contracts.events import Event
from domo_contracts.projects import LandingMode, Project
from domo_contracts.values import Model, Nothing

QUEUE_TRAILER = "Domo-Queue"
"""Every commit that the train lands ends with `Domo-Queue: <id>`."""


class Stage(StrEnum):
    QUEUED = "queued"
    CHECKING = "checking"
    """The project's check runs, or the forge's required ones."""
    OVERDUE = "overdue"
    """A required check has given no verdict by its deadline. It waits for one, or for a waiver."""
    CONFIRMING = "confirming"
    """The operator has to confirm this patch: to land it, or because it touches a protected path."""
    REVIEWING = "reviewing"
    """The forge requires a person's approval of the pull request."""
    PUSHING = "pushing"
    """Reported before the base is moved, as a request for leave. From then on the queue cannot be cancelled."""
    LANDED = "landed"
    EMPTY = "empty"
    """The base has all of the queue's changes already."""
    CONFLICT = "conflict"
    RED = "red"
    """A check failed."""
    REFUSED = "refused"
    """The work holds what must not land."""
    ALTERED = "altered"
    """The rebase changed a patch that was audited, so the audit does not hold for it."""


class Obstacle(Model):
    """Why the train cannot go on. It tries again by itself, and at once when the request's `retries` rises."""

    detail: str
    vault_locked: bool = False


class PullLink(Model):
    number: int
    url: str


class RequiredState(StrEnum):
    MISSING = "missing"
    """It has not reported on this commit."""
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    WAIVED = "waived"


class RequiredCheck(Model):
    name: str
    state: RequiredState
    url: str | None = None


class LandingStatus(Model):
    stage: Stage = Stage.QUEUED
    base_commit: str | None = None
    """The base's tip, or in a batch the candidate of the queue before."""
    candidate: str | None = None
    """The queue's work on top of `base_commit`: the commit that is checked and pushed."""
    patch: str | None = None
    """Identifies the candidate's changes. A clean rebase keeps it, and so keeps a confirmation."""
    unchecked: bool = False
    """The project has no check, and no CI."""
    batch: tuple[int, ...] = ()
    """The queues that are checked and pushed together, this one included, in order. The last has the check's run."""
    suspect: bool = False
    """It was in a batch that failed, which is being halved."""
    retried: bool = False
    """A check failed once, and got its one retry."""
    pull: PullLink | None = None
    checks: tuple[RequiredCheck, ...] = ()
    """The forge's required checks on the candidate."""
    deadline: datetime | None = None
    """When those become overdue."""
    limited_until: datetime | None = None
    """The forge's rate limit has been reached, and ends then."""
    protected: tuple[str, ...] = ()
    """The protected paths that the patch touches."""
    landed_commit: str | None = None
    """What the base was moved to for this queue: the candidate, or the commit that the forge made of it."""
    by_hand: bool = False
    """Somebody else merged the pull request."""
    conflicts: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    """With `refused`: what the agent must mend. With `landed`: how what landed differs from what was checked."""
    obstacle: Obstacle | None = None

    @property
    def unanswered(self) -> tuple[str, ...]:
        """The required checks that have given no verdict."""
        silent = (RequiredState.MISSING, RequiredState.PENDING)
        return tuple(check.name for check in self.checks if check.state in silent)

    @property
    def waits_for(self) -> str | None:
        """Why it has not landed yet, in a few words."""
        if self.obstacle:
            return self.obstacle.detail.partition("\n")[0]
        if self.limited_until:
            return "the end of the forge's rate limit"
        match self.stage:
            case Stage.QUEUED:
                return "its turn, after a batch that failed" if self.suspect else "its turn"
            case Stage.CHECKING if self.unanswered:
                return ", ".join(self.unanswered)
            case Stage.CHECKING:
                return f"the check of a batch of {len(self.batch)}" if self.batch else "the check"
            case Stage.OVERDUE:
                return f"a verdict or a waiver: {', '.join(self.unanswered)}"
            case Stage.CONFIRMING:
                return "your confirmation of protected paths" if self.protected else "your confirmation"
            case Stage.REVIEWING:
                return "a review on the forge"
            case Stage.PUSHING:
                return "the forge's merge" if self.pull else "the push"
        return None


class Waived(Model):
    """The operator's word that the work may land without these checks, if they stay silent until their deadline."""

    patch: str
    checks: tuple[str, ...]


class LandingRequest(Model):
    queue: int
    attempt: int
    """Rises each time that the queue goes to the train."""
    project: Project
    title: str
    briefs: list[str]
    issue: int | None = None
    """The forge's issue that the pull request closes."""
    head: str
    head_audited: bool = False
    """The head's own patch has passed an audit. The candidate must have the same, or the landing ends `altered`."""
    head_confirmed: bool = False
    """The operator has confirmed the head's own patch. That does not extend to protected paths."""
    mode: LandingMode
    confirmed_patch: str | None
    waived: Waived | None = None
    paused: bool
    """The operator paused the queue or threw the stop switch. Begin nothing, and hold up no other landing."""
    retries: int
    status: LandingStatus
    """As the engine last heard it."""


class LandingRequests(Model):
    items: list[LandingRequest]
    """In the operator's order."""


class LandingReport(Model):
    queue: int
    attempt: int
    status: LandingStatus
    log: str = ""
    """With `red`, if a forge's check failed: the end of its output."""


class CheckRequest(Model):
    queue: int
    attempt: int
    commit: str
    """The train serves it at `candidate_ref(queue)`."""


class CheckResult(Model):
    run: int
    passed: bool | None
    """None until the run has ended. `RunEnded` says when to ask again."""


class QueueIds(Model):
    items: list[int]


class ClosedQueue(Model):
    queue: int
    project: Project | None
    """None if it has been removed."""


class ClosedQueues(Model):
    items: list[ClosedQueue]


class LandingResumed(Event):
    """The operator resumed a queue that is landing, which has the train look at once, whether or not it was held."""

    source: ClassVar = ENGINE
    type: ClassVar = "landing.resumed"
    queue: int


class LandingMoved(Event):
    source: ClassVar = TRAIN
    type: ClassVar = "landing.moved"
    queue: int
    attempt: int
    status: LandingStatus
    tree: str | None
    """The candidate's tree."""
    confirmed_tree: str | None
    """The tree that the operator confirmed. After a clean rebase it differs from `tree`."""
    audited_tree: str | None = None
    """The tree that was audited, which a clean rebase makes differ in the same way."""
    check_run: int | None


LIST_LANDING_REQUESTS = Call(ENGINE, "landings.requests", Nothing, LandingRequests, {TRAIN})
REPORT_LANDING = Call(ENGINE, "landings.report", LandingReport, Nothing, {TRAIN}, (LeaseLost, WrongState))
"""`LeaseLost`: the attempt is over. `WrongState`: no leave to push, because the queue is paused."""
LIST_CLOSED = Call(ENGINE, "landings.closed", QueueIds, ClosedQueues, {TRAIN})
"""Those of these queues that are closed, and so need their branches on a forge no longer."""
REQUEST_CHECK = Call(ENGINE, "landings.check", CheckRequest, CheckResult, {TRAIN}, (LeaseLost,))
"""Starts the project's check on that commit, or says how it went. A changed `setup` or `check` starts it again."""
