"""A run's transcript on its way to the engine.

Adding never waits, since a worker's output must always be drained. What the engine has not taken yet is bounded as the
stored transcript is: the head is kept, and after it the newest entries push out the oldest.
"""

import asyncio
import itertools
import math
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime

import structlog

from domo_contracts import limits
from domo_contracts.errors import DomoError, LeaseLost
from domo_contracts.orders import Lease
from domo_contracts.transcripts import APPEND_TRANSCRIPT, Chunk, Entry, EntryKind, TranscriptEntry
from domo_contracts.values import clipped, storable
from domo_runtime.bus import Bus
from domo_runtime.redaction import Redactor

log = structlog.get_logger(__name__)

_GATHER_SECONDS, _LONGEST_GATHER_SECONDS = 0.1, 1
"""A chunk costs the engine the same whatever it holds. So a run that never pauses sends fewer, and larger ones."""
_LABEL_CHARS = 200
_ENTRY_OVERHEAD = 100
"""So that a flood of empty entries is bounded too."""


def _weight(entry: Entry) -> int:
    return len(entry.text) + _ENTRY_OVERHEAD


class Transcript:
    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        self._indexes = itertools.count(1)
        self._head: deque[TranscriptEntry] = deque()
        self._tail: deque[TranscriptEntry] = deque()
        self._head_room = limits.TRANSCRIPT_HEAD_CHARS
        self._tail_weight = 0
        self._output = ""
        self._added = asyncio.Event()
        self._closed = asyncio.Event()

    def fit(self, text: str, limit: int) -> str:
        """Redacted first, so that no cut can leave half a secret."""
        return storable(clipped(self.redactor(text), limit))

    def add(self, entry: Entry) -> None:
        self._seal_output()
        self._keep(
            entry.kind,
            self.fit(entry.text, limits.ENTRY_CHARS),
            entry.tool and self.fit(entry.tool, _LABEL_CHARS),
            entry.call_id and self.fit(entry.call_id, _LABEL_CHARS),
            entry.failed,
        )

    def notice(self, text: str) -> None:
        self.add(Entry(kind=EntryKind.NOTICE, text=text))

    def add_output(self, text: str) -> None:
        """Plain output, redacted already. Pieces that follow each other closely share an entry."""
        text, start = self._output + storable(text), 0
        while len(text) - start > limits.ENTRY_CHARS:
            end = text.rfind("\n", start, start + limits.ENTRY_CHARS) + 1 or start + limits.ENTRY_CHARS
            self._keep(EntryKind.OUTPUT, text[start:end])
            start = end
        self._output = text[start:]
        self._added.set()

    def take(self) -> list[TranscriptEntry]:
        """The next chunk's entries."""
        self._seal_output()
        entries: list[TranscriptEntry] = []
        room = limits.CHUNK_CHARS
        while (waiting := self._head or self._tail) and len(entries) < limits.PAGE_ITEMS:
            if (room := room - len(waiting[0].text)) < 0:
                break
            entries.append(waiting.popleft())
            if waiting is self._tail:
                self._tail_weight -= _weight(entries[-1])
        return entries

    def close(self) -> None:
        self._closed.set()
        self._added.set()

    async def send(self, bus: Bus, lease: Lease) -> None:
        """Returns once the transcript is closed and stored, or the lease is lost."""
        gather, is_behind = 0.0, False
        while not self._closed.is_set() or self._head or self._tail or self._output:
            if not (self._closed.is_set() or is_behind):
                gather = await self._gather(gather)
            entries = self.take()
            is_behind = bool(self._head or self._tail)
            self._added.clear()
            try:
                if entries:
                    await bus.call(APPEND_TRANSCRIPT, Chunk(lease=lease, entries=entries), patience=math.inf)
            except LeaseLost:
                return
            except DomoError as error:
                log.error("a part of a transcript is lost", run=lease.run, cause=error.detail)

    async def _gather(self, before: float) -> float:
        """Waits for something to send, and then for more. Returns for how long: twice `before`, unless it paused."""
        began = time.monotonic()
        await self._added.wait()
        paused = time.monotonic() - began > _LONGEST_GATHER_SECONDS
        seconds = _GATHER_SECONDS if paused else min(max(2 * before, _GATHER_SECONDS), _LONGEST_GATHER_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._closed.wait()
        return seconds

    def _seal_output(self) -> None:
        if self._output:
            self._keep(EntryKind.OUTPUT, self._output)
            self._output = ""

    def _keep(
        self, kind: EntryKind, text: str, tool: str | None = None, call_id: str | None = None, failed: bool = False
    ) -> None:
        index, now = next(self._indexes), datetime.now(UTC)
        entry = TranscriptEntry(index=index, at=now, kind=kind, text=text, tool=tool, call_id=call_id, failed=failed)
        if self._head_room > 0:
            self._head_room -= _weight(entry)
            self._head.append(entry)
        else:
            self._tail.append(entry)
            self._tail_weight += _weight(entry)
            while self._tail_weight > limits.TRANSCRIPT_TAIL_CHARS:
                self._tail_weight -= _weight(self._tail.popleft())
        self._added.set()
