"""Free agents: the steps that they can book, and their bookings. A booking is a run, and has that run's id."""

from datetime import datetime
from typing import ClassVar

from pydantic import Field

from domo_contracts import limits
from domo_contracts.assignments import ADMITTING, AT_WORK, AboutWork
from domo_contracts.calls import DOOR, ENGINE, GATEWAY, Call, Command
from domo_contracts.errors import AlreadyBooked, BookingEnded, LimitReached, NotFound, WrongState
from domo_contracts.events import Event
from domo_contracts.values import ById, Id, Input, Model, Name, Nothing, Page, Paging, WithToken


class FreeQuery(Paging):
    project: Name | None = None


class FreeStep(Model):
    step: int
    queue: int
    project: str
    title: str
    prompt: str


class NewBooking(Input):
    step: Id
    ttl_seconds: int = Field(default=1800, ge=1, le=limits.BOOKING_SECONDS, strict=True)
    """From now, also when renewing."""


class Booking(Model):
    booking: int
    agent: str
    step: int
    queue: int
    project: str
    title: str
    base: str
    branch: str
    booked_at: datetime
    expires_at: datetime


class Booked(Booking):
    unread: int
    """How many of the operator's messages wait in the assignment."""


class BookedAt(Booked):
    repo: str
    """The URL to clone, with the token as the password."""


class StepBooked(Event):
    """Also when the booking is renewed."""

    source: ClassVar = ENGINE
    type: ClassVar = "step.booked"
    queue: int
    step: int
    run: int
    agent: str
    expires_at: datetime


class MessageRead(Event):
    """A message of the operator's has reached a free agent."""

    source: ClassVar = ENGINE
    type: ClassVar = "queue.message_read"
    queue: int
    step: int


LIST_FREE = Call(ENGINE, "door.free", WithToken[FreeQuery], Page[FreeStep], {DOOR}, (*ADMITTING, NotFound))
"""In the order of the queues."""
BOOK = Command(
    ENGINE,
    "door.book",
    WithToken[NewBooking],
    Booked,
    {DOOR},
    (*ADMITTING, NotFound, AlreadyBooked, WrongState, LimitReached),
)
RELEASE = Command(ENGINE, "door.release", WithToken[AboutWork], Nothing, {DOOR}, AT_WORK)

LIST_BOOKINGS = Call(ENGINE, "bookings.list", Paging, Page[Booking], {GATEWAY})
"""Those that are held now, oldest first."""
END_BOOKING = Command(ENGINE, "bookings.end", ById[Nothing], Nothing, {GATEWAY}, (NotFound, BookingEnded))
