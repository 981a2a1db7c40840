"""How soon an agent that was away has all that it missed in the room."""

import time
from pathlib import Path

from bench.agents import hear, joining, next_frame, say
from bench.figures import Figure, expect
from bench.stack import running
from domo_contracts import limits


async def measure(folder: Path, missed: int = 10_000) -> list[Figure]:
    """The messages are really sent while it is away, which takes far longer than their replay."""
    async with running(folder / "stack") as stack:
        await stack.operator.send("PATCH", "/room", turn_limit=limits.TURN_LIMIT)
        absent = await stack.add_remote_agent("absent")
        async with joining(stack.door_port, absent) as socket:
            await next_frame(socket, "welcome")
        for first in range(0, missed, limits.FRAME_BURST):
            writer = await stack.add_remote_agent(f"writer-{first}")  # Each has a burst of its own.
            async with joining(stack.door_port, writer) as socket:
                for number in range(first, min(missed, first + limits.FRAME_BURST)):
                    await say(socket, str(number))
                    await next_frame(socket, "sent")
        began = time.monotonic()
        async with joining(stack.door_port, absent) as socket:
            received = [await hear(socket) for _ in range(missed)]
            seconds = time.monotonic() - began
    expect(received == [str(number) for number in range(missed)], "each message should come once, and in order")
    return [Figure(f"room, replay of {missed:,} missed messages", seconds, "s")]
