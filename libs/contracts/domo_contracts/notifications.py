"""Notification channels. A URL holds a credential, so no reply or event has it, and no call is a `Command`."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from domo_contracts.calls import ENGINE, GATEWAY, Call
from domo_contracts.errors import LimitReached, NotFound, NotSent
from domo_contracts.values import ByName, Input, Line, Model, Nothing, Page, Paging


class ChannelSettings(Input):
    url: Annotated[Line, Field(repr=False)]
    """An Apprise URL."""


class Channel(Model):
    name: str
    service: str
    """As Apprise names it."""
    sent_at: datetime | None
    error: str | None
    """Why the last notification could not be sent, if it could not."""


SAVE_CHANNEL = Call(ENGINE, "channels.save", ByName[ChannelSettings], Channel, {GATEWAY}, (LimitReached,), timeout=30)
REMOVE_CHANNEL = Call(ENGINE, "channels.remove", ByName[Nothing], Nothing, {GATEWAY}, (NotFound,))
TEST_CHANNEL = Call(ENGINE, "channels.test", ByName[Nothing], Channel, {GATEWAY}, (NotFound, NotSent), timeout=30)
"""Sends a notification now, and waits for the outcome."""
LIST_CHANNELS = Call(ENGINE, "channels.list", Paging, Page[Channel], {GATEWAY})
