"""Tells the engine which hosts a run was refused. A worker that tries in a loop costs one report a second."""

import asyncio
import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from domo_contracts import limits
from domo_contracts.egress import RECORD_REFUSALS, Refusals
from domo_contracts.refused_hosts import Refusal
from domo_runtime.bus import Bus
from domo_runtime.loops import Tasks

_PAUSE_SECONDS = 1
_WAIT_SECONDS = 2


@dataclass
class _Series:
    """A run's refusals since the last pause in them."""

    unsent: Counter[Refusal] = field(default_factory=Counter)
    stored: dict[Refusal, asyncio.Event] = field(default_factory=dict)
    news: asyncio.Event = field(default_factory=asyncio.Event)


class Recorder:
    def __init__(self, bus: Bus, tasks: Tasks) -> None:
        self._bus = bus
        self._tasks = tasks
        self._series: dict[int, _Series] = {}

    async def record(self, run: int, refusal: Refusal) -> None:
        """Returns once the engine knows of the host, so a run that fails on it has it on record. Or else soon."""
        if run not in self._series:
            self._series[run] = _Series()
            self._tasks.start(self._report(run))
        series = self._series[run]
        if refusal not in series.stored:
            if len(series.stored) >= limits.REFUSED_HOSTS:
                return
            series.stored[refusal] = asyncio.Event()
            series.news.set()
        series.unsent[refusal] += 1
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                await series.stored[refusal].wait()

    async def _report(self, run: int) -> None:
        series = self._series[run]
        try:
            while series.unsent:
                sending, series.unsent = series.unsent, Counter()
                series.news.clear()
                await self._bus.call(
                    RECORD_REFUSALS, Refusals(run=run, counts=list(sending.items())), patience=math.inf
                )
                for refusal in sending:
                    series.stored[refusal].set()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PAUSE_SECONDS):
                        await series.news.wait()
        finally:
            del self._series[run]
