"""How fast the room delivers: live to many agents, and a long replay to one."""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path

import httpx
from stack import PASSPHRASE, running
from websockets.asyncio.client import ClientConnection, connect

from domo_contracts import limits

AGENTS, PER_SECOND, SECONDS = 50, 20, 30
MISSED = 10_000
TEXT = ("The checkout fails when two orders reserve the last item at once. " * 5)[:300]
TARGET_P95_MS, TARGET_REPLAY_SECONDS = 50, 5


class Room:
    def __init__(self, operator: httpx.AsyncClient, door_port: int) -> None:
        self._operator = operator
        self._url = f"ws://127.0.0.1:{door_port}/api/v1/room/ws"

    async def add(self, name: str) -> str:
        reply = await self._operator.post("/agents", json={"name": name, "harness": "remote"})
        return str(reply.raise_for_status().json()["token"])

    def connect(self, token: str) -> connect:
        return connect(self._url, additional_headers={"Authorization": f"Bearer {token}"}, proxy=None)


async def next_frame(socket: ClientConnection, kind: str) -> dict[str, str]:
    while (frame := json.loads(await socket.recv()))["type"] != kind:
        if frame["type"] == "error":
            raise RuntimeError(frame)
    return dict(frame)


async def send(socket: ClientConnection, client_id: str) -> None:
    await socket.send(json.dumps({"type": "send", "client_id": client_id, "text": f"{client_id} {TEXT}"}))


async def receive(socket: ClientConnection) -> str:
    """Acknowledges the next message, and returns the `client_id` that its text begins with."""
    message = await next_frame(socket, "message")
    await socket.send(json.dumps({"type": "ack", "seq": message["seq"]}))
    return message["text"].partition(" ")[0]


async def live(room: Room) -> list[float]:
    """For each message, the seconds from when it was due to be sent until the last receiver had it."""
    count = PER_SECOND * SECONDS
    last: dict[int, float] = {}
    receivers: Counter[int] = Counter()

    async def listen(agent: int, socket: ClientConnection) -> None:
        for _ in range(count - len(range(agent, count, AGENTS))):
            number = int(await receive(socket))
            last[number] = time.monotonic()
            receivers[number] += 1

    async with AsyncExitStack() as stack, asyncio.TaskGroup() as group:
        sockets = [await stack.enter_async_context(room.connect(await room.add(f"live-{n}"))) for n in range(AGENTS)]
        for agent, socket in enumerate(sockets):
            group.create_task(listen(agent, socket))
        began = time.monotonic() + 1
        due = [began + number / PER_SECOND for number in range(count)]
        for number, at in enumerate(due):
            await asyncio.sleep(at - time.monotonic())
            await send(sockets[number % AGENTS], str(number))
    assert receivers == dict.fromkeys(range(count), AGENTS - 1)
    return [last[number] - at for number, at in enumerate(due)]


async def replay(room: Room) -> float:
    """The messages are really sent while it is away, which takes far longer than their replay."""
    absent, writer = await room.add("absent"), await room.add("writer")
    async with room.connect(absent) as socket:
        await next_frame(socket, "welcome")
    for first in range(0, MISSED, limits.FRAME_BURST):
        async with room.connect(writer) as socket:  # A new connection has a new burst.
            for number in range(first, min(MISSED, first + limits.FRAME_BURST)):
                await send(socket, str(number))
                await next_frame(socket, "sent")
    began = time.monotonic()
    async with room.connect(absent) as socket:
        received = [await receive(socket) for _ in range(MISSED)]
        seconds = time.monotonic() - began
    assert received == [str(number) for number in range(MISSED)]
    return seconds


async def measure(port: int, door_port: int) -> bool:
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}/api/v1", trust_env=False, timeout=60) as operator:
        session = (await operator.post("/session", json={"passphrase": PASSPHRASE})).raise_for_status()
        operator.headers["Authorization"] = f"Bearer {session.json()['token']}"
        (await operator.patch("/room", json={"turn_limit": limits.TURN_LIMIT})).raise_for_status()
        room = Room(operator, door_port)
        times = [seconds * 1000 for seconds in await live(room)]
        p95 = statistics.quantiles(times, n=20)[-1]
        print(f"{AGENTS} agents, {len(times)} messages at {PER_SECOND} a second, from send to the last receiver:")
        print(f"  median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms, slowest {max(times):.0f} ms", flush=True)
        seconds = await replay(room)
        print(f"replay of {MISSED:,} messages: {seconds:.2f} s")
    return p95 < TARGET_P95_MS and seconds < TARGET_REPLAY_SECONDS


def main() -> None:
    with tempfile.TemporaryDirectory() as name, running(Path(name)) as stack:
        met = asyncio.run(measure(stack.port, stack.door_port))
    if not met:
        sys.exit(f"The targets are a p95 under {TARGET_P95_MS} ms, and a replay under {TARGET_REPLAY_SECONDS} s.")


if __name__ == "__main__":
    main()
