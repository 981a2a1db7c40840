"""The installation as a whole: the inbox, the event feed, the settings and the usage."""

from typing import Annotated

from fastapi import Query

from domo_contracts.events import LIST_EVENTS, FeedQuery, Recorded
from domo_contracts.inbox import LIST_INBOX, InboxItem, InboxQuery
from domo_contracts.overview import READ_USAGE, UsageQuery, UsageReport
from domo_contracts.settings import CHANGE_SETTINGS, GET_SETTINGS, Settings, SettingsChange
from domo_contracts.values import Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_runtime.web.routing import Api, Ask

api = Api("overview", OperatorRoute)


@api.route("GET", "/inbox", LIST_INBOX)
async def list_inbox(ask: Ask, query: Annotated[InboxQuery, Query()]) -> Page[InboxItem]:
    """What waits for the operator, oldest first."""
    return await ask(LIST_INBOX, query)


@api.route("GET", "/events", LIST_EVENTS)
async def list_events(ask: Ask, query: Annotated[FeedQuery, Query()]) -> Page[Recorded]:
    """Oldest first. To follow the feed, pass the last event's `seq` as `after`."""
    return await ask(LIST_EVENTS, query)


@api.route("GET", "/settings", GET_SETTINGS)
async def get_settings(ask: Ask) -> Settings:
    return await ask(GET_SETTINGS, Nothing())


@api.route("PATCH", "/settings", CHANGE_SETTINGS)
async def change_settings(ask: Ask, body: SettingsChange) -> Settings:
    return await ask(CHANGE_SETTINGS, body)


@api.route("GET", "/usage", READ_USAGE)
async def read_usage(ask: Ask, query: Annotated[UsageQuery, Query()]) -> UsageReport:
    """Runs, tokens and cost, by day and project."""
    return await ask(READ_USAGE, query)
