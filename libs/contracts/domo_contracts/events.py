"""Events: what happened, in the order in which it was committed. They are the audit trail, and they wake loops."""

from datetime import datetime
from typing import Any, ClassVar

from pydantic import Field

from domo_contracts.calls import AGORA, ENGINE, GATEWAY, HUB, TRAIN, VAULT, Call, Service
from domo_contracts.values import Id, Model, Page, Paging


class Event(Model):
    """Subclasses set `source` and `type`. One about a queue has its id in a field named `queue`."""

    source: ClassVar[Service]
    type: ClassVar[str]

    @classmethod
    def subject(cls) -> str:
        return event_subject(cls.source, cls.type)


def event_subject(source: Service, event_type: str = ">") -> str:
    return f"event.{source}.{event_type}"


class Recorded(Model):
    """An event as its service stored it."""

    seq: int
    """Counts from 1 without gaps, in commit order."""
    source: Service
    type: str
    at: datetime
    queue: int | None
    request_id: str | None
    by: str | None = None
    """The operator's session or token that asked for it. Null for what agents and the services did."""
    data: dict[str, Any]


class ReadEvents(Model):
    after: int
    limit: int = Field(default=200, le=1000)


class Events(Model):
    items: list[Recorded]


class FeedQuery(Paging):
    queue: Id | None = None


READ_EVENTS = {
    source: Call(source, "events.read", ReadEvents, Events, {ENGINE}) for source in (TRAIN, AGORA, HUB, VAULT)
}
"""How a durable consumer catches up from the owner's table."""

LIST_EVENTS = Call(ENGINE, "events.list", FeedQuery, Page[Recorded], {GATEWAY})
"""The merged feed of all services, oldest first. An item's `seq` is a valid `after`."""
