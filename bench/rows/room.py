"""How soon a message reaches the whole room, against one commit and a bare broadcast."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from websockets.asyncio.client import ClientConnection

from bench import baselines
from bench.agents import acknowledge, client_id_of, joining, next_frame, say
from bench.figures import Figure, Target, expect, percentile
from bench.stack import running
from bench.usage import ProcessorTime
from domo_cli.stack.ports import free_port
from domo_contracts import limits

_PER_SECOND = 20
_WARM_UP = 10


async def measure(folder: Path, agents: int = 50, messages: int = 100, rounds: int = 4) -> list[Figure]:
    ours, theirs = [], []
    async with running(folder / "stack") as stack, AsyncExitStack() as parts:
        await stack.operator.send("PATCH", "/room", turn_limit=limits.TURN_LIMIT)
        port, processor = await parts.enter_async_context(_bare(stack.add_database("bare"))), ProcessorTime(stack)
        room, bare = [], []
        for number in range(agents):
            token = await stack.add_remote_agent(f"agent-{number}")
            room.append(await parts.enter_async_context(joining(stack.door_port, token)))
            bare.append(await parts.enter_async_context(joining(port, "none")))
        for socket in (*room, *bare):
            await next_frame(socket, "welcome")
        await _talk(room, range(-_WARM_UP, 0), acks=True)
        await _talk(bare, range(-_WARM_UP, 0), acks=False)
        for first in range(0, messages * rounds, messages):
            with processor.counting():
                ours += await _talk(room, range(first, first + messages), acks=True)
            theirs += await _talk(bare, range(first, first + messages), acks=False)
        expect((await stack.operator.get("/room"))["head"] == _WARM_UP + len(ours), "each message should be stored")
    details = {
        "p50_ms": percentile(ours, 50),
        "bare_p50_ms": percentile(theirs, 50),
        "cpu_ms_a_message": processor.milliseconds_per(len(ours)),
    }
    name, against = f"room, send to the last of {agents} agents, p95", "a commit and a bare broadcast"
    return [Figure(name, percentile(ours, 95), "ms", against, percentile(theirs, 95), Target("at most", 3), details)]


async def _talk(sockets: list[ClientConnection], numbers: range, *, acks: bool) -> list[float]:
    """The agents send in turn. For each message, the milliseconds from when it was due until the last had it."""
    last: dict[int, float] = {}
    receivers: Counter[int] = Counter()
    everywhere = {number: asyncio.Event() for number in numbers}

    async def listen(agent: int, socket: ClientConnection) -> None:
        for _ in (number for number in numbers if number % len(sockets) != agent):
            message = await next_frame(socket, "message")
            number = int(client_id_of(message))
            last[number] = time.monotonic()
            receivers[number] += 1
            if receivers[number] == len(sockets) - 1:
                everywhere[number].set()
            if acks:
                # These agents share a process, in which one's ACK would hold up the next one's reading.
                await everywhere[number].wait()
                await acknowledge(socket, message)

    began = time.monotonic() + 0.2
    due = {number: began + (number - numbers.start) / _PER_SECOND for number in numbers}
    async with asyncio.timeout(len(numbers) / _PER_SECOND + 120), asyncio.TaskGroup() as group:
        for agent, socket in enumerate(sockets):
            group.create_task(listen(agent, socket))
        for number, at in due.items():
            await asyncio.sleep(at - time.monotonic())
            await say(sockets[number % len(sockets)], str(number))
    expect(receivers == dict.fromkeys(numbers, len(sockets) - 1), "all but its sender should get a message, once")
    return [(last[number] - at) * 1000 for number, at in due.items()]


@asynccontextmanager
async def _bare(url: str) -> AsyncIterator[int]:
    port, program = free_port(), baselines.FOLDER / "broadcast.py"
    server = await asyncio.create_subprocess_exec(
        sys.executable, program, url, str(port), stdout=asyncio.subprocess.PIPE
    )
    try:
        expect(server.stdout and await server.stdout.readline(), "the bare server should start")
        yield port
    finally:
        server.kill()
        await server.communicate()
