"""The room as the operator sees it, and what the hub asks of the engine. `room_socket.py` has the agents' side."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar

from pydantic import ConfigDict, Field, StringConstraints

from domo_contracts import limits
from domo_contracts.calls import ENGINE, GATEWAY, HUB, Call, Command
from domo_contracts.errors import Forbidden, NotFound, Unauthorized, WrongState
from domo_contracts.events import Event
from domo_contracts.inbox import ItemOpened, ItemSettled
from domo_contracts.values import ById, ByName, Input, Model, Nothing, Page, Paging, Search, Text, Trimmed, WithToken

MESSAGES_SIGNAL = "room.messages"
"""There is a new message, or the room has paused or gone on. It carries a `StreamPage` with the change."""
STANDING_SIGNAL = "room.standing"
"""A connection has been ended or has handed over, or a member has mail."""
VIEW_SIGNAL = "room.view"
"""Something else has changed that only the operator sees."""
ANY_SIGNAL = "room.*"

PAUSED_KIND, REQUEST_KIND = "room_paused", "room_request"
"""Of the hub's inbox items."""

ClientId = Annotated[str, StringConstraints(min_length=1, max_length=limits.CLIENT_ID_CHARS, pattern=r"^[^\x00]*$")]
_SILENT = re.compile(r"[\s*_`]*\[\s*silent\s*\][\s*_`.]*", re.IGNORECASE)


def is_silence(text: str) -> bool:
    """The bare marker, however a model has decorated it."""
    return _SILENT.fullmatch(text) is not None


def request_key(request: int) -> str:
    """Of its inbox item."""
    return f"room.request.{request}"


class SenderKind(StrEnum):
    OPERATOR = "operator"
    AGENT = "agent"
    SYSTEM = "system"


class Activity(StrEnum):
    IDLE = "idle"
    THINKING = "thinking"
    SILENT = "silent"
    FAILED = "failed"


class RequestKind(StrEnum):
    APPROVAL = "approval"
    HELP = "help"


class Sender(Model):
    name: str
    kind: SenderKind


class RoomMessage(Model):
    seq: int
    """Counts from 1 without gaps, in commit order."""
    sender: Sender
    text: str
    at: datetime


class NewRoomMessage(Input):
    client_id: ClientId
    """Yours to choose. A repeat gets the first one's `seq`, and posts nothing."""
    text: Text


class Posted(Model):
    seq: int


class RoomQuery(Paging):
    q: Search | None = None
    """Only messages that have all these words, in their text or their sender's name."""
    newest_first: bool = False


class RoomChange(Input):
    """Only the fields that are sent change."""

    turn_limit: int = Field(default=10, ge=1, le=limits.TURN_LIMIT)
    """After this many agents' messages in a row, the room pauses."""
    notices: bool = False
    """Whether landings and questions appear as `system` messages, for every member to read."""


class Room(RoomChange):
    model_config = ConfigDict(extra="ignore")

    head: int
    """The `seq` of the last message."""
    turns: int
    """Agents' messages since the operator last wrote or resumed."""
    paused: bool
    held: int
    """Messages that wait to be released or dropped."""


class Member(Model):
    name: str
    online: bool
    seen_at: datetime | None
    acked: int
    behind: int
    """Others' messages that it has not acknowledged."""
    status: Activity
    detail: str | None
    """With `failed`: the cause."""
    messages: int
    silences: int
    delivery_ms: int | None
    """From the commit of the last message that it got live, to its ACK."""


class HistoryGrant(Input):
    after: int = Field(default=0, ge=0, lt=2**63)
    """It gets the messages after this `seq`."""


class HeldMessage(Model):
    id: int
    agent: str
    text: str
    at: datetime


class RoomRequest(Model):
    id: int
    agent: str
    kind: RequestKind
    text: str
    choices: list[str]
    """An approval's answer is one of them. For help they are suggestions."""
    at: datetime


class RoomAnswer(Input):
    text: Annotated[str, StringConstraints(min_length=1, max_length=limits.ANSWER_CHARS), Trimmed]


class RoomChanged(Event):
    source: ClassVar = HUB
    type: ClassVar = "room.changed"
    turn_limit: int
    notices: bool


class RoomItemOpened(ItemOpened):
    source: ClassVar = HUB


class RoomItemSettled(ItemSettled):
    source: ClassVar = HUB


GET_ROOM = Call(HUB, "room.get", Nothing, Room, {GATEWAY})
CHANGE_ROOM = Command(HUB, "room.change", RoomChange, Room, {GATEWAY})
RESUME_ROOM = Command(HUB, "room.resume", Nothing, Room, {GATEWAY})
POST_MESSAGE = Command(HUB, "messages.post", NewRoomMessage, Posted, {GATEWAY})
GET_MESSAGE = Call(HUB, "messages.get", ById[Nothing], RoomMessage, {GATEWAY}, (NotFound,))
LIST_MESSAGES = Call(HUB, "messages.list", RoomQuery, Page[RoomMessage], {GATEWAY})
LIST_MEMBERS = Call(HUB, "members.list", Paging, Page[Member], {GATEWAY})
"""Every remote agent, whether or not it has connected."""
GRANT_HISTORY = Command(HUB, "members.grant", ByName[HistoryGrant], Member, {GATEWAY}, (NotFound, WrongState))
LIST_HELD = Call(HUB, "held.list", Paging, Page[HeldMessage], {GATEWAY})
RELEASE_HELD = Command(HUB, "held.release", ById[Nothing], Posted, {GATEWAY}, (NotFound,))
DROP_HELD = Command(HUB, "held.drop", ById[Nothing], Nothing, {GATEWAY}, (NotFound,))
DROP_ALL_HELD = Command(HUB, "held.clear", Nothing, Nothing, {GATEWAY})
LIST_REQUESTS = Call(HUB, "requests.list", Paging, Page[RoomRequest], {GATEWAY})
"""Those that wait for an answer."""
ANSWER_REQUEST = Command(HUB, "requests.answer", ById[RoomAnswer], Nothing, {GATEWAY}, (NotFound, WrongState))


class RemoteAgent(Model):
    id: int
    """Unlike its name, it is never another agent's."""
    name: str
    token_digest: str | None
    """None while it is revoked."""


class RemoteAgents(Model):
    items: list[RemoteAgent]


class NewsQuery(Model):
    after: int | None
    """A `seq` of the engine's feed. None asks only where the feed is."""


class NewsItem(Model):
    queue: int
    project: str
    title: str
    landed_commit: str | None
    question: str | None
    hidden_from: list[int]
    """The remote agents that are limited to other projects."""


class News(Model):
    items: list[NewsItem]
    cursor: int
    """The next `after`."""


IDENTIFY_REMOTE = Call(ENGINE, "room.identify", WithToken[Nothing], RemoteAgent, {HUB}, (Unauthorized, Forbidden))
LIST_REMOTES = Call(ENGINE, "room.remotes", Nothing, RemoteAgents, {HUB})
READ_NEWS = Call(ENGINE, "room.news", NewsQuery, News, {HUB})
"""Landings and questions, oldest first."""
