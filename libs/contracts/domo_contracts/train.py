"""The train as the operator sees it: what is landing, what holds it up, and what has lately left."""

from datetime import datetime
from enum import StrEnum

from domo_contracts.calls import ENGINE, GATEWAY, Call
from domo_contracts.errors import NotFound
from domo_contracts.landings import LandingStatus
from domo_contracts.queues import Hold
from domo_contracts.values import Model, Name, Page, Paging


class LandingState(StrEnum):
    QUEUED = "queued"
    CHECKING = "checking"
    OVERDUE = "overdue"
    CONFIRMING = "confirming"
    REVIEWING = "reviewing"
    PUSHING = "pushing"
    HELD = "held"
    """The operator paused the queue, or threw the stop switch."""
    OBSTRUCTED = "obstructed"
    RETURNED = "returned"
    """The queue has gone back for more work, and will come again."""
    LANDED = "landed"
    EMPTY = "empty"
    REMOVED = "removed"
    """The queue was cancelled or rejected."""


class Landing(Model):
    queue: int
    project: str
    base: str
    title: str
    position: int | None
    """Its place in its project's train. Null once it has ended, and while it is `returned`."""
    state: LandingState
    reason: str | None
    """What it waits for, why it was returned, or what is unusual about its end."""
    holds: list[Hold]
    status: LandingStatus
    """For one that is `returned`: as it was when it left the train."""
    attempt: int
    """How often the queue has gone to the train."""
    ended_at: datetime | None


class LandingQuery(Paging):
    project: Name | None = None
    ended: bool = False
    """List those that have ended, newest first, instead of those under way."""


LIST_LANDINGS = Call(ENGINE, "landings.list", LandingQuery, Page[Landing], {GATEWAY}, (NotFound,))
"""Those under way come in the operator's order."""
