"""Relays a service's event table to its JetStream stream.

If it dies halfway, some events are published twice, and consumers drop them by their `seq`. If the stream is lost,
it is made again, and consumers read what they missed from the table.
"""

import nats.errors
from nats.aio.client import ServerVersion
from nats.js.api import StorageType, StreamConfig
from nats.js.errors import APIError
from sqlalchemy import ColumnElement, func, select

from domo_contracts.calls import Service
from domo_contracts.errors import Unavailable
from domo_contracts.events import Recorded, event_subject
from domo_runtime.bus import Bus
from domo_runtime.database import Database, Tx
from domo_runtime.fault_points import fault_point
from domo_runtime.loops import Loop
from domo_runtime.metrics import sampled_gauge
from domo_runtime.tables import cursors, events

_BATCH = 200
_EXISTS_WITH_OTHER_SETTINGS = 10058
_LAG = sampled_gauge("domo_outbox_lag_events", "Events that are stored, and not yet published.", "service")
_RELAYED = func.coalesce(select(cursors.c.seq).where(cursors.c.name == "relayed").scalar_subquery(), 0)
_UNRELAYED = select(events).where(events.c.seq > _RELAYED).order_by(events.c.seq).limit(_BATCH)


def _storage(server: ServerVersion) -> StorageType:
    """Before 2.10 it cannot sync a write, and one to a full disk can hang it for good, with every call on that line."""
    return StorageType.FILE if (server.major, server.minor) >= (2, 10) else StorageType.MEMORY


def stream_name(source: Service) -> str:
    return f"EVENTS_{source}"


async def read_events(tx: Tx, *conditions: ColumnElement[bool], after: int, limit: int) -> list[Recorded]:
    rows = await tx.execute(select(events).where(events.c.seq > after, *conditions).order_by(events.c.seq).limit(limit))
    return [Recorded.model_validate(row._asdict()) for row in rows]


class Relay:
    def __init__(self, bus: Bus, database: Database, replicas: int) -> None:
        self._service = bus.service
        self._client = bus.client
        self._jetstream = bus.client.jetstream(timeout=2)
        self._database = database
        self._replicas = replicas
        self._stream_exists = False
        self.loop = Loop(f"{bus.service} outbox", self.tick, every=30)
        database.on_events(self.loop.wake)
        bus.on_reconnect(self._doubt_stream)

    def _doubt_stream(self) -> None:
        self._stream_exists = False
        self.loop.wake()

    async def tick(self) -> float | None:
        async with self._database.begin() as tx:
            batch = [Recorded.model_validate(row._asdict()) for row in await tx.execute(_UNRELAYED)]
        try:
            await self._publish(batch)
        except nats.errors.Error as error:
            self._stream_exists = False
            raise Unavailable(f"JetStream takes no events: {error}") from error
        if batch:
            fault_point("published")
            async with self._database.begin() as tx:
                await tx.move_cursor("relayed", batch[-1].seq)
        return 0 if len(batch) == _BATCH else None

    async def sample(self) -> None:
        async with self._database.begin() as tx:
            await tx.snapshot()
            lag = await tx.cursor("head") - await tx.cursor("relayed")
        _LAG.labels(self._service).set(lag)

    async def _make_stream(self) -> None:
        # The table is the record, so the stream need only bridge a consumer's restart.
        config = StreamConfig(
            name=stream_name(self._service),
            subjects=[event_subject(self._service)],
            max_age=3600,
            max_msgs=1000,
            storage=_storage(self._client.connected_server_version),
            num_replicas=self._replicas,
        )
        try:
            await self._jetstream.add_stream(config)
        except APIError as error:
            if error.err_code != _EXISTS_WITH_OTHER_SETTINGS:
                raise
            name = stream_name(self._service)
            if (await self._jetstream.stream_info(name)).config.storage == config.storage:
                await self._jetstream.update_stream(config)
            else:  # No update changes that.
                await self._jetstream.delete_stream(name)
                await self._jetstream.add_stream(config)

    async def _publish(self, batch: list[Recorded]) -> None:
        if not self._stream_exists:
            await self._make_stream()
            self._stream_exists = True
        # Copies of other services' events too, under this one's name: its stream is its feed.
        for event in batch:
            await self._jetstream.publish(
                event_subject(self._service, event.type),
                event.model_dump_json().encode(),
                headers={"Nats-Msg-Id": str(event.seq)},
            )
