"""Tells the hub of all this door's connections in one call, and learns from the reply which have ended or have mail.

If the door dies, the ACKs since its last report are lost, and those messages are delivered again.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from domo_contracts.room_socket import REPORT, REPORT_SECONDS, Joined, Report, Seat, Sighting, Standing
from domo_runtime.bus import Bus
from domo_runtime.loops import Loop

_GATHER_SECONDS = 0.25
_HAND_OVER_SECONDS = 3
"""How long a connection waits for the last ACKs of the one before it, whose door may have died."""


@dataclass(eq=False)
class _Watched:
    seat: Seat
    tell: Callable[[Standing], None]
    gone: bool = False
    handed_over: asyncio.Event = field(default_factory=asyncio.Event)

    def follows(self, other: "_Watched") -> bool:
        return (self.seat.member, self.seat.epoch) == (other.seat.member, other.seat.epoch + 1)


class Reporter:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._watched: set[_Watched] = set()
        self._acks: dict[int, tuple[int, float]] = {}
        """Each member's highest ACK, and when it came. It outlasts the connection, for one that is back at once."""
        self.loop = Loop("door room reporter", self._tick, every=3600)
        self._hurried = asyncio.Event()

    def hurry(self) -> None:
        """ACKs are gathered, but someone may be waiting for this report."""
        self._hurried.set()
        self.loop.wake()

    @asynccontextmanager
    async def watching(self, joined: Joined, tell: Callable[[Standing], None]) -> AsyncIterator[None]:
        """Once it is entered, `acked` has the ACKs of the member's last connection, at whichever door that was."""
        member = joined.seat.member
        if not joined.acked <= self._acks.get(member, (-1, 0))[0] <= joined.state.head:
            self._acks[member] = joined.acked, time.monotonic()
        watched = _Watched(joined.seat, tell)
        self._watched.add(watched)
        self.hurry()
        try:
            if not (joined.handed_over or any(one.gone and watched.follows(one) for one in self._watched)):
                with suppress(TimeoutError):
                    async with asyncio.timeout(_HAND_OVER_SECONDS):
                        await watched.handed_over.wait()
            yield
        finally:
            watched.gone = True
            for one in self._watched:
                if one.follows(watched):
                    one.handed_over.set()
            self.hurry()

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
                self.ack(one.seat.member, standing.acked)  # Another door may have reported a later one.
                one.tell(standing)
                if standing.handed_over:
                    one.handed_over.set()

    def _sighting(self, watched: _Watched) -> Sighting:
        seq, at = self._acks[watched.seat.member]
        return Sighting(seat=watched.seat, acked=seq, acked_ago=time.monotonic() - at, gone=watched.gone)

    async def _tick(self) -> float | None:
        if not self._watched:
            return None
        self._hurried.clear()
        await self.report()
        with suppress(TimeoutError):
            async with asyncio.timeout(_GATHER_SECONDS):
                await self._hurried.wait()
        return REPORT_SECONDS
