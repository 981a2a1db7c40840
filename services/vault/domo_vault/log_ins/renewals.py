"""The one owner of Codex's refresh tokens, each of which works once.

A log-in has at most one renewal under way, and every run that needs it waits for that one. It is a task of the vault's
and not of a caller's, so nothing but a crash parts the server's reply from its commit. Runs get tokens only from the
database, and so only after that commit.

After a crash or a lost reply the old token may be spent, or not. It is tried again: either that works, or the log-in
was lost already. A token that was refused is never sent again.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import structlog
from sqlalchemy import select, update

from domo_contracts.errors import Unavailable
from domo_contracts.log_ins import Access, CodexTokens, LogInChanged, SignInNeeded, TokenServerDown
from domo_runtime.database import Database, Tx
from domo_runtime.logs import conceal
from domo_runtime.loops import patiently
from domo_vault.keyring import Keyring
from domo_vault.log_ins import issuer, store
from domo_vault.log_ins.store import Kept
from domo_vault.models import LogInRow, SecretRow
from domo_vault.sealed import write_secret

log = structlog.get_logger(__name__)

_EARLY_SECONDS = 15 * 60
"""Codex itself asks five minutes before the expiry."""
_EARLIER_TOKENS = 10
_IN_DOUBT = " An earlier renewal got no answer, and may have used up the refresh token."
NO_LOG_IN = "The secret '{secret}' holds no Codex log-in."


@dataclass(frozen=True)
class _Seen:
    id: int
    kept: Kept
    unanswered: bool

    def lasts(self, seconds: float, spent: str | None) -> bool:
        """A token that names no expiry lasts until it is refused."""
        token = self.kept.tokens.access_token
        expiry = store.claims(token).get("exp")
        return token != spent and not (isinstance(expiry, int | float) and expiry < time.time() + seconds)


class Renewals:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring
        self._under_way: dict[str, asyncio.Task[TokenServerDown | None]] = {}
        self._stopping = False

    async def access(self, secret: str, spent: str | None) -> Access:
        seen = await self._read(secret)
        if not seen.lasts(_EARLY_SECONDS, spent):
            if self._stopping:
                raise Unavailable("The vault is stopping. Try again shortly.")
            if secret not in self._under_way:
                self._under_way[secret] = asyncio.create_task(self._renew(secret, seen.kept.tokens))
                self._under_way[secret].add_done_callback(lambda _: self._under_way.pop(secret))
            outage = await asyncio.shield(self._under_way[secret])
            seen = await self._read(secret)
            if outage and not seen.lasts(0, spent):
                raise outage
        return Access.model_validate(seen.kept.tokens, from_attributes=True)

    @asynccontextmanager
    async def finishing(self) -> AsyncIterator[None]:
        """Leave this before the database closes: a renewal that is dropped loses the log-in."""
        try:
            yield
        finally:
            self._stopping = True
            if self._under_way:
                await asyncio.wait(self._under_way.values(), timeout=issuer.ANSWER_SECONDS + 1)

    async def _read(self, secret: str) -> _Seen:
        async with self._database.begin() as tx:
            key = await self._keyring.key(tx)
            row = await tx.get(LogInRow, secret)
        if row is None or (kept := store.opened(row, key)) is None:
            raise SignInNeeded(NO_LOG_IN.format(secret=secret))
        if row.refused:
            raise SignInNeeded(row.refused)
        return _Seen(row.id, kept, row.unanswered)

    async def _renew(self, secret: str, old: CodexTokens) -> TokenServerDown | None:
        seen = await self._read(secret)
        if seen.kept.tokens != old:  # Another renewal ended after the caller had looked.
            return None
        async with self._database.begin() as tx:
            await _note(tx, seen, unanswered=True)
        try:
            new = await issuer.exchange(seen.kept.issuer, old)
        except TokenServerDown as outage:
            log.warning("a log-in could not be renewed", secret=secret, cause=outage.detail)
            return outage
        except SignInNeeded as refusal:
            log.warning("a log-in was refused", secret=secret, cause=refusal.detail)
            async with self._database.begin() as tx:
                await _note(tx, seen, refused=refusal.detail + (_IN_DOUBT if seen.unanswered else ""))
                tx.emit(LogInChanged(secret=secret))
            return None
        earlier = [old.access_token, old.id_token, *seen.kept.earlier][:_EARLIER_TOKENS]
        await self._keep(secret, seen, Kept(issuer=seen.kept.issuer, tokens=new, earlier=earlier))
        return None

    async def _keep(self, secret: str, seen: _Seen, kept: Kept) -> None:
        """We hold the only copy, so an outage of the database is waited out."""
        conceal(*kept.values())

        async def save() -> None:
            async with self._database.begin() as tx:
                key = await self._keyring.key(tx)
                # The secret's row first, as whoever replaces or removes the log-in locks it.
                await tx.execute(select(SecretRow.name).filter_by(name=secret).with_for_update())
                if await _note(tx, seen, sealed=store.sealed(secret, kept, key), unanswered=False):
                    await write_secret(tx, key, secret, kept.tokens.access_token)
                    tx.emit(LogInChanged(secret=secret))

        await patiently(save, waiting=partial(log.warning, "a renewed log-in is not saved yet", secret=secret))


async def _note(tx: Tx, seen: _Seen, **values: object) -> bool:
    """False if the operator has signed out, or in anew, meanwhile."""
    return await tx.scalar(update(LogInRow).filter_by(id=seen.id).values(values).returning(LogInRow.id)) is not None
