"""Carries a worker's bytes to a host and back: as a tunnel, or as one HTTP request."""

import asyncio
from contextlib import suppress

import h11

from domo_contracts import limits
from domo_egress.exchanges import CHUNK_BYTES, Exchange, Wire, end_to_end
from domo_egress.proxy.dialing import Streams
from domo_runtime.loops import background


async def tunnel(exchange: Exchange, host: Streams) -> None:
    """Until both sides have finished, either fails, or neither says anything for too long."""
    clock = asyncio.get_running_loop()

    async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.transport.set_write_buffer_limits(0)  # So that nothing is left unsent when the tunnel closes.
        while chunk := await reader.read(CHUNK_BYTES):
            if not idle.expired():
                idle.reschedule(clock.time() + limits.EGRESS_IDLE_SECONDS)
            writer.write(chunk)
            await writer.drain()
        writer.write_eof()

    async def upward() -> None:
        # A host that has stopped reading may still have an answer on its way.
        with suppress(OSError):
            await pump(exchange.wire.reader, host[1])
        if exchange.wire.writer.is_closing():
            host[1].transport.abort()

    host[1].write(await exchange.tunnel())
    async with asyncio.timeout(limits.EGRESS_IDLE_SECONDS) as idle, background() as tasks:
        sending = tasks.start(upward())
        await pump(host[0], exchange.wire.writer)
        await sending


async def request(exchange: Exchange, host: Streams, authority: str, path: str) -> None:
    """The `Host` header is the URL's, which was checked, whatever the worker sent."""
    wire = Wire(h11.CLIENT, *host)
    passed = [(name, value) for name, value in end_to_end(exchange.headers) if name.lower() not in (b"host", b"expect")]
    headers = [(b"Host", authority.encode()), *passed, (b"Connection", b"close")]
    if exchange.header("transfer-encoding"):
        headers.append((b"Transfer-Encoding", b"chunked"))
    await wire.send(h11.Request(method=exchange.method, target=path, headers=headers))
    async for chunk in exchange.body():
        try:
            await wire.send(h11.Data(chunk))
        except ConnectionError:  # It may have answered early, as with a 413.
            break
    else:
        await wire.send(h11.EndOfMessage())
    while not isinstance(response := await wire.receive(), h11.Response):
        if not isinstance(response, h11.InformationalResponse):
            raise ConnectionResetError
    await exchange.respond(response.status_code, end_to_end(response.headers.raw_items()), wire.body())
