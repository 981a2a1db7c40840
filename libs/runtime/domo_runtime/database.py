"""A service's schema in PostgreSQL, and transactions in which a change commits together with its events."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic_core import to_json
from sqlalchemy import URL, ColumnElement, exc, func, make_url, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from domo_contracts.errors import Unavailable
from domo_contracts.events import Event, Recorded
from domo_runtime.fault_points import fault_point
from domo_runtime.logs import conceal, current_request_id

# Nearly every transaction runs some of these, and building a statement costs more than running it.
_LOCK = text("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))")
_READ_CURSOR = text("SELECT seq FROM cursors WHERE name = :name")
_RAISE_CURSOR = text("""
    INSERT INTO cursors (name, seq) VALUES (:name, :to)
    ON CONFLICT (name) DO UPDATE SET seq = greatest(cursors.seq, excluded.seq) RETURNING seq
""")
_APPEND_EVENTS = text("""
    WITH head AS (
        INSERT INTO cursors (name, seq) VALUES ('head', :count)
        ON CONFLICT (name) DO UPDATE SET seq = cursors.seq + excluded.seq RETURNING seq
    )
    INSERT INTO events (seq, source, type, at, queue, request_id, by, data)
    SELECT head.seq - :count + ordinality, source, type, at, queue, request_id, by, data
    FROM head, jsonb_populate_recordset(NULL::events, CAST(:events AS jsonb)) WITH ORDINALITY
""")


def driver_url(url: str) -> URL:
    return make_url(url).set(drivername="postgresql+psycopg")


def seconds_from_now(seconds: float) -> ColumnElement[datetime]:
    """A deadline on the database's clock."""
    return func.now() + timedelta(seconds=seconds)


class Tx(AsyncSession):
    """A transaction. It takes a connection at its first statement, so calls made before that hold none."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.emitted: list[dict[str, Any]] = []
        self.by: str | None = None
        """The operator's session or token for which it runs. Its events record that."""
        self.wakes: list[Callable[[], object]] = []

    def after_commit(self, wake: Callable[[], object]) -> None:
        """Only for waking: a crash may skip it."""
        self.wakes.append(wake)

    def emit(self, event: Event) -> None:
        data = event.model_dump(mode="json")
        self.emitted.append(
            {
                "source": event.source,
                "type": event.type,
                "at": datetime.now(UTC),
                "queue": data.get("queue"),
                "request_id": current_request_id(),
                "by": self.by,
                "data": data,
            }
        )

    def copy(self, event: Recorded) -> None:
        """Put another service's event into this one's feed."""
        self.emitted.append(event.model_dump(exclude={"seq"}))

    async def snapshot(self) -> None:
        """As the first statement of a read: all that follow see the database as of one moment."""
        await self.connection(execution_options={"isolation_level": "REPEATABLE READ"})

    async def lock(self, name: str) -> None:
        """Take turns, until the commit, with every transaction that asks for this name."""
        await self.execute(_LOCK, {"name": name})

    async def cursor(self, name: str, *, lock: bool = False) -> int:
        return await self.scalar(_RAISE_CURSOR if lock else _READ_CURSOR, {"name": name, "to": 0}) or 0

    async def move_cursor(self, name: str, to: int) -> None:
        """It never moves back."""
        await self.execute(_RAISE_CURSOR, {"name": name, "to": to})

    async def write_events(self) -> None:
        # The head's row stays locked until the commit, so events are numbered in commit order, without gaps, and a
        # reader that follows a cursor can never pass one that commits late. It is the last lock that a
        # transaction takes, so it cannot be part of a deadlock.
        await self.flush()
        await self.execute(_APPEND_EVENTS, {"count": len(self.emitted), "events": to_json(self.emitted).decode()})


class Database:
    def __init__(self, url: str) -> None:
        address = driver_url(url)
        conceal(address.password or "")
        self._engine = create_async_engine(
            address,
            # Opened as they are needed. One beyond the pool costs a log-in at each use.
            pool_size=6,
            max_overflow=9,
            pool_pre_ping=True,
            # A server process keeps the plan of each statement that it has run often, which comes to over 10 MB.
            pool_recycle=120,
            pool_use_lifo=True,
            hide_parameters=True,
            connect_args={"connect_timeout": 5},
        )
        self._on_events: list[tuple[Callable[[], None], type[Event] | None]] = []

    def on_events(self, wake: Callable[[], None], kind: type[Event] | None = None) -> None:
        """Call `wake` whenever this process has committed events: of that kind, or of any."""
        self._on_events.append((wake, kind))

    @asynccontextmanager
    async def begin(self) -> AsyncIterator[Tx]:
        """Commits on leaving, and rolls back on an error. Nothing else commits."""
        try:
            async with Tx(bind=self._engine, expire_on_commit=False) as tx:
                yield tx
                if tx.emitted:
                    await tx.write_events()
                await tx.commit()
        except (exc.OperationalError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise Unavailable(f"The database does not answer ({cause}). Try again shortly.") from error
        for event in tx.emitted:
            fault_point("committed", event["type"])
        if types := {event["type"] for event in tx.emitted}:
            tx.wakes[:0] = (wake for wake, kind in self._on_events if kind is None or kind.type in types)
        for wake in tx.wakes:
            wake()

    async def ping(self) -> None:
        async with self.begin() as tx:
            await tx.execute(text("SELECT 1"))

    async def aclose(self) -> None:
        await self._engine.dispose()
