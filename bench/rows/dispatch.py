"""How soon an idle sandbox takes a step that has become ready, against two job queues on the same PostgreSQL."""

import asyncio
import statistics
import time
from collections import defaultdict
from pathlib import Path

from bench.agents import add_script
from bench.baselines import ask_peer
from bench.figures import Figure, Target, expect, moment
from bench.stack import Stack, running

_WARM_UP = 6
_POLLING_SECONDS, _EAGER_POLLING_SECONDS = 0.1, 0.01


async def measure(folder: Path, count: int = 12, rounds: int = 3) -> list[Figure]:
    times: defaultdict[str, list[float]] = defaultdict(list)
    async with running(folder / "stack") as stack:
        await stack.add_project()
        await add_script(stack, "clock", "date +%s.%N")
        for _ in range(min(count, _WARM_UP)):
            await step_times(stack)
        for number in range(rounds):
            # New each time: a worker would take up the job in which the last was ended, and pass it off as the next.
            urls = {name: stack.add_database(f"{name}_{number}") for name in ("procrastinate", "dbos", "eager_dbos")}
            for _ in range(count):
                for name, milliseconds in (await step_times(stack)).items():
                    times[name].append(milliseconds)
            times["procrastinate"] += await ask_peer("with_procrastinate", "latency", urls["procrastinate"], count)
            times["dbos"] += await ask_peer("with_dbos", urls["dbos"], count, _POLLING_SECONDS)
            times["eager_dbos"] += await ask_peer("with_dbos", urls["eager_dbos"], count, _EAGER_POLLING_SECONDS)

    expect(all(min(samples) > 0 for samples in times.values()), "each job should start after it was enqueued")
    p50 = {name: statistics.median(samples) for name, samples in times.items()}
    name, ours = "step ready to the sandbox starting it, p50", p50["ready_to_claimed"]
    return [
        Figure(name, ours, "ms", "Procrastinate", p50["procrastinate"], Target("at most", 1.5), {"ms": dict(times)}),
        Figure(name, ours, "ms", "DBOS, polling every 100 ms", p50["dbos"], Target("under", 1)),
        Figure(name, ours, "ms", "DBOS, polling every 10 ms", p50["eager_dbos"]),
        Figure("`accept` to the agent's first command in a new workspace, p50", p50["accept_to_agent"], "ms"),
    ]


async def step_times(stack: Stack) -> dict[str, float]:
    """A step is ready when `run.offered` is emitted, before its commit; as a job is when `defer` is called."""
    queue = await stack.propose("Tell the time", ["What time is it?"])
    await asyncio.sleep(0.05)
    accepted = time.time()
    await stack.operator.post(f"/queues/{queue}/accept", steps_cap=1)
    await asyncio.sleep(0.25)  # Asking how it goes would compete with it.
    ended = await stack.closed(queue, "done", every=0.1)
    events = await stack.operator.items("/events", queue=queue)
    ready = next(moment(event["at"]) for event in events if event["type"] == "run.offered")
    [claimed] = [moment(line["timestamp"]) for line in stack.log("run claimed") if line["queue"] == queue]
    working = float(ended["steps"][0]["brief"])
    expect(accepted < ready < claimed < working, "the agent should run after its step was claimed")
    return {"ready_to_claimed": (claimed - ready) * 1000, "accept_to_agent": (working - accepted) * 1000}
