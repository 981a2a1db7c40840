"""What happens to a queue and its steps, as the engine's events."""

from typing import ClassVar

from domo_contracts.calls import ENGINE
from domo_contracts.events import Event
from domo_contracts.queues import HoldKind, Outcome, StepOrigin, StepState


class QueueEvent(Event):
    source: ClassVar = ENGINE
    queue: int


class QueueProposed(QueueEvent):
    type: ClassVar = "queue.proposed"
    by: str
    title: str


class QueueEdited(QueueEvent):
    type: ClassVar = "queue.edited"
    fields: list[str]


class QueueAccepted(QueueEvent):
    type: ClassVar = "queue.accepted"
    steps_cap: int


class QueueHeld(QueueEvent):
    type: ClassVar = "queue.held"
    hold: HoldKind
    detail: str


class QueueReleased(QueueEvent):
    type: ClassVar = "queue.released"
    hold: HoldKind


class QueueReady(QueueEvent):
    """It passed its last review, and goes to the train."""

    type: ClassVar = "queue.ready"
    head: str


class QueueConfirmed(QueueEvent):
    type: ClassVar = "queue.confirmed"
    candidate: str


class QueueReopened(QueueEvent):
    type: ClassVar = "queue.reopened"


class QueueClosed(QueueEvent):
    type: ClassVar = "queue.closed"
    outcome: Outcome
    landed_commit: str | None


class MessageSent(QueueEvent):
    type: ClassVar = "queue.message"
    text: str


class StepAdded(QueueEvent):
    type: ClassVar = "step.added"
    step: int
    origin: StepOrigin


class StepNoted(QueueEvent):
    type: ClassVar = "step.noted"
    step: int
    text: str


class StepDelivered(QueueEvent):
    type: ClassVar = "step.delivered"
    step: int
    brief: str


class StepReviewed(QueueEvent):
    type: ClassVar = "step.reviewed"
    step: int
    state: StepState
    reasons: list[str]
