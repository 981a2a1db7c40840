"""One member's connection: a task that takes its frames one at a time, and one that gives it the room's."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from domo_contracts import limits
from domo_contracts import room_socket as api
from domo_contracts.calls import Call, Reply
from domo_contracts.errors import (
    DomoError,
    InvalidInput,
    LimitReached,
    RateLimited,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from domo_contracts.values import Model
from domo_door.room.allowance import Allowance, Flooding, too_fast
from domo_door.room.frames import error_frame, fields_of, frame, parsed
from domo_door.room.reporter import Reporter
from domo_door.room.tail import PATIENCE_SECONDS, Tail
from domo_runtime.bus import Bus
from domo_runtime.logs import request_context
from domo_runtime.loops import background

_REFUSALS = (InvalidInput, TooLarge, LimitReached, RateLimited, api.TurnLimit, api.Dropped, api.AckBeyondHead)
"""Of one frame. Any other error ends the connection, so that no later frame overtakes one that may be repeated."""
_CLOSE_CODES = {api.Replaced: 4001, Unauthorized: 4003, RateLimited: 1008, Unavailable: 1013}
_FAREWELL_SECONDS = 2
_SOCKET_LOST = (WebSocketDisconnect, OSError, RuntimeError)
"""The last is what Starlette and uvicorn raise for a socket that they have closed themselves."""


def _dropped() -> api.Dropped:
    return api.Dropped("The operator dropped this message while it was held.")


class Connection:
    def __init__(
        self, socket: WebSocket, joined: api.Joined, bus: Bus, tail: Tail, reporter: Reporter, allowance: Allowance
    ) -> None:
        self._socket = socket
        self._joined = joined
        self._member = joined.seat.member
        self._bus = bus
        self._tail = tail
        self._reporter = reporter
        self._allowance = allowance
        self._woken = asyncio.Event()
        self._head = joined.state.head
        """A `seq` that is known to exist. The tail may know a later one."""
        self._mail = joined.mail
        self._answered: set[str] = set()
        self._end: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        joined, state = self._joined, self._joined.state
        async with self._reporter.watching(joined, self._learn):
            acked = self._reporter.acked(self._member)
            self._head = max(self._head, acked)
            with suppress(*_SOCKET_LOST):
                await self._socket.accept()
            await self._say(frame("welcome", name=joined.name, acked=acked, head=self._head, paused=state.paused))
            with self._tail.waking(self._woken, state):
                async with background(self._until_end(self._listen()), self._until_end(self._deliver(acked))):
                    cause = await self._end
            if isinstance(cause, DomoError):
                await self._bid_farewell(cause)
            elif cause:
                raise cause

    async def _bid_farewell(self, cause: DomoError) -> None:
        """Of the frames that have come and were not taken yet, the ACKs still count: nobody repeats those."""
        with suppress(TimeoutError, *_SOCKET_LOST):
            async with asyncio.timeout(_FAREWELL_SECONDS):  # A reader that is stuck would never take it.
                await self._say(error_frame(cause))
                with suppress(*_SOCKET_LOST):
                    await self._socket.close(_CLOSE_CODES.get(type(cause), 1011), cause.code)
                await self._take_each(self._take_if_ack)

    async def _until_end(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except Exception as error:
            self._end_with(error)
        self._end_with(None)

    def _end_with(self, cause: Exception | None) -> None:
        if not self._end.done():
            self._end.set_result(cause)

    def _learn(self, standing: api.Standing) -> None:
        if standing.revoked or standing.replaced:
            self._end_with(api.revoked() if standing.revoked else api.replaced())
        elif standing.mail > self._mail:
            self._mail = standing.mail
            self._woken.set()

    async def _say(self, text: str) -> None:
        """Waits while the socket's buffer is full. A lost socket is for `_listen` to find, after its last frames."""
        with suppress(*_SOCKET_LOST):
            await self._socket.send_text(text)

    async def _ask(self, call: Call[Any, Reply], body: Model) -> Reply:
        return await self._bus.call(call, call.request(seat=self._joined.seat, body=body), patience=PATIENCE_SECONDS)

    async def _deliver(self, told: int) -> None:
        flips, mail = self._joined.state.flips, await self._deliver_mail(self._joined.mail)
        while True:
            self._woken.clear()
            state = self._tail.state
            if mail < self._mail:
                mail = await self._deliver_mail(mail)
            elif told < max(self._tail.end, self._joined.state.head):
                told = await self._deliver_after(told)
            elif flips < state.flips and told >= state.head:
                flips = state.flips
                await self._say(frame("state", paused=state.paused))
            else:
                await self._woken.wait()

    async def _deliver_after(self, told: int) -> int:
        entries = await self._tail.after(told)
        for entry in entries:
            self._head = max(self._head, entry.seq)
            if text := entry.for_sender if entry.member == self._member else entry.for_others:
                await self._say(text)
            if entry is not entries[-1]:
                await asyncio.sleep(0)  # A socket with room never waits, and a replay would hold up the others.
        return entries[-1].seq

    async def _deliver_mail(self, after: int) -> int:
        if not self._mail:
            return 0
        mail = await self._ask(api.READ_MAIL, api.MailQuery(after=after))
        for client_id, text in mail.answers.items():
            if client_id not in self._answered:
                await self._say(frame("answer", client_id=client_id, text=text))
        self._answered = set(mail.answers)
        for client_id in mail.dropped:
            await self._say(error_frame(_dropped(), client_id))
        return mail.count

    async def _listen(self) -> None:
        try:
            await self._take_each(self._take)
        except Flooding:
            raise too_fast(limits.FRAME_BURST) from None

    async def _take_each(self, take: Callable[[bytes], Awaitable[None]]) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            await take(message.get("bytes") or (message.get("text") or "").encode())
            await asyncio.sleep(0)  # Frames that came together would otherwise all be taken before anyone else's.

    async def _take_if_ack(self, data: bytes) -> None:
        with suppress(DomoError):
            if isinstance(taken := parsed(fields_of(data)), api.AckFrame) and taken.seq <= self._head:
                self._reporter.ack(self._member, taken.seq)

    async def _take(self, data: bytes) -> None:
        fields: dict[str, Any] = {}
        try:
            try:
                fields = fields_of(data)
                taken = parsed(fields)
            except DomoError:
                self._allowance.spend(len(data), time.monotonic())
                raise
            if isinstance(taken, api.AckFrame) and self._reporter.acked(self._member) < taken.seq <= self._head:
                self._reporter.ack(self._member, taken.seq)
                return
            self._allowance.spend(len(data), time.monotonic())
            with request_context():
                await self._act_on(taken)
        except _REFUSALS as error:
            await self._say(error_frame(error, fields.get("client_id")))

    async def _act_on(self, taken: Model | None) -> None:
        match taken:
            case api.AckFrame():
                await self._ack(taken.seq)
            case api.SendFrame():
                await self._send(taken)
            case api.StatusFrame():
                await self._ask(api.SET_STATUS, taken)
            case api.RequestFrame():
                await self._ask(api.OPEN_REQUEST, taken)
                await self._say(frame("requested", client_id=taken.client_id))
            case api.SettleFrame():
                await self._ask(api.SETTLE_REQUEST, taken)
                await self._say(frame("settled", client_id=taken.client_id))

    async def _ack(self, seq: int) -> None:
        if seq > self._head:  # It may have learnt of a later message than this door has.
            self._head = max(self._head, await self._tail.head())
        if seq > self._head:
            raise api.AckBeyondHead(f"The last message is {self._head}. Acknowledge only what you have received.")
        self._reporter.ack(self._member, seq)

    async def _send(self, taken: api.SendFrame) -> None:
        said = await self._ask(api.SAY, taken)
        if said.outcome == api.Outcome.HELD:
            raise api.TurnLimit(
                "The room is paused at its limit of agents' messages in a row. Yours is held for the operator to "
                "release or drop. Do not send it again."
            )
        if said.outcome == api.Outcome.DROPPED:
            raise _dropped()
        self._head = max(self._head, said.seq or 0)
        await self._say(frame("sent", client_id=taken.client_id, seq=said.seq))
