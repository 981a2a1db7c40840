"""Starts egress."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_contracts.calls import EGRESS
from domo_contracts.catalog import WATCHES
from domo_egress.listener import listening
from domo_egress.proxy.permits import Permits
from domo_egress.proxy.refusals import Recorder
from domo_egress.proxy.service import Proxy
from domo_egress.relay.service import relaying
from domo_egress.settings import EgressSettings
from domo_runtime.bus import connected
from domo_runtime.loops import background
from domo_runtime.metrics import sampling


@asynccontextmanager
async def running(settings: EgressSettings) -> AsyncIterator[None]:
    async with connected(EGRESS, settings) as bus, relaying(bus) as relay, background() as tasks:
        permits = Permits(bus)
        for subject in WATCHES[EGRESS]:
            await bus.watch(subject, permits.loop.wake)
        tasks.start(permits.loop.run())
        proxy = Proxy(permits, Recorder(bus, tasks), {settings.egress_port, *settings.stack_ports})
        async with listening(settings.egress_host, settings.egress_port, proxy=proxy, relay=relay):
            await bus.report_ready()
            with sampling(proxy.sample):
                yield
