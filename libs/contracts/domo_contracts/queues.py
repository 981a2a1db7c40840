"""Queues and their steps: the unit of work, and the operator's verbs on it."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from domo_contracts import limits
from domo_contracts.budgets import Budget, Spent
from domo_contracts.calls import ENGINE, GATEWAY, Call, Command
from domo_contracts.errors import HeadMoved, NotFound, PushBegun, WrongState
from domo_contracts.landings import LandingStatus
from domo_contracts.projects import LandingMode
from domo_contracts.refused_hosts import RefusedHost
from domo_contracts.runs import Usage
from domo_contracts.values import (
    AsSaved,
    ById,
    ByName,
    Commit,
    GitPath,
    Id,
    Input,
    Model,
    Name,
    Nothing,
    Page,
    Paging,
    Search,
    Text,
    Title,
)


class QueueKind(StrEnum):
    WORK = "work"
    CONVERSATION = "conversation"
    CRON = "cron"
    PIPELINE = "pipeline"
    TRIAL = "trial"
    """The project's `setup` and `check`, tried on the base. It has no steps."""


ERRANDS = (QueueKind.CRON, QueueKind.TRIAL)
"""The kinds that cannot be edited, and are listed only when asked for."""


class QueueOrigin(StrEnum):
    OPERATOR = "operator"
    AGENT = "agent"
    CONTEST = "contest"
    CRON = "cron"
    REVERT = "revert"
    ISSUE = "issue"
    AUDIT = "audit"
    """A finding in a file that the audited change did not touch."""


class QueueState(StrEnum):
    PROPOSED = "proposed"
    OPEN = "open"
    LANDING = "landing"
    PAUSED = "paused"
    CLOSED = "closed"


class HoldKind(StrEnum):
    """In the order in which they are shown."""

    STEP_CAP = "step_cap"
    BUDGET = "budget"
    QUESTION = "question"
    DECISION = "decision"
    """Agora needs the operator's word."""
    CONFIRM = "confirm"
    WAIVER = "waiver"
    """A required check on the forge has not reported in time."""
    REVIEW = "review"
    """The forge wants a person's approval."""
    OPERATOR = "operator"
    FAILED = "failed"
    IDLE = "idle"
    """A conversation that has answered every message."""
    QUOTA = "quota"
    SIGN_IN = "sign_in"
    VAULT_LOCKED = "vault_locked"


class Outcome(StrEnum):
    LANDED = "landed"
    DONE = "done"
    """There was nothing to land."""
    FAILED = "failed"
    """Only of a cron job's firing."""
    REJECTED = "rejected"
    CANCELLED = "cancelled"


class StepState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    DONE = "done"
    REFUSED = "refused"
    BLOCKED = "blocked"
    FAILED = "failed"
    CANCELLED = "cancelled"


class StepOrigin(StrEnum):
    PLANNED = "planned"
    PROPOSED = "proposed"
    """A delivery named it as a next step."""
    REFUSAL = "refusal"
    REPAIR = "repair"
    ANSWER = "answer"
    MESSAGE = "message"
    COMMENTS = "comments"
    TURN = "turn"
    """Agora asked for it."""
    FINDINGS = "findings"
    """The audit sent the queue back."""


Steps = Annotated[list[Text], Field(min_length=1, max_length=limits.STEPS_PER_REQUEST)]


class NewQueue(Input):
    project: Name
    title: Title
    steps: list[Text] = Field(default=[], max_length=limits.STEPS_PER_REQUEST)
    """At least one for work. For a conversation: its first messages, if any. For a pipeline: its task."""
    kind: Literal[QueueKind.WORK, QueueKind.CONVERSATION, QueueKind.PIPELINE] = QueueKind.WORK
    role: Name | None = None
    """Default: `worker-external` for work, `worker-internal` for a conversation, and `free` for a remote agent."""
    agent: Name | None = None
    """Default: the only agent that there is."""
    after: Id | None = None
    """A queue that must land first."""

    @model_validator(mode="after")
    def _work_has_steps(self) -> Self:
        if self.kind == QueueKind.WORK and not self.steps:
            raise ValueError("steps: Work needs at least 1 step")
        if self.kind == QueueKind.PIPELINE and not self.steps:
            raise ValueError("steps: A pipeline needs its task, as a step")
        return self


class Contest(Input):
    queue: Id
    """A closed queue."""
    reason: Text


class QueueChange(Input):
    """Only the fields that are sent change."""

    title: Title | None = None
    steps: Annotated[list[Text], Field(max_length=limits.STEPS_PER_REQUEST)] | None = None
    """Replaces the steps that have not been taken, or the task of a pipeline that is only proposed."""
    agent: Name | None = None
    role: Name | None = None
    """Another agent or role starts a new session, which is told the briefs."""
    budget: Budget | None = None
    position: Annotated[int, Field(ge=1, le=2**31 - 1)] | None = None
    """Its place among the queues that are not closed. 1 goes first."""
    after: Id | None = None
    """Null ends the wait."""


class Acceptance(Input):
    steps_cap: int = Field(ge=1, le=limits.STEPS_CAP, strict=True)
    """The total allowed, also when raising it."""
    landing: LandingMode | None = None
    """Default: the project's."""
    agent: Name | None = None
    """For a proposal that has none."""
    budget: Budget | None = None
    """Replaces the queue's budget. Like the cap, it is the total allowed."""


class Confirmation(Input):
    commit: Commit | None = None
    """The commit that was read: the queue's `head`, or its landing's `candidate`."""


class NewMessage(Input):
    text: Text
    interrupt: bool = False
    """Stop the current run, and resume its session with this message."""


