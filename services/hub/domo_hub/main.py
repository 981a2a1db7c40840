"""Starts the hub."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_contracts.calls import HUB
from domo_hub.service import Hub
from domo_hub.settings import HubSettings
from domo_runtime.stateful import stateful


@asynccontextmanager
async def running(settings: HubSettings) -> AsyncIterator[Hub]:
    async with stateful(HUB, settings) as parts:
        hub = Hub(parts.bus, parts.database)
        await parts.serve(hub)
        yield hub
