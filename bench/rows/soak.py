"""Whether memory grows under an hour of light load."""

import asyncio
import itertools
import statistics
import time
from pathlib import Path
from typing import Any

from bench.agents import add_claude, add_script, hear, joining, next_frame, say
from bench.figures import Figure, Target, expect
from bench.stack import PROJECT, Api, Stack, running, until
from bench.usage import memory
from domo_contracts import limits
from tests.doubles.model_server import Mcp, ModelServer, Run
from tests.support.repositories import git

_COMMIT = "date +%s%N >> log.txt && git add log.txt && git commit --quiet --message Log"
_CLAUDE_EVERY = 4
_MESSAGES = 10


async def measure(folder: Path, seconds: float = 3600, early: float = 300, round_seconds: float = 30) -> list[Figure]:
    """Memory is read after each round. A figure is the median of three readings."""
    readings: list[dict[str, Any]] = []
    with ModelServer() as model:
        model.always(Run(_COMMIT), Mcp("deliver", {"brief": "Logged."}))
        async with running(folder / "soak") as stack:
            remote = await stack.add_project(check="test -s log.txt")
            tokens = await _prepare(stack, model)
            began = time.monotonic()
            for number in itertools.count():
                await _round(stack, tokens, number)
                await asyncio.sleep(began + (number + 1) * round_seconds - time.monotonic())
                at = time.monotonic() - began
                own = memory(stack, ("Pss_Anon", "Pss_Shmem"))
                readings.append({"seconds": round(at), "pss": memory(stack), "own": own})
                if at >= seconds:
                    break
            landed = int(git(remote, "rev-list", "--count", "main")) - 1
            expect(landed == 2 * len(readings), f"both commits of each round should have landed, not {landed}")

    def around(moment: float, kind: str) -> float:
        nearest = sorted(readings, key=lambda reading: abs(reading["seconds"] - moment))[:3]
        return float(statistics.median(sum(reading[kind].values()) for reading in nearest))

    name = f"memory after {seconds / 60:.0f} minutes of light load"
    against, target = f"after {early / 60:.0f} minutes", Target("under", 1.1)
    # A program's share of a mapped file moves with whatever else on the machine maps it.
    return [
        Figure(f"{name}, {what}", around(seconds, kind), "MB", against, around(early, kind), target, details)
        for what, kind, details in (("PSS", "pss", {"readings": readings}), ("without mapped files", "own", {}))
    ]


async def _prepare(stack: Stack, model: ModelServer) -> list[str]:
    await add_claude(stack, model)
    await add_script(stack, "script", f"seq 500; {_COMMIT}")
    await stack.operator.send("PATCH", "/room", turn_limit=limits.TURN_LIMIT)
    await stack.operator.post("/cron", project=PROJECT, name="ls", schedule="* * * * *", timezone="UTC", command="ls")
    return [await stack.add_remote_agent(name) for name in ("writer", "reader")]


async def _round(stack: Stack, tokens: list[str], number: int) -> None:
    """With a tab open: a caged queue lands, a free agent delivers, two agents talk, and the operator looks around."""
    async with stack.browser.stream("GET", "/ui/live") as tab:
        tab.raise_for_status()
        agent = "script" if number % _CLAUDE_EVERY else "claude"
        queue = await stack.start(f"Logbook {number}", ["Write the log", "Write it again"], agent=agent)
        await stack.closed(queue, "landed", every=1)
        await _deliver(stack, Api(stack.door, tokens[0]), number)
        await _talk(stack, tokens, number)
        for path in ("/ui/queues", f"/ui/queues/{queue}", f"/ui/queues?q=logbook+{number}"):
            await stack.page(path, f"Logbook {number}")
        for path in ("/ui", "/ui/overview", "/ui/room", f"/ui/queues/{queue}/diff"):
            await stack.page(path, "</html>")


async def _deliver(stack: Stack, agent: Api, number: int) -> None:
    queue = await stack.start(f"Errand {number}", ["Look around"], role="free")
    [free] = await until("the step should be free", lambda: agent.items("/free"))
    await agent.post("/book", step=free["step"])
    await agent.get("/assignment")
    await agent.post("/deliver", brief="Looked around.")
    await stack.closed(queue, "done")


async def _talk(stack: Stack, tokens: list[str], number: int) -> None:
    async with joining(stack.door_port, tokens[0]) as writer, joining(stack.door_port, tokens[1]) as reader:
        await next_frame(reader, "welcome")
        for client_id in (f"{number}-{message}" for message in range(_MESSAGES)):
            await say(writer, client_id)
            await next_frame(writer, "sent")
            # The last of the round before may come again, if its ACK was not yet stored.
            while await hear(reader) != client_id:
                pass
