"""Starts egress."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_contracts.calls import EGRESS
from domo_egress.exchanges import Exchange, Rejected
from domo_egress.listener import listening
from domo_egress.relay.service import relaying
from domo_egress.settings import EgressSettings
from domo_runtime.bus import connected


async def _nothing_here(_: Exchange) -> None:
    raise Rejected(404, "There is nothing here.")


@asynccontextmanager
async def running(settings: EgressSettings) -> AsyncIterator[None]:
    async with connected(EGRESS, settings) as bus, relaying(bus) as relay:
        proxy = _nothing_here
        async with listening(settings.egress_host, settings.egress_port, proxy=proxy, relay=relay):
            await bus.report_ready()
            yield
