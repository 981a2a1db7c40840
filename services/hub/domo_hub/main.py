"""Starts the hub."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from domo_contracts.calls import HUB
from domo_contracts.catalog import WAKE_FOR_NEWS, WAKE_FOR_ROSTER
from domo_hub import controls, held, history, members, metrics, presence, reports, requests, sending
from domo_hub.notices import tell_news
from domo_hub.room import create_room
from domo_hub.service import Hub
from domo_hub.settings import HubSettings
from domo_runtime.loops import Loop
from domo_runtime.metrics import sampling
from domo_runtime.stateful import stateful

ROUTES = [module.routes for module in (controls, held, history, members, presence, reports, requests, sending)]


@asynccontextmanager
async def running(settings: HubSettings) -> AsyncIterator[Hub]:
    async with stateful(HUB, settings) as parts:
        async with parts.database.begin() as tx:
            await create_room(tx)
        roster = Loop("hub roster", lambda: members.check_roster(hub), every=60)
        hub: Hub = Hub(parts.bus, parts.database, parts.tasks, roster)
        notices = Loop("hub notices", partial(tell_news, hub), every=120)
        for loop, events in ((roster, WAKE_FOR_ROSTER), (notices, WAKE_FOR_NEWS)):
            for event in events:
                await parts.bus.watch(event.subject(), loop.wake)
            parts.tasks.start(loop.run())
        await parts.serve(hub, *ROUTES)
        with sampling(partial(metrics.sample, hub)):
            yield hub
