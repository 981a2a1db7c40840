"""What passes between the engine and the train when a queue lands.

The engine lists what should land. The train reconciles its own landings with that list, and reports each one's
status until the list shows it. A request leaves the list when the engine has heard a final stage, or when the
operator cancels or reopens the queue. So either side can be killed at any moment.
"""

from enum import StrEnum
from typing import ClassVar

from domo_contracts.calls import ENGINE, TRAIN, Call
from domo_contracts.errors import LeaseLost, WrongState
from domo_contracts.events import Event
from domo_contracts.projects import LandingMode, Project
from domo_contracts.values import Model, Nothing


class Stage(StrEnum):
    QUEUED = "queued"
    CHECKING = "checking"
    CONFIRMING = "confirming"
    """The check has passed, or there is none, and the operator has not confirmed this patch."""
    PUSHING = "pushing"
    """Reported before the push, as a request for leave. From then on the queue cannot be cancelled."""
    LANDED = "landed"
    EMPTY = "empty"
    """The base has all of the queue's changes already."""
    CONFLICT = "conflict"
    RED = "red"
    """The check failed."""
    REFUSED = "refused"
    """The work holds what must not land."""


class Obstacle(Model):
    """Why the train cannot go on. It tries again by itself, and at once when the request's `retries` rises."""

    detail: str
    vault_locked: bool = False


class LandingStatus(Model):
    stage: Stage = Stage.QUEUED
    base_commit: str | None = None
    candidate: str | None = None
    """The queue's work on top of `base_commit`: the commit that is checked and pushed."""
    patch: str | None = None
    """Identifies the candidate's changes. A clean rebase keeps it, and so keeps a confirmation."""
    unchecked: bool = False
    """The project has no check."""
    conflicts: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    """With `refused`: what the agent must mend."""
    obstacle: Obstacle | None = None


class LandingRequest(Model):
    queue: int
    attempt: int
    """Rises each time that the queue goes to the train."""
    project: Project
    title: str
    briefs: list[str]
    head: str
    mode: LandingMode
    confirmed_patch: str | None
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


class CheckRequest(Model):
    queue: int
    attempt: int
    commit: str
    """The train serves it at `candidate_ref(queue)`."""


class CheckResult(Model):
    run: int
    passed: bool | None
    """None until the run has ended. `RunEnded` says when to ask again."""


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
    check_run: int | None


LIST_LANDING_REQUESTS = Call(ENGINE, "landings.requests", Nothing, LandingRequests, {TRAIN})
REPORT_LANDING = Call(ENGINE, "landings.report", LandingReport, Nothing, {TRAIN}, (LeaseLost, WrongState))
"""`LeaseLost`: the attempt is over. `WrongState`: no leave to push, because the queue is paused."""
REQUEST_CHECK = Call(ENGINE, "landings.check", CheckRequest, CheckResult, {TRAIN}, (LeaseLost,))
"""Starts the project's check on that commit, or says how it went. A changed `setup` or `check` starts it again."""
