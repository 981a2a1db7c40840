"""What an agent may ask through the door. The engine finds the run from the token, which dies with the run."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field, StringConstraints

from domo_contracts import limits
from domo_contracts.calls import DOOR, ENGINE, Call, Command
from domo_contracts.documents import Document, DocumentText, DocumentVersion
from domo_contracts.errors import AlreadyDelivered, LimitReached, NotFound, StaleDocument, Unauthorized
from domo_contracts.queues import Steps, StepState
from domo_contracts.values import (
    AsSaved,
    ByName,
    Commit,
    Input,
    Line,
    Model,
    Name,
    Nothing,
    Page,
    Paging,
    Text,
    Title,
    Trimmed,
    WithToken,
)

OPERATOR_RESOURCES = frozenset(
    {
        *("session", "vault", "secrets", "tokens", "projects", "agents", "roles", "queues", "runs"),
        *(
            "inbox",
            "events",
            "settings",
            "sandboxes",
            "usage",
            "search",
            "notifications",
            "sample",
            "contest",
            "cron",
            "room",
        ),
    }
)
"""The first path segments under `/api/v1` that are the gateway's. The door answers them with 403."""


class DeliveryStatus(StrEnum):
    DONE = "done"
    BLOCKED = "blocked"


class Delivery(Input):
    status: DeliveryStatus = DeliveryStatus.DONE
    """With `blocked`, the brief is a question for the operator."""
    brief: Annotated[str, StringConstraints(min_length=1, max_length=limits.BRIEF_CHARS), Trimmed]
    report: Annotated[str, StringConstraints(max_length=limits.TEXT_CHARS), AsSaved] | None = None
    commit: Commit | None = None
    """If given, it must be the workspace's HEAD when the run ends."""
    artifacts: list[Line] = Field(default=[], max_length=limits.ARTIFACTS)
    """Paths that must be in the commit."""
    documents: dict[Name, DocumentText] = Field(default={}, max_length=20)
    next_steps: list[Text] = Field(default=[], max_length=limits.NEXT_STEPS)


class Receipt(Model):
    step: int
    detail: str
    warnings: list[str]
    """What the review would refuse as things stand. There is time to mend it until the run ends."""


class AssignedStep(Model):
    id: int
    prompt: str


class AssignedQueue(Model):
    id: int
    title: str
    project: str
    base: str
    branch: str


class Brief(Model):
    step: int
    state: StepState
    brief: str


class Assignment(Model):
    step: AssignedStep
    queue: AssignedQueue
    briefs: list[Brief]
    steps_left: int
    """How many more the cap allows after this one."""
    later_steps: list[str]
    min_docs: list[str]
    documents: dict[str, str]
    """The current text of the project's documents: the minimum ones, then as many of the others as fit."""


class NewNote(Input):
    text: Annotated[str, StringConstraints(min_length=1, max_length=limits.NOTE_CHARS), Trimmed]


class AgentEdit(Input):
    text: DocumentText


class Proposal(Input):
    title: Title
    steps: Steps


class Proposed(Model):
    id: int
    detail: str


_WRITING = (Unauthorized, StaleDocument, LimitReached)

GET_ASSIGNMENT = Call(ENGINE, "door.assignment", WithToken[Nothing], Assignment, {DOOR}, (Unauthorized,))
DELIVER = Command(ENGINE, "door.deliver", WithToken[Delivery], Receipt, {DOOR}, (*_WRITING, AlreadyDelivered))
ADD_NOTE = Command(ENGINE, "door.note", WithToken[NewNote], Nothing, {DOOR}, (Unauthorized,))
PROPOSE = Command(ENGINE, "door.propose", WithToken[Proposal], Proposed, {DOOR}, (Unauthorized, LimitReached))
AGENT_LIST_DOCUMENTS = Call(
    ENGINE, "door.documents.list", WithToken[Paging], Page[DocumentVersion], {DOOR}, (Unauthorized,)
)
AGENT_GET_DOCUMENT = Call(
    ENGINE, "door.documents.get", WithToken[ByName[Nothing]], Document, {DOOR}, (Unauthorized, NotFound)
)
AGENT_WRITE_DOCUMENT = Command(
    ENGINE, "door.documents.write", WithToken[ByName[AgentEdit]], DocumentVersion, {DOOR}, _WRITING
)
