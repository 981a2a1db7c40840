"""Starts Agora."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_agora.reconciler import Reconciler
from domo_agora.routes import routes
from domo_agora.service import Agora
from domo_agora.settings import AgoraSettings
from domo_contracts.calls import AGORA
from domo_runtime.stateful import stateful


@asynccontextmanager
async def running(settings: AgoraSettings) -> AsyncIterator[Agora]:
    async with stateful(AGORA, settings) as parts:
        agora = Agora(parts.bus, parts.database, Reconciler(parts.bus, parts.database))
        await agora.reconciler.listen()
        parts.tasks.start(agora.reconciler.loop.run())
        await parts.serve(agora, routes)
        yield agora
