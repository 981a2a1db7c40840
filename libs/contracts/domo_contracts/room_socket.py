"""The frames that an agent sends on the room's socket, and the calls that the door makes for it."""

from enum import StrEnum
from typing import Annotated, Generic

from pydantic import AfterValidator, Field

from domo_contracts import limits
from domo_contracts.calls import DOOR, HUB, Call
from domo_contracts.errors import DomoError, Forbidden, LimitReached, Unauthorized
from domo_contracts.room import Activity, ClientId, RequestKind, RoomMessage
from domo_contracts.values import Envelope, Model, Nothing, T, Text, Title, WithToken, clipped, storable

PATH = "/room/ws"
REPORT_SECONDS = 10
"""A door reports its connections at least this often. A member is offline after three reports were missed."""


class TurnLimit(DomoError, code="turn_limit", status=409):
    """The room is paused, and the message is held."""


class Dropped(DomoError, code="dropped", status=410):
    """The operator dropped the held message."""


class AckBeyondHead(DomoError, code="ack_beyond_head", status=409):
    """No message has that `seq` yet."""


class Replaced(DomoError, code="replaced", status=409):
    """The agent has a newer connection."""


def _cause(text: str) -> str:
    """A cause is a program's output: cut and cleaned, since refusing it would hide the failure."""
    return clipped(storable(text), limits.NOTE_CHARS)


class AckFrame(Model):
    seq: Annotated[int, Field(ge=0, strict=True)]


class SendFrame(Model):
    client_id: ClientId
    text: Text


class StatusFrame(Model):
    state: Activity
    detail: Annotated[str, AfterValidator(_cause)] | None = None
    seq: Annotated[int, Field(ge=0, lt=2**63)] | None = None


class RequestFrame(Model):
    client_id: ClientId
    kind: RequestKind
    text: Text
    choices: Annotated[list[Title], Field(max_length=limits.CHOICES)] | None = None


class SettleFrame(Model):
    client_id: ClientId


class Seat(Model):
    """One connection. A member's next one has a higher epoch, and whatever shows an older one is refused."""

    member: int
    epoch: int


class FromSeat(Envelope, Generic[T]):
    seat: Seat
    body: T


class RoomState(Model):
    head: int
    paused: bool
    flips: int
    """How often `paused` has changed, which tells the newer of two states."""


class Joined(Model):
    seat: Seat
    name: str
    acked: int
    state: RoomState
    mail: int
    handed_over: bool
    """False while the member's last connection may have ACKs that its door has not reported."""


class Outcome(StrEnum):
    PUBLISHED = "published"
    SILENT = "silent"
    HELD = "held"
    DROPPED = "dropped"


class Said(Model):
    outcome: Outcome
    seq: int | None = None


class StreamQuery(Model):
    after: int


class StreamEntry(Model):
    message: RoomMessage
    member: int | None
    """The sender, if it is an agent."""
    released: str | None
    """Its `client_id` if it was held, since its sender still waits for `sent`."""


class StreamPage(Model):
    entries: list[StreamEntry]
    state: RoomState


class Sighting(Model):
    seat: Seat
    acked: int
    acked_ago: float
    """Seconds since that ACK came."""
    gone: bool


class Report(Model):
    sightings: list[Sighting]


class Standing(Model):
    revoked: bool
    replaced: bool
    mail: int
    """It rises whenever there is something for this member alone."""
    acked: int
    handed_over: bool
    """The connection before this one has made its last report."""


class Standings(Model):
    items: list[Standing]
    """In the order of the sightings."""


class MailQuery(Model):
    after: int


class Mail(Model):
    answers: dict[str, str]
    """By `client_id`: all that are not settled."""
    dropped: list[str]
    """The `client_id` of each held message that was dropped after the count that was asked for."""
    count: int


def revoked() -> Unauthorized:
    return Unauthorized("The operator revoked or replaced this token, or removed its agent. Ask for a new one.")


def replaced() -> Replaced:
    return Replaced("A newer connection with this token has replaced this one. Give each agent a token of its own.")


_ENDED = (Unauthorized, Replaced)
_BRIEFLY = 3
"""For the calls that are always under way. One that a restart of the hub has lost should soon be made again."""

JOIN_ROOM = Call(HUB, "socket.join", WithToken[Nothing], Joined, {DOOR}, (Unauthorized, Forbidden))
SAY = Call(HUB, "socket.say", FromSeat[SendFrame], Said, {DOOR}, (*_ENDED, LimitReached), timeout=_BRIEFLY)
SET_STATUS = Call(HUB, "socket.status", FromSeat[StatusFrame], Nothing, {DOOR}, _ENDED)
OPEN_REQUEST = Call(HUB, "socket.request", FromSeat[RequestFrame], Nothing, {DOOR}, (*_ENDED, LimitReached))
SETTLE_REQUEST = Call(HUB, "socket.settle", FromSeat[SettleFrame], Nothing, {DOOR}, _ENDED)
READ_MAIL = Call(HUB, "socket.mail", FromSeat[MailQuery], Mail, {DOOR}, _ENDED)
READ_STREAM = Call(HUB, "socket.read", StreamQuery, StreamPage, {DOOR}, timeout=_BRIEFLY)
REPORT = Call(HUB, "socket.report", Report, Standings, {DOOR}, timeout=_BRIEFLY)
