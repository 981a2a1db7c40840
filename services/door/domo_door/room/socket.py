"""The socket's route, and the two loops that serve all its connections."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI, WebSocket

from domo_contracts.errors import Unauthorized, Unavailable
from domo_contracts.room import MESSAGES_SIGNAL, STANDING_SIGNAL
from domo_contracts.room_socket import JOIN_ROOM, PATH
from domo_contracts.values import Nothing, WithToken
from domo_door.room.allowance import Allowance
from domo_door.room.connection import Connection
from domo_door.room.reporter import Reporter
from domo_door.room.tail import Tail
from domo_runtime.bus import Bus
from domo_runtime.loops import background
from domo_runtime.web.routing import API, bearer_token

_JOIN_PATIENCE_SECONDS = 3


@asynccontextmanager
async def serving(app: FastAPI, bus: Bus) -> AsyncIterator[None]:
    """Leave it after the listener has stopped, so that the last report has every connection as gone."""
    tail, reporter = Tail(bus), Reporter(bus)
    # By member, so that connecting again refills nothing.
    allowances = defaultdict[int, Allowance](lambda: Allowance(time.monotonic()))

    @app.websocket(API + PATH)
    async def room(socket: WebSocket) -> None:
        if (token := bearer_token(socket)) is None:
            raise Unauthorized("Send a remote agent's token, as `Authorization: Bearer TOKEN`.")
        asked = WithToken[Nothing](token=token, body=Nothing())
        joined = await bus.call(JOIN_ROOM, asked, patience=_JOIN_PATIENCE_SECONDS)
        await Connection(socket, joined, bus, tail, reporter, allowances[joined.seat.member]).run()

    await bus.hear(MESSAGES_SIGNAL, tail.hear)
    bus.on_reconnect(tail.loop.wake)
    await bus.watch(STANDING_SIGNAL, reporter.hurry)
    async with background(tail.loop.run(), reporter.loop.run()):
        yield
    with suppress(Unavailable):
        await reporter.report()
