"""The inbox: everything that waits for the operator."""

from datetime import datetime
from typing import ClassVar

from domo_contracts.calls import ENGINE, GATEWAY, Call
from domo_contracts.events import Event
from domo_contracts.values import Id, Model, Page, Paging


class InboxItem(Model):
    id: int
    kind: str
    """`proposal`, the kind of a queue's or an agent's hold, `disk`, or that of an item with a `key`."""
    queue: int | None
    project: str | None
    title: str
    detail: str
    opened_at: datetime
    agent: str | None
    suggested_cap: int | None
    commit: str | None
    """With `confirm`: the commit that waits to land."""
    sandbox: str | None = None
    """With `disk`: the one that is short of space."""
    key: str | None = None
    """Of an item that another service than the engine keeps: what it is about, such as `room.request.7`."""
    link: str | None = None
    """With `key`: the path of the page on which to settle it."""


class InboxQuery(Paging):
    queue: Id | None = None


class InboxOpened(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "inbox.opened"
    item: int
    kind: str
    queue: int | None


class InboxSettled(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "inbox.settled"
    item: int
    queue: int | None


class ItemOpened(Event):
    """Opens an item, or brings the open one with this key up to date. A service subclasses it with its `source`."""

    type: ClassVar = "item.opened"
    key: str
    """Unique among its service's open items."""
    kind: str
    title: str
    """Only our own words, numbers and names: it becomes a notification's title, which some services render."""
    detail: str
    link: str | None = None
    queue: int | None = None
    agent: str | None = None


class ItemSettled(Event):
    """Settles its service's item with this key, if one is open."""

    type: ClassVar = "item.settled"
    key: str


LIST_INBOX = Call(ENGINE, "inbox.list", InboxQuery, Page[InboxItem], {GATEWAY})
"""The open items, oldest first."""
