"""Git's wire format: a request's body, and the length-prefixed lines in it."""

import re
import zlib
from collections.abc import AsyncIterator, Iterable

from starlette.requests import Request

from domo_contracts.errors import InvalidInput, TooLarge

FLUSH = b"0000"
CHUNK_BYTES = 2**16
_LONGEST_LINE = 65_000


def packet(line: str) -> bytes:
    data = line.encode(errors="replace")[:_LONGEST_LINE] + b"\n"
    return b"%04x%s" % (len(data) + 4, data)


def section(lines: Iterable[str]) -> bytes:
    return b"".join(map(packet, lines)) + FLUSH


class Body:
    """A request's, inflated. Raises `TooLarge` beyond the limit."""

    def __init__(self, request: Request, limit: int) -> None:
        gzipped = request.headers.get("Content-Encoding") in ("gzip", "x-gzip")
        self._chunks = _inflated(request.stream()) if gzipped else request.stream()
        self._limit = limit
        self._buffer = bytearray()
        self.size = 0
        """How much has arrived."""

    async def lines(self) -> AsyncIterator[str | None]:
        """None for a flush."""
        while length := await self._take(4):
            if length == FLUSH:
                yield None
                continue
            size = int(length, 16) - 4 if re.fullmatch(rb"[0-9a-fA-F]{4}", length) else -1
            if size < 0 or len(line := await self._take(size)) < size:
                raise InvalidInput("The body is not in git's protocol.")
            yield line.decode(errors="replace").removesuffix("\n")

    async def rest(self) -> AsyncIterator[bytes]:
        while self._buffer or await self._more():
            yield await self._take(len(self._buffer))

    async def _take(self, size: int) -> bytes:
        while len(self._buffer) < size and await self._more():
            pass
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        return taken

    async def _more(self) -> bool:
        chunk = await anext(self._chunks, None)
        if chunk is None:
            return False
        self.size += len(chunk)
        if self.size > self._limit:
            raise TooLarge(f"The request is larger than {self._limit:,} bytes.")
        self._buffer += chunk
        return True


async def _inflated(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    inflater = zlib.decompressobj(wbits=31)
    try:
        async for chunk in chunks:
            while not inflater.eof and (piece := inflater.decompress(chunk, CHUNK_BYTES)):
                yield piece
                chunk = inflater.unconsumed_tail
    except zlib.error:
        raise InvalidInput("The body is not gzip, as Content-Encoding says.") from None
