"""How long `domo up` takes to be ready, and what the idle stack uses."""

import asyncio
import statistics
from pathlib import Path

from bench.figures import Figure
from bench.stack import running
from bench.usage import ProcessorTime, memory


async def measure(folder: Path, warm_starts: int = 5, idle_seconds: float = 60) -> list[Figure]:
    starts = []
    for _ in range(warm_starts):
        async with running(folder / "stack") as stack:
            starts.append(stack.start_seconds)
    async with running(folder / "stack") as stack:
        first, *warm = *starts, stack.start_seconds
        processor = ProcessorTime(stack)
        with processor.counting():
            await asyncio.sleep(idle_seconds)
        held, busy = memory(stack), processor.milliseconds_per(idle_seconds)
    return [
        Figure("first start, until `/readyz` is 200", first, "s"),
        Figure(f"warm start, median of {len(warm)}", statistics.median(warm), "s", details={"seconds": warm}),
        Figure(f"memory after {idle_seconds:g} idle seconds", sum(held.values()), "MB", details=held),
        Figure("processor time meanwhile", sum(busy.values()) / 10, "% of a core", details={"ms_a_second": busy}),
    ]
