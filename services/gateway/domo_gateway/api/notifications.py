"""Notification channels. No route returns a channel's URL."""

from domo_contracts.notifications import (
    LIST_CHANNELS,
    REMOVE_CHANNEL,
    SAVE_CHANNEL,
    TEST_CHANNEL,
    Channel,
    ChannelSettings,
)
from domo_contracts.values import ByName, Name, Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_runtime.web.bodies import NoFields
from domo_runtime.web.routing import Api, Ask, Paged

api = Api("notifications", OperatorRoute)


@api.route("GET", "/notifications", LIST_CHANNELS)
async def list_channels(ask: Ask, paging: Paged) -> Page[Channel]:
    return await ask(LIST_CHANNELS, paging)


@api.route("PUT", "/notifications/{name}", SAVE_CHANNEL)
async def save_channel(ask: Ask, name: Name, body: ChannelSettings) -> Channel:
    """Creates the channel, or replaces its URL. Nothing is sent."""
    return await ask(SAVE_CHANNEL, ByName[ChannelSettings](name=name, body=body))


@api.route("DELETE", "/notifications/{name}", REMOVE_CHANNEL, status=204)
async def remove_channel(ask: Ask, name: Name) -> None:
    await ask(REMOVE_CHANNEL, ByName[Nothing](name=name, body=Nothing()))


@api.route("POST", "/notifications/{name}/test", TEST_CHANNEL)
async def test_channel(ask: Ask, name: Name, body: NoFields) -> Channel:
    """Sends a notification now, and waits for the outcome."""
    return await ask(TEST_CHANNEL, ByName[Nothing](name=name, body=Nothing()))
