"""A stateful service's handlers. Each runs in one transaction, and a `Command` takes effect once for each key."""

import hashlib
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError

from domo_contracts.calls import Call, Reply, Request, Service
from domo_contracts.errors import DomoError, KeyReused
from domo_runtime.bus import Incoming
from domo_runtime.database import Database, Tx, seconds_from_now
from domo_runtime.tables import commands

S = TypeVar("S")

KEY_SECONDS = 7 * 24 * 3600
_STORE_REPLY = commands.insert()


@dataclass(frozen=True)
class Context(Generic[S]):
    service: S
    caller: Service
    tx: Tx
    """Commits when the handler returns. Call other services before its first statement, never after."""
    key: str | None = None
    """A `Command`'s. Pass it on to a command that the handler calls, so that a repeat has no second effect there."""


Handler = Callable[[Context[S], Request], Awaitable[Reply]]


@dataclass(frozen=True)
class Route(Generic[S, Request, Reply]):
    call: Call[Request, Reply]
    handler: Handler[S, Request, Reply]

    async def answer(self, service: S, database: Database, incoming: Incoming, request: Request) -> Reply:
        if incoming.key is None:
            async with database.begin() as tx:
                return await self._handle(service, tx, incoming, request)

        key = f"{self.call.subject(incoming.caller)} {incoming.key}"
        fingerprint = hashlib.sha256(request.model_dump_json(exclude_unset=True).encode()).digest()
        if not incoming.key_is_new and (stored := await self._stored(database, key, fingerprint)):
            return stored
        try:
            async with database.begin() as tx:
                reply = await self._handle(service, tx, incoming, request)
                row = {"key": key, "fingerprint": fingerprint, "reply": reply.model_dump_json()}
                await tx.execute(_STORE_REPLY, row)
        except (DomoError, IntegrityError):
            # A twin of this request may have committed meanwhile, and be the very reason for the failure.
            if stored := await self._stored(database, key, fingerprint):
                return stored
            raise
        return reply

    async def _handle(self, service: S, tx: Tx, incoming: Incoming, request: Request) -> Reply:
        tx.by = incoming.by
        return await self.handler(Context(service, incoming.caller, tx, incoming.key), request)

    async def _stored(self, database: Database, key: str, fingerprint: bytes) -> Reply | None:
        async with database.begin() as tx:
            row = (await tx.execute(select(commands).where(commands.c.key == key))).first()
        if row is None:
            return None
        if row.fingerprint != fingerprint:
            raise KeyReused("This idempotency key was used with a different request. Use a new key.")
        return self.call.reply.model_validate_json(row.reply)


class Routes(Generic[S]):
    def __init__(self) -> None:
        self._routes: list[Route[S, Any, Any]] = []

    def __iter__(self) -> Iterator[Route[S, Any, Any]]:
        return iter(self._routes)

    def handle(self, call: Call[Request, Reply]) -> Callable[[Handler[S, Request, Reply]], Handler[S, Request, Reply]]:
        def register(handler: Handler[S, Request, Reply]) -> Handler[S, Request, Reply]:
            self._routes.append(Route(call, handler))
            return handler

        return register


async def forget_old_keys(database: Database) -> None:
    async with database.begin() as tx:
        await tx.execute(delete(commands).where(commands.c.at < seconds_from_now(-KEY_SECONDS)))
