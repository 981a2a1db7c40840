"""Starts the door."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_contracts.calls import DOOR
from domo_door import assignments, bookings, git, mcp, refusals, skill
from domo_door.room.socket import serving
from domo_door.room.wire import Wire
from domo_door.settings import DoorSettings
from domo_runtime.bus import connected
from domo_runtime.listener import listening
from domo_runtime.web.app import App
from domo_runtime.web.frame import Hosts


@asynccontextmanager
async def running(settings: DoorSettings) -> AsyncIterator[App]:
    async with connected(DOOR, settings) as bus, git.train_client(settings.train_url) as train:
        app = App(bus, Hosts(settings.door_host, settings.door_url, "DOMO_DOOR_URL"), "The agents' API.")
        app.state.settings, app.state.train = settings, train
        for router in (assignments.api.router, bookings.api.router, skill.router, mcp.router, git.router):
            app.include_router(router)
        app.router.default = refusals.no_such_route
        async with serving(app, bus), listening(app, settings.door_host, settings.door_port, "the door", Wire):
            await bus.report_ready()
            yield app
