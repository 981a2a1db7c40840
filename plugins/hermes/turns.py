"""Feeding the inbox to the agent, one turn at a time, since Hermes drops or merges what arrives while it is busy.

If the process dies in a turn, its messages stay unfinished, and the next start takes them up.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from . import wording
from .room.client import Client
from .room.store import Entry, Store

logger = logging.getLogger(__name__)

TURN_CHARACTERS = 60_000
"""How much new text one turn takes. A longer message has a turn of its own."""
QUIET_SECONDS, GATHER_SECONDS = 0.15, 2.0
"""A turn starts once nothing has arrived for the first, or at the latest after the second."""
RETRY_SECONDS = (15.0, 120.0, 900.0)
"""After a failed turn. A new message ends the wait, and after the last one only a new message starts a turn."""


class TurnFailed(Exception):
    """The message is the cause, for the operator."""


Agent = Callable[[str, Callable[[str], None]], Awaitable[str]]
"""Answers a prompt, or raises `TurnFailed`. Once it has the prompt in its history, it calls back with that history."""


def fold(unfinished: Iterable[Entry]) -> list[Entry]:
    """The entries of the next turn."""
    entries: list[Entry] = []
    size = 0
    for entry in unfinished:
        more = 0 if entry.accepted else len(wording.quoted(entry))
        if size and size + more > TURN_CHARACTERS:
            break
        entries.append(entry)
        size += more
    return entries


class Turns:
    def __init__(self, store: Store, client: Client, agent: Agent) -> None:
        self._store, self._client, self._agent = store, client, agent

    async def run(self) -> None:
        await self._client.welcomed.wait()
        pauses = iter(RETRY_SECONDS)
        while True:
            await self._call_after(None)
            await self._gather()
            last_call = self._store.last_call()
            try:
                await self._take(fold(self._store.unfinished()))
                pauses = iter(RETRY_SECONDS)
            except TurnFailed as failure:
                logger.warning("A turn in the room failed: %s", failure)
                self._client.report("failed", detail=str(failure))
                with suppress(TimeoutError):
                    async with asyncio.timeout(next(pauses, None)):
                        await self._call_after(last_call)

    async def _call_after(self, last_call: int | None) -> None:
        while self._store.last_call() == last_call:
            self._client.arrived.clear()
            await self._client.arrived.wait()

    async def _gather(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(GATHER_SECONDS):
                while True:
                    self._client.arrived.clear()
                    async with asyncio.timeout(QUIET_SECONDS):
                        await self._client.arrived.wait()

    async def _take(self, entries: list[Entry]) -> None:
        seq = max((entry.message.seq for entry in entries if entry.message.seq), default=None)
        forgotten = False

        def accepted(history: str) -> None:
            nonlocal forgotten
            # Hermes may have reset or compressed its session since the turn that did not finish.
            forgotten = any(entry.accepted and wording.header(entry) not in history for entry in entries)
            self._store.mark(entries, accepted=not forgotten)

        self._client.report("thinking", seq=seq)
        answer = await self._agent(wording.prompt(entries), accepted)
        if forgotten:
            return  # It answered without the messages. The next turn gives them in full.
        silent = wording.is_silence(answer)
        self._client.finish(entries, "" if silent else answer)
        self._client.report("silent" if silent else "idle", seq=seq)
