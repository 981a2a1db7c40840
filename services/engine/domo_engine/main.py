"""Starts the engine."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_contracts.calls import ENGINE
from domo_contracts.catalog import CONSUMES
from domo_engine import agents, feed, inbox, landings, projects, roles, switches, usage
from domo_engine.deliveries import routes as deliveries
from domo_engine.documents import routes as documents
from domo_engine.notifications import channels
from domo_engine.notifications.notifier import Notifier
from domo_engine.queues import planning, steering
from domo_engine.queues import reading as queues
from domo_engine.runs import orders, transcripts
from domo_engine.runs import reading as runs
from domo_engine.runs.reaper import Reaper
from domo_engine.search import documents as search
from domo_engine.service import Engine
from domo_engine.settings import EngineSettings
from domo_runtime.consumer import Consumer
from domo_runtime.stateful import stateful

ROUTES = [
    module.routes
    for module in (
        *(projects, documents, agents, roles, switches, inbox, feed, search, usage, channels),
        *(queues, planning, steering, deliveries, runs, orders, transcripts, landings),
    )
]


@asynccontextmanager
async def running(settings: EngineSettings) -> AsyncIterator[Engine]:
    async with stateful(ENGINE, settings) as parts:
        engine = Engine(settings, parts.bus, parts.database)
        for source in CONSUMES[ENGINE]:
            parts.tasks.start(Consumer(parts.bus, parts.database, source, feed.take_event).loop.run())
        parts.tasks.start(Reaper(engine).loop.run())
        parts.tasks.start(Notifier(engine, parts.tasks).run())
        await parts.serve(engine, *ROUTES)
        yield engine
