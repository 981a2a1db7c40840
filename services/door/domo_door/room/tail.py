"""The end of the room's messages, kept once for all of a door's connections.

A connection has only a cursor. While that is within the tail it is served from memory, and otherwise from the hub, a
page at a time. So replay and live delivery have no seam, and a slow reader holds no more than the tail or one page.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from domo_contracts.room_socket import READ_STREAM, REPORT_SECONDS, RoomState, StreamEntry, StreamPage, StreamQuery
from domo_door.room.frames import frame
from domo_runtime.bus import Bus
from domo_runtime.loops import Loop

PATIENCE_SECONDS = 10
"""How long a connection waits for a hub that is away, before it is closed."""
_KEPT_CHARS = 2**19


@dataclass(frozen=True)
class Entry:
    seq: int
    member: int | None
    for_others: str
    for_sender: str | None

    @classmethod
    def of(cls, entry: StreamEntry) -> "Entry":
        seq = entry.message.seq
        sent = frame("sent", client_id=entry.released, seq=seq) if entry.released else None
        return cls(seq, entry.member, frame("message", **dict(entry.message)), sent)


class Tail:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._readers: set[asyncio.Event] = set()
        self._kept: dict[int, Entry] = {}
        self._kept_chars = 0
        self.end = 0
        """The `seq` of the last message that it has read."""
        self.state = RoomState(head=0, paused=False, flips=0)
        self.loop = Loop("door room tail", self._tick, every=3600)

    @contextmanager
    def waking(self, reader: asyncio.Event, state: RoomState) -> Iterator[None]:
        """Without readers nothing is read, so the first one says where the room is."""
        if not self._readers:
            self._kept, self._kept_chars, self.end, self.state = {}, 0, state.head, state
        self._readers.add(reader)
        self.loop.wake()
        try:
            yield
        finally:
            self._readers.remove(reader)

    async def after(self, seq: int) -> list[Entry]:
        if seq + 1 in self._kept:
            return [self._kept[later] for later in range(seq + 1, self.end + 1)]
        return [Entry.of(entry) for entry in (await self._read(seq)).entries]

    async def head(self) -> int:
        """As the hub has it now."""
        return (await self._read(max(self.end, self.state.head))).state.head

    async def _read(self, after: int) -> StreamPage:
        return await self._bus.call(READ_STREAM, StreamQuery(after=after), patience=PATIENCE_SECONDS)

    def hear(self, signal: bytes) -> None:
        if self._readers and not self._take(StreamPage.model_validate_json(signal)):
            self.loop.wake()

    async def _tick(self) -> float | None:
        if not self._readers:
            return None
        return REPORT_SECONDS if self._take(await self._read(self.end)) else 0

    def _take(self, page: StreamPage) -> bool:
        """Pages may overlap and come in any order. False if messages are still missing."""
        for entry in page.entries:
            if entry.message.seq == self.end + 1:
                self._keep(Entry.of(entry))
        self.state = max(self.state, page.state, key=lambda state: (state.flips, state.head))
        for reader in self._readers:
            reader.set()
        return self.end >= self.state.head

    def _keep(self, entry: Entry) -> None:
        self._kept[entry.seq], self.end = entry, entry.seq
        self._kept_chars += len(entry.for_others)
        while self._kept_chars > _KEPT_CHARS:
            self._kept_chars -= len(self._kept.pop(self.end - len(self._kept) + 1).for_others)
