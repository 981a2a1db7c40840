"""The parts that each service with a schema runs: a database, a bus, an outbox and their routes."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from domo_contracts.calls import Service
from domo_contracts.events import READ_EVENTS, Events, ReadEvents
from domo_runtime.bus import Bus, Incoming, connected
from domo_runtime.database import Database
from domo_runtime.loops import Loop, Tasks, background, patiently
from domo_runtime.metrics import sampling
from domo_runtime.migrations import require_current
from domo_runtime.outbox import Relay, read_events
from domo_runtime.routes import Routes, S, forget_old_keys
from domo_runtime.settings import StatefulSettings

_CONNECT_SECONDS = 30


@dataclass(frozen=True)
class Stateful:
    bus: Bus
    database: Database
    tasks: Tasks
    """Cancelled when the service stops, before its bus and its database close."""

    async def serve(self, service: S, *groups: Routes[S]) -> None:
        """Start answering calls, and report the service as ready."""
        for routes in groups:
            for route in routes:
                await self.bus.serve(route.call, partial(route.answer, service, self.database))
        if call := READ_EVENTS.get(self.bus.service):
            await self.bus.serve(call, self._read_events)
        await self.bus.report_ready(self.database.ping)

    async def _read_events(self, _: Incoming, request: ReadEvents) -> Events:
        async with self.database.begin() as tx:
            return Events(items=await read_events(tx, after=request.after, limit=request.limit))


@asynccontextmanager
async def stateful(service: Service, settings: StatefulSettings) -> AsyncIterator[Stateful]:
    async with AsyncExitStack() as stack:
        database = Database(settings.database_url.get_secret_value())
        stack.push_async_callback(database.aclose)
        await _require_current_schema(service, database)
        bus = await stack.enter_async_context(connected(service, settings))
        relay = Relay(bus, database, settings.nats_replicas)
        stack.enter_context(sampling(relay.sample))
        pruning = Loop(f"{service} idempotency keys", partial(forget_old_keys, database), every=3600)
        tasks = await stack.enter_async_context(background(relay.loop.run(), pruning.run()))
        yield Stateful(bus, database, tasks)


async def _require_current_schema(service: Service, database: Database) -> None:
    async def require() -> None:
        async with database.begin() as tx:
            await (await tx.connection()).run_sync(require_current, service)

    await patiently(require, seconds=_CONNECT_SECONDS)
