"""What an agent may ask through the door. The engine knows the caller by its token.

A caged worker's token is its run's, and dies with it. A remote agent's lasts until it is revoked, and its work is
whatever it has booked: see `bookings`.
"""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field, StringConstraints

from domo_contracts import limits
from domo_contracts.calls import DOOR, ENGINE, Call, Command
from domo_contracts.documents import Document, DocumentText, DocumentVersion
from domo_contracts.errors import (
    AlreadyDelivered,
    BookingEnded,
    DomoError,
    Forbidden,
    LimitReached,
    NotFound,
    StaleDocument,
    Unauthorized,
)
from domo_contracts.queues import HoldKind, Outcome, Queue, QueueKind, QueueState, Steps, StepState
from domo_contracts.values import (
    AsSaved,
    ById,
    ByName,
    Commit,
    Id,
    Input,
    Line,
    Model,
    Name,
    Nothing,
    Page,
    Paging,
    Search,
    Text,
    Title,
    Trimmed,
    WithToken,
)

OPERATOR_RESOURCES = frozenset(
    {
        *("session", "vault", "secrets", "tokens", "projects", "agents", "roles", "queues", "runs"),
        *("inbox", "events", "settings", "sandboxes", "usage", "search", "notifications", "sample"),
        *("contest", "cron", "room", "bookings", "log-ins", "pipelines", "landings", "provenance"),
    }
)
"""The first path segments under `/api/v1` that are the gateway's. The door answers them with 403."""


class Verb(StrEnum):
    """Each is the name of one of the door's operations, and of its MCP tool."""

    ASSIGNMENT = "assignment"
    DELIVER = "deliver"
    NOTE = "note"
    DOCUMENTS = "documents"
    READ_DOCUMENT = "read_document"
    WRITE_DOCUMENT = "write_document"
    PROPOSE = "propose"
    QUEUES = "queues"
    QUEUE = "queue"
    FREE = "free"
    BOOK = "book"
    RELEASE = "release"


class Verbs(Model):
    verbs: list[Verb]
    """A remote agent's do not depend on what it has booked, since an MCP client lists its tools only once."""


class AboutWork(Input):
    booking: Id | None = None
    """Only for a free agent: which of its bookings is meant. It may be left out while it holds just one."""


class DeliveryStatus(StrEnum):
    DONE = "done"
    BLOCKED = "blocked"


class Delivery(AboutWork):
    status: DeliveryStatus = DeliveryStatus.DONE
    """With `blocked`, the brief is a question for the operator."""
    brief: Annotated[str, StringConstraints(min_length=1, max_length=limits.BRIEF_CHARS), Trimmed]
    report: Annotated[str, StringConstraints(max_length=limits.TEXT_CHARS), AsSaved] | None = None
    commit: Commit | None = None
    """If given, it must be the workspace's HEAD when the run ends, or for a booking the last commit pushed."""
    artifacts: list[Line] = Field(default=[], max_length=limits.ARTIFACTS)
    """Paths that must be in the commit."""
    documents: dict[Name, DocumentText] = Field(default={}, max_length=20)
    next_steps: list[Text] = Field(default=[], max_length=limits.NEXT_STEPS)


class Receipt(Model):
    step: int
    detail: str
    warnings: list[str]
    """What the review would refuse as things stand. There is time to mend it until the run ends."""
    state: StepState | None = None
    """For a booking, which is reviewed at once: `done`, `refused` or `blocked`."""
    reasons: list[str] = Field(default=[])
    """Why it was refused."""


class AssignedStep(Model):
    id: int
    prompt: str


class AssignedQueue(Model):
    id: int
    title: str
    project: str
    base: str
    branch: str
    setup: str | None
    """The command that prepares a new checkout."""
    check: str | None
    """The command that must pass for the work to land."""


class Brief(Model):
    step: int
    state: StepState
    brief: str


class Assignment(Model):
    step: AssignedStep
    queue: AssignedQueue
    booking: int | None
    expires_at: datetime | None
    briefs: list[Brief]
    messages: list[str]
    """What the operator has written about this queue, oldest first. Where it differs from the step, follow it."""
    steps_left: int
    """How many more the cap allows after this one."""
    later_steps: list[str]
    min_docs: list[str]
    documents: dict[str, str]
    """The current text of the project's documents: the minimum ones, then as many of the others as fit."""


class NewNote(AboutWork):
    text: Annotated[str, StringConstraints(min_length=1, max_length=limits.NOTE_CHARS), Trimmed]


class DocumentListing(Paging, AboutWork):
    """Of the project that the caller works on."""


class AgentEdit(AboutWork):
    text: DocumentText


class Proposal(AboutWork):
    title: Title
    steps: Steps
    project: Name | None = None
    """Default: the one that the caller works on, or the only one that it may see."""


class Proposed(Model):
    id: int
    detail: str


class QueueListing(Paging):
    q: Search | None = None
    """Words to find in the title, the steps or the briefs."""
    state: QueueState | None = None


class QueueSummary(Model):
    id: int
    title: str
    kind: QueueKind
    state: QueueState
    reason: HoldKind | None
    outcome: Outcome | None
    progress: str
    """What is done and what is missing."""


class NotPushed(DomoError, code="not_pushed", status=409):
    """The delivered commit is not the last one pushed to the booking's branch."""


ADMITTING = (Unauthorized, Forbidden)
AT_WORK = (*ADMITTING, NotFound, BookingEnded)
_WRITING = (*AT_WORK, StaleDocument, LimitReached)

LIST_VERBS = Call(ENGINE, "door.verbs", WithToken[Nothing], Verbs, {DOOR}, (Unauthorized,))
"""Those that the token's holder has. The engine refuses it any other."""
GET_ASSIGNMENT = Call(ENGINE, "door.assignment", WithToken[AboutWork], Assignment, {DOOR}, AT_WORK)
DELIVER = Command(
    ENGINE, "door.deliver", WithToken[Delivery], Receipt, {DOOR}, (*_WRITING, AlreadyDelivered, NotPushed), timeout=40
)
ADD_NOTE = Command(ENGINE, "door.note", WithToken[NewNote], Nothing, {DOOR}, (*AT_WORK, LimitReached))
PROPOSE = Command(ENGINE, "door.propose", WithToken[Proposal], Proposed, {DOOR}, (*AT_WORK, LimitReached))
AGENT_LIST_DOCUMENTS = Call(
    ENGINE, "door.documents.list", WithToken[DocumentListing], Page[DocumentVersion], {DOOR}, AT_WORK
)
AGENT_GET_DOCUMENT = Call(ENGINE, "door.documents.get", WithToken[ByName[AboutWork]], Document, {DOOR}, AT_WORK)
AGENT_WRITE_DOCUMENT = Command(
    ENGINE, "door.documents.write", WithToken[ByName[AgentEdit]], DocumentVersion, {DOOR}, _WRITING
)
AGENT_LIST_QUEUES = Call(ENGINE, "door.queues.list", WithToken[QueueListing], Page[QueueSummary], {DOOR}, ADMITTING)
AGENT_GET_QUEUE = Call(ENGINE, "door.queues.get", WithToken[ById[Nothing]], Queue, {DOOR}, (*ADMITTING, NotFound))
