"""Tells the hub of all this door's connections in one call, and learns from the reply which have ended or have mail.

If the door dies, the ACKs since its last report are lost, and those messages are delivered again.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from domo_contracts.room_socket import REPORT, REPORT_SECONDS, Joined, Report, Seat, Sighting, Standing
from domo_runtime.bus import Bus
from domo_runtime.loops import Loop

_GATHER_SECONDS = 0.25


@dataclass(eq=False)
class _Watched:
    seat: Seat
    tell: Callable[[Standing], None]
    gone: bool = False


class Reporter:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._watched: set[_Watched] = set()
        self._acks: dict[int, tuple[int, float]] = {}
        """Each member's highest ACK, and when it came. It outlasts the connection, for one that is back at once."""
        self.loop = Loop("door room reporter", self._tick, every=3600)

    @contextmanager
    def watching(self, joined: Joined, tell: Callable[[Standing], None]) -> Iterator[None]:
        member = joined.seat.member
        if not joined.acked <= self._acks.get(member, (-1, 0))[0] <= joined.state.head:
            self._acks[member] = joined.acked, time.monotonic()
        watched = _Watched(joined.seat, tell)
        self._watched.add(watched)
        self.loop.wake()
        try:
            yield
        finally:
            watched.gone = True
            self.loop.wake()

    def acked(self, member: int) -> int:
        return self._acks[member][0]

    def ack(self, member: int, seq: int) -> None:
        if seq > self.acked(member):
            self._acks[member] = seq, time.monotonic()
            self.loop.wake()

    async def report(self) -> None:
        if not (watched := list(self._watched)):
            return
        sightings = [self._sighting(one) for one in watched]
        standings = (await self._bus.call(REPORT, Report(sightings=sightings))).items
        for one, sighting, standing in zip(watched, sightings, standings, strict=True):
            if sighting.gone:
                self._watched.remove(one)
            else:
                one.tell(standing)

    def _sighting(self, watched: _Watched) -> Sighting:
        seq, at = self._acks[watched.seat.member]
        return Sighting(seat=watched.seat, acked=seq, acked_ago=time.monotonic() - at, gone=watched.gone)

    async def _tick(self) -> float | None:
        if not self._watched:
            return None
        await self.report()
        await asyncio.sleep(_GATHER_SECONDS)
        return REPORT_SECONDS
