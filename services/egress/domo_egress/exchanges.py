"""One HTTP/1.1 request on a worker's connection, and its answer."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from email.utils import formatdate
from http import HTTPStatus

import h11

from domo_contracts import limits

Headers = list[tuple[bytes, bytes]]

CHUNK_BYTES = 2**16
_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-connection", b"proxy-authenticate", b"proxy-authorization"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}


class Rejected(Exception):
    """A handler's way to answer with a status and a sentence, in plain text."""

    def __init__(self, status: int, text: str, headers: Iterable[tuple[bytes, bytes]] = ()) -> None:
        super().__init__(text)
        self.status, self.text, self.headers = status, text, list(headers)


def end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Those that may be passed on: without the ones that are meant for one connection."""
    given = [(name.lower(), name, value) for name, value in headers]
    named = {word.strip().lower() for key, _, value in given if key == b"connection" for word in value.split(b",")}
    dropped = _HOP_BY_HOP | named
    if any(key == b"transfer-encoding" for key, _, _ in given):
        dropped.add(b"content-length")  # It was not what framed the body.
    return [(name, value) for key, name, value in given if key not in dropped]


class Wire:
    """Either side of an HTTP connection. A peer that is silent or deaf for too long raises `TimeoutError`."""

    def __init__(self, role: type[h11.CLIENT | h11.SERVER], reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
        self.http = h11.Connection(role, max_incomplete_event_size=limits.EGRESS_HEAD_BYTES)
        self.reader, self.writer = reader, writer

    async def receive(self) -> h11.Event | type[h11.PAUSED | h11.NEED_DATA]:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            async with asyncio.timeout(limits.EGRESS_IDLE_SECONDS):
                self.http.receive_data(await self.reader.read(CHUNK_BYTES))
        return event

    async def body(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self.receive(), h11.Data):
            yield bytes(event.data)

    async def send(self, event: h11.Event) -> None:
        self.writer.write(self.http.send(event) or b"")
        async with asyncio.timeout(limits.EGRESS_IDLE_SECONDS):
            await self.writer.drain()


class Exchange:
    def __init__(self, wire: Wire, request: h11.Request) -> None:
        self.wire = wire
        self.method = request.method.decode()
        self.target = request.target.decode()
        """As it was sent: a path with its query, a whole URL, or CONNECT's `host:port`."""
        self.headers: Headers = list(request.headers.raw_items())
        """Names are in the case in which they were sent."""

    def header(self, name: str) -> str | None:
        wanted = name.lower().encode()
        return next((value.decode("latin-1") for key, value in self.headers if key.lower() == wanted), None)

    @property
    def answered(self) -> bool:
        """The answer's head has gone out."""
        return self.wire.http.our_state is not h11.SEND_RESPONSE

    async def body(self) -> AsyncIterator[bytes]:
        if self.wire.http.they_are_waiting_for_100_continue:
            await self.wire.send(h11.InformationalResponse(status_code=100, headers=[], reason=b"Continue"))
        async for chunk in self.wire.body():
            yield chunk

    async def respond(self, status: int, headers: Headers, body: bytes | AsyncIterable[bytes] = b"") -> None:
        """Each chunk is sent as it comes. If `body` raises, the connection is cut, so the worker sees no clean end."""
        await respond(self.wire, status, headers, body, head_only=self.method == "HEAD")

    async def tunnel(self) -> bytes:
        """Accepts a CONNECT. Returns what the worker has sent already; the rest is the wire's streams'."""
        async for _ in self.wire.body():
            pass
        await self.wire.send(h11.Response(status_code=200, headers=[], reason=b"Connection established"))
        return bytes(self.wire.http.trailing_data[0])


async def respond(
    wire: Wire, status: int, headers: Headers, body: bytes | AsyncIterable[bytes], *, head_only: bool = False
) -> None:
    if isinstance(body, bytes):
        headers = [(name, value) for name, value in headers if name.lower() != b"content-length"]
        headers.append((b"Content-Length", b"%d" % len(body)))
    reason = next((known.phrase for known in HTTPStatus if known == status), "")
    await wire.send(h11.Response(status_code=status, headers=headers, reason=reason))
    if not head_only:
        if isinstance(body, bytes):
            await wire.send(h11.Data(body))
        else:
            async for chunk in body:
                await wire.send(h11.Data(chunk))
    await wire.send(h11.EndOfMessage())


async def reject(wire: Wire, rejected: Rejected, *, head_only: bool = False) -> None:
    headers = [
        (b"Content-Type", b"text/plain; charset=utf-8"),
        (b"Date", formatdate(usegmt=True).encode()),
        (b"Connection", b"close"),
        *rejected.headers,
    ]
    await respond(wire, rejected.status, headers, f"{rejected.text}\n".encode(), head_only=head_only)
