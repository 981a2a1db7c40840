"""Consumes another service's events, each exactly once and in order.

The cursor moves in the transaction that applies the event, so a repeat is dropped. JetStream is only the quick way:
at the start, at a gap and whenever it is silent, the consumer reads the owner's table instead.
"""

import asyncio
from collections.abc import Awaitable, Callable

import nats.errors
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from domo_contracts.calls import Service
from domo_contracts.errors import Unavailable
from domo_contracts.events import READ_EVENTS, ReadEvents, Recorded
from domo_runtime.bus import Bus
from domo_runtime.database import Database, Tx
from domo_runtime.fault_points import fault_point
from domo_runtime.logs import request_context
from domo_runtime.loops import Loop
from domo_runtime.metrics import sampled_gauge, sampling
from domo_runtime.outbox import stream_name

_SILENCE_SECONDS = 30
_LAG = sampled_gauge("domo_consumer_lag_events", "Events of the source that are not yet applied.", "service", "source")


class Consumer:
    def __init__(
        self, bus: Bus, database: Database, source: Service, apply: Callable[[Tx, Recorded], Awaitable[None]]
    ) -> None:
        self._bus = bus
        self._database = database
        self._source = source
        self._apply = apply
        self._following: asyncio.Timeout | None = None
        self.loop = Loop(f"{bus.service} consumer of {source}", self._follow_until_reconnect, every=0)
        bus.on_reconnect(self._begin_again)

    async def run(self) -> None:
        with sampling(self._sample):
            await self.loop.run()

    async def _sample(self) -> None:
        missed = await self._missed()
        _LAG.labels(self._bus.service, self._source).set(len(missed))

    def _begin_again(self) -> None:
        """The server has forgotten our request for a message, and perhaps the consumer."""
        if self._following and not self._following.expired():
            self._following.reschedule(0)

    async def _follow_until_reconnect(self) -> None:
        try:
            async with asyncio.timeout(None) as self._following:
                await self._follow()
        except TimeoutError:
            pass
        finally:
            self._following = None

    async def _follow(self) -> None:
        jetstream = self._bus.client.jetstream(timeout=2)
        stream, name = stream_name(self._source), self._bus.service.value
        config = ConsumerConfig(durable_name=name, deliver_policy=DeliverPolicy.NEW, ack_policy=AckPolicy.EXPLICIT)
        try:
            try:
                await jetstream.add_consumer(stream, config)
            finally:
                # After the consumer exists, so that nothing falls between the two; and also if it cannot be made.
                await self.catch_up()
            subscription = await jetstream.pull_subscribe_bind(name, stream)
            try:
                while True:
                    (message,) = await subscription.fetch(timeout=_SILENCE_SECONDS)
                    if not await self._take(Recorded.model_validate_json(message.data)):
                        await self.catch_up()
                    fault_point("consumed")
                    await message.ack()
            except TimeoutError:
                return
            finally:
                await subscription.unsubscribe()
        except nats.errors.Error as error:
            raise Unavailable(f"JetStream gives no events of the {self._source}: {error}") from error

    async def catch_up(self) -> None:
        while missed := await self._missed():
            for event in missed:
                await self._take(event)

    async def _missed(self) -> list[Recorded]:
        """The first batch of them."""
        async with self._database.begin() as tx:
            cursor = await tx.cursor(self._source)
        return (await self._bus.call(READ_EVENTS[self._source], ReadEvents(after=cursor))).items

    async def _take(self, event: Recorded) -> bool:
        """False if earlier events are missing."""
        with request_context(event.request_id):
            async with self._database.begin() as tx:
                cursor = await tx.cursor(self._source, lock=True)
                if event.seq == cursor + 1:
                    await self._apply(tx, event)
                    await tx.move_cursor(self._source, event.seq)
                return event.seq <= cursor + 1
