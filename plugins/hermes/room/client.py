"""The socket to the hub.

Whenever the process dies: a message is in the store before its ACK leaves, and a reply stays in the store, with one
`client_id`, until the hub has it.
"""

import asyncio
import json
import logging
import random
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from .store import LOCAL, Entry, Message, Store, storable

logger = logging.getLogger(__name__)

Frame = dict[str, Any]

PATH = "/api/v1/room/ws"
MAX_TEXT = 100_000
MAX_FRAME = 4 * 2**20
MAX_DETAIL = 500
MAX_CHOICE = 200
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0
REPLY_SECONDS = 60.0

_REPLIES = ("sent", "requested", "settled", "error")
_NEW_TOKEN = "Get a new one with `domo agents token NAME`, and put it in DOMO_TOKEN."
_FINAL_CLOSES = {
    4001: "Another program has joined the room with this token. Give each its own agent and token.",
    4003: f"The room's token was revoked or replaced. {_NEW_TOKEN}",
}


class ShutOut(Exception):
    """Trying again would not help. The message says what would."""


def socket_url(door: str) -> str:
    """From the door's address, or from the socket's own."""
    with suppress(ValueError):
        parts = urlsplit(door.strip())
        scheme = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}.get(parts.scheme)
        if scheme and parts.hostname and parts.port != 0:
            return f"{scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix(PATH)}{PATH}"
    raise ShutOut("DOMO_DOOR must be the door's address, such as https://door.example.org or http://127.0.0.1:7807.")


@dataclass
class _Request:
    frame: Frame
    on_answer: Callable[[str | None], None]
    committed: bool = False


