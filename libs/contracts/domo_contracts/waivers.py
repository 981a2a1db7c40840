"""The operator's waiver of a forge's required checks that have given no verdict by their deadline."""

from typing import Annotated, ClassVar

from pydantic import StringConstraints

from domo_contracts import limits
from domo_contracts.calls import ENGINE, GATEWAY, Command
from domo_contracts.errors import HeadMoved, NotFound, WrongState
from domo_contracts.queue_events import QueueEvent
from domo_contracts.queues import Queue
from domo_contracts.values import ById, Commit, Input, Trimmed


class Waiver(Input):
    reason: Annotated[str, StringConstraints(min_length=1, max_length=limits.NOTE_CHARS), Trimmed]
    """For the record."""
    commit: Commit | None = None
    """The landing's `candidate`, as it was shown with the overdue checks."""


class QueueWaived(QueueEvent):
    type: ClassVar = "queue.waived"
    candidate: str
    checks: list[str]
    reason: str


WAIVE_CHECKS = Command(ENGINE, "queues.waive", ById[Waiver], Queue, {GATEWAY}, (NotFound, WrongState, HeadMoved))
"""Waives all that are overdue. A check that has failed cannot be waived."""
