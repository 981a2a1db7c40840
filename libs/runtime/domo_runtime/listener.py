"""Serves an ASGI app inside a running event loop."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp

from domo_contracts import limits
from domo_runtime.lifecycle import CannotStart


def bind(host: str, port: int, purpose: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotStart(f"Port {port} is in use. Stop what listens there, or give {purpose} another.") from None
        raise CannotStart(f"Cannot listen on {host}:{port} for {purpose}: {error.strerror}.") from None


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to the program, which may hold several servers."""
        yield

    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second, to renew the Date header. An idle stack should not."""
        await self.stopping.wait()


@asynccontextmanager
async def listening(
    app: ASGIApp, host: str, port: int, purpose: str, wire: type[asyncio.Protocol] | None = None
) -> AsyncIterator[None]:
    """`wire` speaks WebSocket, for an app that has a socket."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        log_config=None,
        access_log=False,
        lifespan="off",
        server_header=False,
        h11_max_incomplete_event_size=limits.HEAD_BYTES,
        ws=wire or "auto",
        ws_max_size=limits.SOCKET_BYTES,
        ws_per_message_deflate=False,  # It would compress each of the room's messages once for each reader.
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    with bind(host, port, purpose) as listener:
        # Accepted sockets inherit it. asyncio sets it only on sockets that were opened with IPPROTO_TCP.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.stopping.set()
            await serving
