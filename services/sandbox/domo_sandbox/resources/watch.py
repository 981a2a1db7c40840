"""Watches one run's commands, and says when one has passed a limit.

Processes are sampled every second. Walking a workspace costs far more, so it is done rarely, and at once only when the
whole disk has grown by as much as the workspace had left.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

from domo_contracts.orders import Terms
from domo_contracts.resources import MEGABYTE
from domo_contracts.runs import EndCause
from domo_runtime.loops import Loop, background
from domo_sandbox.resources import disk, processes
from domo_sandbox.resources.excess import Excess

_SAMPLE_SECONDS = 1
_SLOWEST_SAMPLE_SECONDS = 5
_SAMPLE_REST = 50
_WALK_SECONDS = 60
_WALK_REST, _URGENT_REST = 500, 4
"""Each rest is so many times as long as the work before it."""
_LEEWAY_BYTES = 8 * MEGABYTE


class Instruments:
    """What all of a sandbox's watches share, so that measuring takes one thread and two `du` at most."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1, "sampling")
        self.census = processes.Census()
        self.routine_walk, self.urgent_walk = asyncio.Lock(), asyncio.Lock()


class Watch:
    def __init__(self, terms: Terms, root: Path, instruments: Instruments) -> None:
        self._terms, self._root, self._instruments = terms, root, instruments
        self._overfull = root / "overfull"
        """Has the workspace's size at its last stop, until it is back under the limit."""
        self._printed = 0
        self._size, self._unlinked = disk.Size(), 0
        self._disk_used = self._grown = 0
        self._suspect = asyncio.Event()
        self.passed: asyncio.Future[Excess] = asyncio.get_running_loop().create_future()

    def largest_file(self) -> int:
        """For the kernel, against a write that is faster than a sample. It is over the limit, so a walk sees it."""
        return 2 * self._most_disk()

    def _most_disk(self) -> int:
        """A workspace that was stopped for its size may stay so large and grow a little, so that it can be cleaned."""
        limit = self._terms.disk_mb * MEGABYTE
        found = int(self._overfull.read_text() or 0) if self._overfull.exists() else 0
        return found + limit // 10 + _LEEWAY_BYTES if found > limit else limit

    def counting(self, read: Callable[[bytes], None]) -> Callable[[bytes], None]:
        """For a stream of output."""

        def count(data: bytes) -> None:
            self._printed += len(data)
            if self._printed > (limit := self._terms.output_mb * MEGABYTE):
                self._pass(Excess(EndCause.OUTPUT_LIMIT, self._printed, limit))
            read(data)

        return count

    @asynccontextmanager
    async def over(self, supervisor: int) -> AsyncIterator[None]:
        self._disk_used = disk.used_on_disk(self._root)
        sampling = Loop("sample", lambda: self._sample(supervisor), every=_SLOWEST_SAMPLE_SECONDS)
        walking = Loop("walk", self._walk_in_turn, every=3600)
        suspecting = Loop("walk", self._walk_if_suspect, every=0)

        async def soon(loop: Loop) -> None:
            await asyncio.sleep(_SAMPLE_SECONDS)  # A short command costs nothing.
            await loop.run()

        async with background() as tasks:
            for loop in (sampling, walking, suspecting):
                tasks.start(soon(loop))
            yield

    async def excess(self, *, failed: bool) -> Excess | None:
        """Once the command's processes are gone. One that failed may have met the kernel's limit on a file's size."""
        self._unlinked = 0
        if failed and (not self.passed.done() or self.passed.result().cause == EndCause.DISK_LIMIT):
            await self._walk()
        excess = self.passed.result() if self.passed.done() else None
        if excess and excess.cause == EndCause.DISK_LIMIT:
            self._overfull.write_text(str(self._size.total))
        return excess

    def _pass(self, excess: Excess) -> None:
        if not self.passed.done():
            self.passed.set_result(excess)

    async def _sample(self, supervisor: int) -> float:
        loop = asyncio.get_running_loop()
        excess, self._unlinked, used, cost = await loop.run_in_executor(
            self._instruments.thread, self._look, supervisor
        )
        if excess:
            self._pass(excess)
        # Only rises are added up, so that what a neighbour deletes hides no more than one second's growth.
        self._grown, self._disk_used = self._grown + max(0, used - self._disk_used), used
        if self._size.total + self._grown + self._unlinked > self._most_disk():
            self._suspect.set()
        return max(_SAMPLE_SECONDS, _SAMPLE_REST * cost)

    def _look(self, supervisor: int) -> tuple[Excess | None, int, int, float]:
        found, threads = self._instruments.census.below(supervisor), Counter[str]()
        began, most_memory = time.thread_time(), self._terms.memory_mb * MEGABYTE
        for process in found:
            threads[process.name] += process.threads
        if threads.total() > self._terms.processes:
            return Excess(EndCause.PROCESS_LIMIT, threads.total(), self._terms.processes, threads), 0, 0, 0
        footprint = processes.footprint(found, most_memory)
        memory = sum(footprint.memory.values())
        excess = Excess(EndCause.MEMORY_LIMIT, memory, most_memory, footprint.memory) if memory > most_memory else None
        return excess, footprint.unlinked, disk.used_on_disk(self._root), time.thread_time() - began

    async def _walk_in_turn(self) -> float:
        async with self._instruments.routine_walk:
            return max(_WALK_SECONDS, _WALK_REST * await self._walk())

    async def _walk_if_suspect(self) -> None:
        await self._suspect.wait()
        async with self._instruments.urgent_walk:
            seconds = await self._walk()
        self._suspect.clear()
        await asyncio.sleep(_URGENT_REST * seconds)

    async def _walk(self) -> float:
        """Returns how long it took."""
        began, unlinked, grown = time.monotonic(), self._unlinked, self._grown
        self._size = await disk.measure(self._root)
        self._grown = max(0, self._grown - grown)
        used, limit = self._size.total + unlinked, self._terms.disk_mb * MEGABYTE
        if used > self._most_disk():
            self._pass(Excess(EndCause.DISK_LIMIT, used, limit, self._size.parts | {"deleted, but open": unlinked}))
        elif used <= limit:
            self._overfull.unlink(missing_ok=True)
        return time.monotonic() - began
