"""The socket below its messages. Uvicorn answers pings and joins fragments by itself, however many there are."""

import time
from functools import cached_property

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import CloseCode, Frame

from domo_contracts.errors import RateLimited
from domo_door.room.allowance import Allowance, Flooding

_SLIVER_BYTES = 1024
"""Libraries cut a long message into larger fragments than this."""


class Wire(WebSocketsSansIOProtocol):
    """Closes a connection that floods it with frames that the room never sees."""

    @cached_property
    def _allowance(self) -> Allowance:
        return Allowance(time.monotonic())

    def handle_events(self) -> None:
        try:
            super().handle_events()
        except (RateLimited, Flooding):
            self.conn.data_to_send()  # The answers to the rest of its pings.
            self.conn.fail(CloseCode.POLICY_VIOLATION, RateLimited.code)
            self.transport.write(b"".join(self.conn.data_to_send()))
            self.close_sent = True
            self.transport.close()

    def handle_ping(self) -> None:
        self._allowance.spend(0, time.monotonic())
        super().handle_ping()

    def handle_pong(self, event: Frame) -> None:
        self._allowance.spend(0, time.monotonic())
        super().handle_pong(event)

    def handle_cont(self, event: Frame) -> None:
        if len(event.data) < _SLIVER_BYTES and not event.fin:
            self._allowance.spend(0, time.monotonic())
        super().handle_cont(event)
