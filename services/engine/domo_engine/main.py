"""Starts the engine."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from domo_contracts.calls import ENGINE
from domo_contracts.catalog import CONSUMES, WAKE_TO_SETTLE
from domo_contracts.cron import JobSaved
from domo_engine import (
    agents,
    feed,
    grants,
    inbox,
    intake,
    landing_holds,
    landings,
    metrics,
    projects,
    provenance,
    reverting,
    roles,
    room,
    switches,
    toolchains,
    train,
    usage,
)
from domo_engine.bookings import routes as bookings
from domo_engine.bookings import tokens
from domo_engine.cron import routes as cron
from domo_engine.cron.firing import Scheduler
from domo_engine.deliveries import documents as agent_documents
from domo_engine.deliveries import proposals
from domo_engine.deliveries import queues as agent_queues
from domo_engine.deliveries import routes as deliveries
from domo_engine.documents import routes as documents
from domo_engine.hosts import routes as hosts
from domo_engine.notifications import channels
from domo_engine.notifications.notifier import Notifier
from domo_engine.queues import editing, proposing, steering
from domo_engine.queues import reading as queues
from domo_engine.runs import orders, relaying, transcripts
from domo_engine.runs import reading as runs
from domo_engine.runs.reaper import Reaper
from domo_engine.sandboxes import routes as sandboxes
from domo_engine.search import documents as search
from domo_engine.service import Engine
from domo_engine.settings import EngineSettings
from domo_engine.turns import asking, cases, deciding
from domo_runtime.consumer import Consumer
from domo_runtime.metrics import sampling
from domo_runtime.stateful import stateful

ROUTES = [
    module.routes
    for module in (
        *(projects, documents, agents, roles, switches, inbox, feed, search, usage, channels),
        *(queues, proposing, editing, steering, deliveries, runs, orders, grants, transcripts),
        *(relaying, hosts),
        *(landings, landing_holds),
        *(train, provenance, reverting, intake),
        *(cron, sandboxes, bookings, tokens, agent_documents, agent_queues, proposals, room),
        *(cases, asking, deciding),
        toolchains,
    )
]


@asynccontextmanager
async def running(settings: EngineSettings) -> AsyncIterator[Engine]:
    async with stateful(ENGINE, settings) as parts:
        engine = Engine(settings, parts.bus, parts.database)
        for source in CONSUMES[ENGINE]:
            parts.tasks.start(Consumer(parts.bus, parts.database, source, feed.take_event).run())
        reaper, scheduler = Reaper(engine).loop, Scheduler(engine).loop
        for event in WAKE_TO_SETTLE:
            await parts.bus.watch(event.subject(), reaper.wake)
        await parts.bus.watch(JobSaved.subject(), scheduler.wake)
        parts.tasks.start(reaper.run())
        parts.tasks.start(scheduler.run())
        parts.tasks.start(Notifier(engine, parts.tasks).run())
        await parts.serve(engine, *ROUTES)
        with sampling(partial(metrics.sample, engine)):
            yield engine
