"""The inbox: everything that waits for the operator."""

from datetime import datetime
from typing import ClassVar

from domo_contracts.calls import ENGINE, GATEWAY, Call
from domo_contracts.events import Event
from domo_contracts.values import Id, Model, Page, Paging


class InboxItem(Model):
    id: int
    kind: str
    """`proposal`, the kind of a queue's or an agent's hold, or `disk`."""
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


LIST_INBOX = Call(ENGINE, "inbox.list", InboxQuery, Page[InboxItem], {GATEWAY})
"""The open items, oldest first."""
