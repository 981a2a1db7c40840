"""How many steps a second free agents book and deliver, against Procrastinate's jobs on the same PostgreSQL."""

import asyncio
import statistics
import time
from pathlib import Path

from bench.baselines import ask_peer
from bench.figures import Figure, Target, expect
from bench.stack import Api, Stack, running
from bench.usage import ProcessorTime

_JOBS_PER_STEP = 10
"""So that Procrastinate, too, runs for seconds."""


async def measure(folder: Path, agents: int = 20, steps: int = 10, rounds: int = 3) -> list[Figure]:
    ours, theirs, count = [], [], agents * steps
    async with running(folder / "stack") as stack:
        await stack.add_project()
        url, processor = stack.add_database("procrastinate"), ProcessorTime(stack)
        crew = [Api(stack.door, await stack.add_remote_agent(f"agent-{number}")) for number in range(agents)]
        await steps_a_second(stack, crew, 1, ProcessorTime(stack))
        for _ in range(rounds):
            ours.append(await steps_a_second(stack, crew, steps, processor))
            jobs = count * _JOBS_PER_STEP
            theirs.append(jobs / await ask_peer("with_procrastinate", "drain", url, jobs, agents))
    details = {"steps": ours, "jobs": theirs, "cpu_ms_a_step": processor.milliseconds_per(count * rounds)}
    figure, baseline = statistics.median(ours), statistics.median(theirs)
    name = f"book and deliver through the door, {agents} agents"
    return [Figure(name, figure, "a second", "Procrastinate's jobs", baseline, Target("at least", 0.4), details)]


async def steps_a_second(stack: Stack, crew: list[Api], steps: int, processor: ProcessorTime) -> float:
    """Each agent works through a queue of its own."""

    async def work(agent: Api, step_ids: list[int]) -> None:
        for step in step_ids:
            booked = await agent.post("/book", step=step)
            receipt = await agent.post("/deliver", booking=booked["booking"], brief=f"Did step {step}.")
            expect(receipt["state"] == "done", "each delivery should pass its review")

    queues = [await stack.start("Errands", ["Run an errand"] * steps, role="free") for _ in crew]
    plans = [[step["id"] for step in (await stack.operator.get(f"/queues/{queue}"))["steps"]] for queue in queues]
    with processor.counting():
        began = time.monotonic()
        await asyncio.gather(*map(work, crew, plans))
        seconds = time.monotonic() - began
    for queue in queues:
        expect((await stack.closed(queue, "done"))["steps_used"] == steps, "each step should be counted once")
    return len(crew) * steps / seconds
