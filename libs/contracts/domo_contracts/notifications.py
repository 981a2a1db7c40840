"""Notification channels. A URL holds a credential, so no reply or event has it, and no call is a `Command`."""

import re
from datetime import datetime
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from domo_contracts.calls import ENGINE, GATEWAY, Call
from domo_contracts.errors import LimitReached, NotFound, NotSent
from domo_contracts.events import Event
from domo_contracts.values import ByName, Input, Line, Model, Nothing, Page, Paging


def _url(value: str) -> str:
    if not re.match(r"[A-Za-z0-9]+://.", value):
        raise ValueError("must be an Apprise URL, such as ntfys://ntfy.sh/TOPIC")
    return value


class ChannelSettings(Input):
    url: Annotated[Line, AfterValidator(_url), Field(repr=False)]
    """An Apprise URL."""


class Channel(Model):
    name: str
    service: str
    """As Apprise names it."""
    sent_at: datetime | None
    error: str | None
    """Why the last notification could not be sent, if it could not."""


class ChannelSaved(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "channel.saved"
    channel: str


class ChannelRemoved(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "channel.removed"
    channel: str


SAVE_CHANNEL = Call(ENGINE, "channels.save", ByName[ChannelSettings], Channel, {GATEWAY}, (LimitReached,), timeout=30)
REMOVE_CHANNEL = Call(ENGINE, "channels.remove", ByName[Nothing], Nothing, {GATEWAY}, (NotFound,))
TEST_CHANNEL = Call(ENGINE, "channels.test", ByName[Nothing], Channel, {GATEWAY}, (NotFound, NotSent), timeout=30)
"""Sends a notification now, and waits for the outcome."""
LIST_CHANNELS = Call(ENGINE, "channels.list", Paging, Page[Channel], {GATEWAY})
