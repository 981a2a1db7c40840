"""Egress's one port. A request for a path is the relay's; one that names another host is the proxy's."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import h11
import structlog

from domo_contracts import limits
from domo_egress.exchanges import CHUNK_BYTES, Exchange, Rejected, Wire, reject
from domo_runtime.listener import bind
from domo_runtime.logs import current_request_id, request_context
from domo_runtime.loops import background

log = structlog.get_logger(__name__)

Handler = Callable[[Exchange], Awaitable[None]]
"""It answers, or raises `Rejected`. It is cancelled if the worker hangs up first."""

_LINGER_SECONDS = 2


class _Reader(asyncio.StreamReader):
    """Knows that the worker has hung up, even while nobody reads."""

    def __init__(self) -> None:
        super().__init__()
        self.ended = asyncio.Event()

    def feed_eof(self) -> None:
        self.ended.set()
        super().feed_eof()

    def set_exception(self, exc: Exception) -> None:
        self.ended.set()
        super().set_exception(exc)


class _Connection:
    def __init__(self, reader: _Reader, writer: asyncio.StreamWriter, proxy: Handler, relay: Handler) -> None:
        self._wire = Wire(h11.SERVER, reader, writer)
        self._ended = reader.ended
        self._proxy, self._relay = proxy, relay

    async def serve(self) -> None:
        with suppress(OSError, h11.ProtocolError):  # Time-outs included.
            while await self._serve_one():
                self._wire.http.start_next_cycle()
            await self._linger()

    async def _serve_one(self) -> bool:
        """Whether the connection can take another request."""
        http = self._wire.http
        try:
            async with asyncio.timeout(limits.EGRESS_HEAD_SECONDS):
                request = await self._wire.receive()
        except h11.RemoteProtocolError as error:
            await reject(self._wire, _unreadable(error))
            return False
        if not isinstance(request, h11.Request):
            return False
        with request_context():
            await self._while_wanted(Exchange(self._wire, request))
        if http.their_state is h11.SEND_BODY:
            http.next_event()  # The end of an empty body, which the handler had no cause to read.
        return http.our_state is h11.DONE and http.their_state is h11.DONE

    async def _while_wanted(self, exchange: Exchange) -> None:
        async with background() as tasks:
            handling = tasks.start(self._handle(exchange))
            await asyncio.wait([handling, tasks.start(self._ended.wait())], return_when=asyncio.FIRST_COMPLETED)
            if exchange.method == "CONNECT":  # A tunnel's end may close only its own half.
                await asyncio.wait([handling], timeout=_LINGER_SECONDS)
                if exchange.answered:
                    await asyncio.wait([handling])

    async def _handle(self, exchange: Exchange) -> None:
        for_relay = exchange.method != "CONNECT" and exchange.target.startswith("/")
        try:
            await (self._relay if for_relay else self._proxy)(exchange)
            return
        except Rejected as error:
            rejected = error
        except h11.RemoteProtocolError as error:
            rejected = _unreadable(error)
        except OSError as error:
            log.debug("connection lost", cause=repr(error))
            return
        except Exception:
            log.exception("request failed")
            rejected = Rejected(500, f"Egress failed. Its log has request {current_request_id()}.")
        if not exchange.answered:
            with suppress(OSError):
                await reject(self._wire, rejected, head_only=exchange.method == "HEAD")

    async def _linger(self) -> None:
        """Closing with unread input would reset the connection, and the worker might never see the answer."""
        writer = self._wire.writer
        writer.transport.set_write_buffer_limits(0)
        async with asyncio.timeout(limits.EGRESS_HEAD_SECONDS):
            await writer.drain()
        writer.write_eof()
        async with asyncio.timeout(_LINGER_SECONDS):
            while await self._wire.reader.read(CHUNK_BYTES):
                pass


def _unreadable(error: h11.RemoteProtocolError) -> Rejected:
    if error.error_status_hint == 431:
        return Rejected(431, f"A request's headers may take {limits.EGRESS_HEAD_BYTES:,} bytes.")
    # Not h11's own words, which quote the line, and so perhaps a password.
    return Rejected(error.error_status_hint, "This is not a valid HTTP/1.1 request. The proxy's address is http://.")


@asynccontextmanager
async def listening(host: str, port: int, *, proxy: Handler, relay: Handler) -> AsyncIterator[None]:
    async with background() as tasks:

        def protocol() -> asyncio.Protocol:
            def accepted(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
                serving = tasks.start(_Connection(reader, writer, proxy, relay).serve())
                serving.add_done_callback(lambda _: writer.transport.abort())

            reader = _Reader()
            return asyncio.StreamReaderProtocol(reader, accepted)

        with bind(host, port, "egress") as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server = await asyncio.get_running_loop().create_server(protocol, sock=listener, backlog=1024)
            try:
                yield
            finally:
                server.close()