class Comment(Input):
    path: GitPath
    line: int = Field(ge=1)
    side: Literal["old", "new"] = "new"
    """`old` for a removed line, which has the number that it had before."""
    code: Annotated[str, StringConstraints(max_length=limits.NOTE_CHARS), AsSaved] | None = None
    """The line's text, to quote to the agent."""
    text: Text


class Comments(Input):
    commit: Commit
    """The diff's."""
    comments: list[Comment] = Field(min_length=1, max_length=limits.STEPS_PER_REQUEST)


class QueueQuery(Paging):
    q: Search | None = None
    """Words to find in the title, the steps or the briefs; or a queue's number."""
    project: Name | None = None
    state: QueueState | None = None
    kind: QueueKind | None = None
    """Default: every kind but `cron`."""


class QueueIds(Paging):
    ids: list[Id]


class Hold(Model):
    kind: HoldKind
    detail: str


class Review(Model):
    passed: bool
    reasons: list[str]


class Note(Model):
    text: str
    at: datetime


class Step(Model):
    id: int
    prompt: str
    origin: StepOrigin
    title: str | None = None
    """With `agent` and `workspace`, only of one of Agora's turns."""
    agent: str | None = None
    workspace: str | None = None
    state: StepState
    taken: bool
    """It counts against the cap, and can no longer be edited."""
    brief: str | None
    report: str | None
    artifacts: list[str]
    commit: str | None
    review: Review | None
    notes: list[Note]


class Message(Model):
    id: int
    text: str
    at: datetime
    step: int | None
    """The step in which it reached the agent. Null until then."""


class Child(Model):
    """A queue that another's agent proposed, or that contests it."""

    id: int
    title: str
    origin: QueueOrigin
    state: QueueState
    outcome: Outcome | None
    step: int | None
    """The parent's step in which it was proposed."""
    suggested_cap: int


class Queue(Model):
    id: int
    project: str
    title: str
    kind: QueueKind
    task: str | None = None
    """A pipeline's."""
    with_agora: bool = False
    """Agora has the next word: it is a pipeline under way, or work that waits for its audit."""
    role: str
    agent: str | None
    state: QueueState
    reason: HoldKind | None
    """The first hold."""
    holds: list[Hold]
    outcome: Outcome | None
    steps_cap: int | None
    steps_used: int
    steps_pending: int
    suggested_cap: int
    """The steps used and planned, and a margin for repairs."""
    after: int | None
    parent: int | None
    """The queue whose agent proposed this one, or that this one contests or mends."""
    origin: QueueOrigin
    proposed_by: str
    children: list[Child]
    cron: int | None
    """The cron job of which it is a firing, or that it is to mend."""
    issue: int | None
    """The number of the forge's issue that it came from."""
    issue_url: str | None
    sandbox: str | None
    """Where its workspace is."""
    session_id: str | None
    head: str | None
    """The last commit that the train holds for it."""
    landed_commit: str | None
    created_at: datetime
    closed_at: datetime | None
    position: int | None
    """Its place among the queues that are not closed."""
    landing: LandingMode
    landing_status: LandingStatus | None
    progress: str
    """What is done and what is missing, as text."""
    usage: Usage
    """The sum of what its runs reported."""
    budget: Budget
    spent: Spent
    steps: list[Step]
    messages: list[Message]
    refused: list[RefusedHost] = Field(default=[])
    """The hosts that its runs asked for, and still may not reach. The latest first."""


_STATE = (NotFound, WrongState)

PROPOSE_QUEUE = Command(ENGINE, "queues.propose", NewQueue, Queue, {GATEWAY}, (NotFound,))
TRY_PROJECT = Command(ENGINE, "projects.try", ByName[Nothing], Queue, {GATEWAY}, _STATE)
CONTEST_QUEUE = Command(ENGINE, "queues.contest", Contest, Queue, {GATEWAY}, _STATE)
CHANGE_QUEUE = Command(ENGINE, "queues.change", ById[QueueChange], Queue, {GATEWAY}, (*_STATE, PushBegun))
ACCEPT_QUEUE = Command(ENGINE, "queues.accept", ById[Acceptance], Queue, {GATEWAY}, _STATE)
REJECT_QUEUE = Command(ENGINE, "queues.reject", ById[Nothing], Queue, {GATEWAY}, _STATE)
PAUSE_QUEUE = Command(ENGINE, "queues.pause", ById[Nothing], Queue, {GATEWAY}, (*_STATE, PushBegun))
RESUME_QUEUE = Command(ENGINE, "queues.resume", ById[Nothing], Queue, {GATEWAY}, _STATE)
CANCEL_QUEUE = Command(ENGINE, "queues.cancel", ById[Nothing], Queue, {GATEWAY}, (*_STATE, PushBegun))
LAND_QUEUE = Command(ENGINE, "queues.land", ById[Confirmation], Queue, {GATEWAY}, (*_STATE, HeadMoved))
SEND_MESSAGE = Command(ENGINE, "queues.message", ById[NewMessage], Queue, {GATEWAY}, (*_STATE, PushBegun))
SEND_COMMENTS = Command(ENGINE, "queues.comments", ById[Comments], Queue, {GATEWAY}, (*_STATE, PushBegun))
GET_QUEUE = Call(ENGINE, "queues.get", ById[Nothing], Queue, {GATEWAY}, (NotFound,))
GET_QUEUES = Call(ENGINE, "queues.get_many", QueueIds, Page[Queue], {GATEWAY})
LIST_QUEUES = Call(ENGINE, "queues.list", QueueQuery, Page[Queue], {GATEWAY}, (NotFound,))
"""Newest first. A page is cut short before it would be too large for the bus."""
