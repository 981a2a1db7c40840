"""Whether the inbox stays quick while many caged runs print."""

import asyncio
import random
import time
from pathlib import Path

from bench.agents import TEXT, add_script
from bench.figures import Figure, Target, expect, percentile
from bench.stack import Stack, running, until
from bench.usage import ProcessorTime, memory

_LINES_A_SECOND = 10
_LINE = TEXT[:99]
# Its own timer, since `sleep` would start a process for each line.
_PRINT = (
    f"""exec perl -e '$| = 1; while (1) {{ print "{_LINE}\\n"; select undef, undef, undef, {1 / _LINES_A_SECOND} }}'"""
)
_PROPOSALS = 5
_PAUSE_SECONDS = 0.1


async def measure(folder: Path, runs: int = 50, visits: int = 200) -> list[Figure]:
    """Half of the idle visits are before the runs, and half after."""
    async with running(folder / "stack") as stack:
        await stack.add_project()
        await add_script(stack, "printer", _PRINT)
        await stack.operator.send("PATCH", "/settings", external_slots=runs)
        for number in range(_PROPOSALS):
            await stack.propose(f"Proposal {number}", [TEXT])
        await _visit(stack, min(visits, 10))
        idle, idle_memory = await _visit(stack, visits // 2), memory(stack)

        queues = [await stack.start("Print", ["Go on printing"]) for _ in range(runs)]
        await until("every run should print", lambda: _all_print(stack, runs), every=1)
        before, began, processor = await _lines(stack), time.monotonic(), ProcessorTime(stack)
        with processor.counting():
            busy = await _visit(stack, visits)
        seconds, busy_memory, after = time.monotonic() - began, memory(stack), await _lines(stack)
        expect(after.keys() == before.keys(), "the same runs should have gone on throughout")
        slowest = min(after[run] - before[run] for run in before)
        expect(slowest >= (seconds - 2) * _LINES_A_SECOND * 0.8, "each transcript should keep up with its run")

        for queue in queues:
            await stack.operator.post(f"/queues/{queue}/cancel")
        await until("every run should end", lambda: _all_ended(stack, runs), every=1)
        idle += await _visit(stack, visits // 2)
    details = {
        "p50_ms": percentile(busy, 50),
        "idle_p50_ms": percentile(idle, 50),
        "lines_stored_a_second": (sum(after.values()) - sum(before.values())) / seconds,
        "cpu_ms_a_second": processor.milliseconds_per(seconds),
        "mb": busy_memory,
        "idle_mb": idle_memory,
    }
    name, baseline = f"inbox, p95, during {runs} caged runs that stream output", percentile(idle, 95)
    return [Figure(name, percentile(busy, 95), "ms", "the idle stack", baseline, Target("at most", 3), details)]


async def _visit(stack: Stack, count: int) -> list[float]:
    times, chance = [], random.Random(0)
    for _ in range(count):
        await asyncio.sleep(chance.uniform(0, _PAUSE_SECONDS))
        times.append(await stack.page("/ui", f"Proposal {_PROPOSALS - 1}"))
    return times


async def _lines(stack: Stack) -> dict[int, int]:
    """How many are stored, for each run that is going."""
    return {
        run["id"]: sum(
            entry["text"].count(_LINE) for entry in await stack.operator.items(f"/runs/{run['id']}/transcript")
        )
        for run in await stack.operator.items("/runs", state="running")
    }


async def _all_print(stack: Stack, runs: int) -> bool:
    return sum(lines > 0 for lines in (await _lines(stack)).values()) == runs


async def _all_ended(stack: Stack, runs: int) -> bool:
    return len(await stack.operator.items("/runs", state="ended")) == runs
