"""Starts the gateway."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_contracts.calls import GATEWAY
from domo_gateway import api
from domo_gateway.settings import GatewaySettings
from domo_gateway.ui import site
from domo_runtime.bus import connected
from domo_runtime.listener import listening
from domo_runtime.web.app import App
from domo_runtime.web.frame import Hosts


@asynccontextmanager
async def running(settings: GatewaySettings) -> AsyncIterator[App]:
    async with connected(GATEWAY, settings) as bus:
        app = App(bus, Hosts(settings.host, settings.url, "DOMO_URL"), "The operator's API.")
        app.state.settings = settings
        app.take(*(group.router for group in api.GROUPS))
        site.mount(app)
        async with listening(app, settings.host, settings.port, "the gateway"), site.streaming(app):
            await bus.report_ready()
            yield app
