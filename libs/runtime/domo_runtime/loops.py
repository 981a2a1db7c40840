"""Loops that reconcile. A wake-up only saves waiting for the timer, so a lost one costs a delay and nothing more."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import structlog

from domo_contracts.errors import Unavailable
from domo_runtime.disks import full_disk_as_outage
from domo_runtime.logs import request_context
from domo_runtime.metrics import LOOP_FAILURES

log = structlog.get_logger(__name__)

T = TypeVar("T")


def backoff(first: float = 0.1, most: float = 5) -> Iterator[float]:
    while True:
        yield first
        first = min(most, first * 2)


async def patiently(
    work: Callable[[], Awaitable[T]],
    *,
    despite: type[Exception] = Unavailable,
    seconds: float = math.inf,
    waiting: Callable[..., object] | None = None,
) -> T:
    """Repeats `work` while it raises `despite`, for so many seconds. `waiting` is told each `cause`, as a log is."""
    deadline, delays = time.monotonic() + seconds, backoff()
    while True:
        try:
            return await work()
        except despite as error:
            if time.monotonic() > deadline:
                raise
            if waiting:
                waiting(cause=str(error))
        await asyncio.sleep(next(delays))


class Loop:
    """Calls `tick` at the start, when woken, and after `every` seconds, or sooner if `tick` returns fewer.

    A wake-up during a tick causes one more. A tick that raises is logged and tried again. After a tick it rests for
    `gather` seconds, so that a burst of wake-ups shares the next.
    """

    def __init__(
        self, name: str, tick: Callable[[], Awaitable[float | None]], *, every: float, gather: float = 0
    ) -> None:
        self._name = name
        self._tick = tick
        self._every = every
        self._gather = gather
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        delays = backoff()
        while True:
            self._woken.clear()
            with request_context():
                try:
                    with full_disk_as_outage():
                        asked = await self._tick()
                    pause, delays = self._every if asked is None else min(asked, self._every), backoff()
                except Unavailable as error:
                    pause = next(delays)
                    LOOP_FAILURES.labels(self._name, "unavailable").inc()
                    # A neighbour that is starting or restarting is not worth a line.
                    (log.warning if pause > 1 else log.debug)("waiting", loop=self._name, cause=error.detail)
                except Exception:
                    pause = next(delays)
                    LOOP_FAILURES.labels(self._name, "error").inc()
                    log.exception("tick failed", loop=self._name)
            # Python 3.11's `wait_for`, which libraries use, drops a cancellation that comes with its result.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError
            if self._gather:
                await asyncio.sleep(self._gather)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._woken.wait()


class Tasks:
    """Tasks that must not outlive their owner. One that raises is logged, and harms no other."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("task failed", exc_info=error)

    async def cancel(self) -> None:
        # Cancelled again and again, because a library's clean-up may swallow a cancellation.
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running, timeout=10)


@asynccontextmanager
async def background(*work: Coroutine[Any, Any, Any]) -> AsyncIterator[Tasks]:
    tasks = Tasks()
    for item in work:
        tasks.start(item)
    try:
        yield tasks
    finally:
        await tasks.cancel()
