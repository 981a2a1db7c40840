"""Starts egress."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_contracts.calls import EGRESS
from domo_egress.settings import EgressSettings
from domo_runtime.bus import connected


@asynccontextmanager
async def running(settings: EgressSettings) -> AsyncIterator[None]:
    async with connected(EGRESS, settings) as bus:
        await bus.report_ready()
        yield
