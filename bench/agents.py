"""The agents that several rows set to work."""

import json
from typing import Any

from websockets.asyncio.client import ClientConnection, connect

from bench.figures import expect
from bench.stack import Stack
from tests.doubles.model_server import ModelServer, cli

TEXT = ("The checkout fails when two orders reserve the last item at once. " * 5)[:300]


async def add_claude(stack: Stack, model: ModelServer) -> None:
    await stack.operator.send("PUT", "/secrets/claude", value=model.key)
    await stack.operator.post(
        "/agents",
        name="claude",
        harness="claude",
        base_url=model.url,
        command=[cli("claude")],
        secrets={"ANTHROPIC_API_KEY": "claude"},
    )


async def add_script(stack: Stack, name: str, script: str) -> None:
    await stack.operator.post("/agents", name=name, harness="command", command=["sh", "-ec", script])


def joining(port: int, token: str) -> connect:
    url = f"ws://127.0.0.1:{port}/api/v1/room/ws"
    return connect(url, additional_headers={"Authorization": f"Bearer {token}"}, proxy=None)


async def next_frame(socket: ClientConnection, kind: str) -> dict[str, Any]:
    while (frame := json.loads(await socket.recv()))["type"] != kind:
        expect(frame["type"] != "error", f"the room should take every frame: {frame}")
    return dict(frame)


async def say(socket: ClientConnection, client_id: str) -> None:
    await socket.send(json.dumps({"type": "send", "client_id": client_id, "text": f"{client_id} {TEXT}"}))


def client_id_of(message: dict[str, Any]) -> str:
    return str(message["text"].partition(" ")[0])


async def acknowledge(socket: ClientConnection, message: dict[str, Any]) -> None:
    await socket.send(json.dumps({"type": "ack", "seq": message["seq"]}))


async def hear(socket: ClientConnection) -> str:
    """Acknowledges the next message, and returns its `client_id`."""
    message = await next_frame(socket, "message")
    await acknowledge(socket, message)
    return client_id_of(message)