class Client:
    def __init__(self, door: str, token: str, store: Store) -> None:
        self._url, self._token, self._store = socket_url(door), token.strip(), store
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise ShutOut(f"DOMO_TOKEN does not hold a token. {_NEW_TOKEN}")
        self.name = ""
        """The member's own, once `welcomed`."""
        self.welcomed = asyncio.Event()
        self.arrived = asyncio.Event()
        """Set when the inbox has grown. Its reader clears it."""
        self._requests: dict[str, _Request] = {}
        self._status: Frame = {"type": "status", "state": "idle"}
        self._statuses: deque[Frame] = deque(maxlen=20)
        self._unstored: list[Message] = []
        self._awaited: tuple[str, asyncio.Future[Frame]] | None = None
        self._to_report, self._to_deliver = asyncio.Event(), asyncio.Event()
        self._pause = FIRST_PAUSE

    def note(self, text: str) -> None:
        """Put something from the agent's own machine in its inbox."""
        self._receive([Message(None, datetime.now(UTC), LOCAL, "", text)])

    def finish(self, entries: Sequence[Entry], reply: str = "") -> None:
        """The agent has dealt with these, and says this."""
        reply = reply.replace(self._token, "[token]")  # With it, another member could speak as this one.
        self._store.finish(entries, [reply[start : start + MAX_TEXT] for start in range(0, len(reply), MAX_TEXT)])
        self._to_deliver.set()

    def report(self, state: str, *, detail: str = "", seq: int | None = None) -> None:
        self._status = {"type": "status", "state": state, "detail": storable(detail)[:MAX_DETAIL] or None, "seq": seq}
        self._repeat_status()

    def ask(self, kind: str, text: str, choices: Sequence[str], on_answer: Callable[[str | None], None]) -> str:
        """Ask the operator. `on_answer` gets None if the hub refuses the request. Returns the id for `withdraw`."""
        client_id = uuid.uuid4().hex
        frame: Frame = {"type": "request", "client_id": client_id, "kind": kind, "text": storable(text)}
        if lines := [line for choice in choices if (line := " ".join(storable(choice).split())[:MAX_CHOICE])]:
            frame["choices"] = lines
        self._requests[client_id] = _Request(frame, on_answer)
        self._store.add_request(client_id)
        self._to_deliver.set()
        return client_id

    def withdraw(self, client_id: str) -> None:
        self._requests.pop(client_id, None)
        self._to_deliver.set()

    async def run(self) -> None:
        """Stay connected, until cancelled or `ShutOut`."""
        headers = {"Authorization": f"Bearer {self._token}"}
        while True:
            try:
                async with connect(
                    self._url, additional_headers=headers, max_size=MAX_FRAME, close_timeout=2
                ) as socket:
                    await self._converse(socket)
            except (OSError, WebSocketException) as error:
                logger.warning("No connection to the room at %s, trying again: %s", self._url, _passing_cause(error))
            await asyncio.sleep(self._pause * random.uniform(0.5, 1))
            self._pause = min(self._pause * 2, LONGEST_PAUSE)

    async def _converse(self, socket: ClientConnection) -> None:
        self._unstored = []
        self._repeat_status()
        self._to_deliver.set()
        tasks = [asyncio.create_task(duty(socket)) for duty in (self._listen, self._acknowledge, self._deliver)]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _listen(self, socket: ClientConnection) -> None:
        while True:
            data = await socket.recv()
            try:
                self._take(json.loads(data))
            except (ValueError, LookupError, TypeError) as error:
                # To skip it might be to acknowledge a message that was never stored.
                raise ConnectionError(f"It sent a frame that is not the room's: {data[:200]!r}") from error

    def _take(self, frame: Frame) -> None:
        match frame["type"]:
            case "welcome":
                logger.info("In the room as %s.", frame["name"])
                self.name, self._pause = frame["name"], FIRST_PAUSE
                self.welcomed.set()
            case "message":
                at, sender = datetime.fromisoformat(frame["at"]), frame["sender"]
                self._unstored.append(Message(frame["seq"], at, sender["kind"], sender["name"], frame["text"]))
                self._to_report.set()
            case "state":
                self._to_deliver.set()  # A reply may be waiting for the room to go on.
            case "answer":
                self._answer(frame["client_id"], frame["text"])
            case "error" if frame["code"] in ("unavailable", "replaced", "unauthorized"):
                pass  # No verdict on the frame that it names. The close follows, and that frame is repeated.
            case kind if kind in _REPLIES and self._awaited and self._awaited[0] == frame.get("client_id"):
                self._awaited[1].set_result(frame)
                self._awaited = None
            case "error":
                logger.warning("The room says %s: %s", frame["code"], frame.get("detail"))

    def _receive(self, messages: Sequence[Message]) -> None:
        if self._store.receive(messages):
            self.arrived.set()

    def _answer(self, client_id: str, text: str | None) -> None:
        self._store.add_request(client_id)  # To be settled, even if this store has never known it.
        self._to_deliver.set()
        if request := self._requests.pop(client_id, None):
            request.on_answer(text)

    def _repeat_status(self) -> None:
        if not self._statuses or self._statuses[-1] is not self._status:
            self._statuses.append(self._status)
        self._to_report.set()

    async def _acknowledge(self, socket: ClientConnection) -> None:
        """ACKs and statuses, which get no reply. What arrived together is stored in one transaction."""
        while True:
            await self._to_report.wait()
            self._to_report.clear()
            if messages := self._unstored:
                self._unstored = []
                self._receive(messages)
                await _send(socket, {"type": "ack", "seq": messages[-1].seq})
            while self._statuses:
                await _send(socket, self._statuses.popleft())

    async def _deliver(self, socket: ClientConnection) -> None:
        """Requests and replies, one at a time, so that they keep their order."""
        while True:
            self._to_deliver.clear()
            for client_id in self._store.requests():
                await self._deliver_request(socket, client_id)
            if not (reply := self._store.next_reply()):
                await self._to_deliver.wait()
            elif not await self._deliver_reply(socket, *reply):
                with suppress(TimeoutError):
                    async with asyncio.timeout(LONGEST_PAUSE):
                        await self._to_deliver.wait()

    async def _deliver_request(self, socket: ClientConnection, client_id: str) -> None:
        request = self._requests.get(client_id)
        if request is None:  # Answered, withdrawn, or asked by a process that has died.
            await self._call(socket, {"type": "settle", "client_id": client_id})
            self._store.remove_request(client_id)
        elif not request.committed:
            result = await self._call(socket, request.frame)
            request.committed = True
            if result["type"] == "error":
                logger.warning("The room refused a request to the operator: %s", result.get("detail"))
                self._answer(client_id, None)

    async def _deliver_reply(self, socket: ClientConnection, client_id: str, text: str) -> bool:
        """False if it has to wait."""
        result = await self._call(socket, {"type": "send", "client_id": client_id, "text": text})
        code = result.get("code")
        if code == "limit_reached":
            logger.warning("A reply has to wait: %s", result.get("detail"))
            return False
        self._store.remove_reply(client_id)
        if code not in (None, "turn_limit", "dropped"):  # A held message is the hub's to keep.
            self.report("failed", detail=f"The room refused a reply: {result.get('detail')}")
        elif self._status["state"] in ("thinking", "failed"):  # The hub takes a `send` for the end of a turn.
            self._repeat_status()
        return True

    async def _call(self, socket: ClientConnection, frame: Frame) -> Frame:
        while True:
            future: asyncio.Future[Frame] = asyncio.get_running_loop().create_future()
            self._awaited = (frame["client_id"], future)
            try:
                async with asyncio.timeout(REPLY_SECONDS):  # Then it connects again, and repeats the frame.
                    await _send(socket, frame)
                    result = await asyncio.shield(future)
            finally:
                self._awaited = None
            if result.get("code") != "rate_limited":
                return result
            await asyncio.sleep(result.get("retry_after") or 1)


async def _send(socket: ClientConnection, frame: Frame) -> None:
    await socket.send(json.dumps({name: value for name, value in frame.items() if value is not None}))


def _passing_cause(error: Exception) -> str:
    """Raises `ShutOut` for one that will not pass."""
    if isinstance(error, ConnectionClosed) and error.rcvd and error.rcvd.code in _FINAL_CLOSES:
        raise ShutOut(_FINAL_CLOSES[error.rcvd.code]) from error
    if isinstance(error, InvalidStatus) and error.response.status_code == 401:
        raise ShutOut(f"The door does not know the room's token. {_NEW_TOKEN}") from error
    if isinstance(error, InvalidStatus) and error.response.status_code < 500:
        return f"{error}. Is DOMO_DOOR the door's address, and does its proxy pass WebSockets on?"
    return str(error) or type(error).__name__
