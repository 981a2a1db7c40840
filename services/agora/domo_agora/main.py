"""Starts Agora."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_agora.service import Agora
from domo_agora.settings import AgoraSettings
from domo_contracts.calls import AGORA
from domo_runtime.stateful import stateful


@asynccontextmanager
async def running(settings: AgoraSettings) -> AsyncIterator[Agora]:
    async with stateful(AGORA, settings) as parts:
        agora = Agora(parts.bus, parts.database)
        await parts.serve(agora)
        yield agora
