"""The token server that one run's Codex sees, on loopback. The cage lets that run reach its port."""

import asyncio
import hmac
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from http import HTTPStatus
from http.client import HTTPException, parse_headers
from io import BytesIO

from domo_contracts.errors import DomoError
from domo_contracts.log_ins import Access, SignInNeeded
from domo_runtime.loops import background

_BODY_BYTES = 4096
_READ_SECONDS = 30
_NO_REQUEST = (OSError, EOFError, ValueError, LookupError, TypeError, HTTPException, asyncio.LimitOverrunError)


@asynccontextmanager
async def serving_tokens(stand_in: str, renew: Callable[[], Awaitable[Access]]) -> AsyncIterator[str]:
    """Yields its URL. Runs that share the machine's network can reach it too, but lack the stand-in."""
    turn = asyncio.Lock()

    async def answer(offered: str) -> tuple[HTTPStatus, object]:
        if not hmac.compare_digest(offered.encode(), stand_in.encode()):
            return HTTPStatus.UNAUTHORIZED, {"error": "invalid_grant"}
        try:
            async with turn:
                access = await renew()
        except DomoError as error:
            # Codex gives up at a 401, and tries again after any other failure.
            status = HTTPStatus.UNAUTHORIZED if isinstance(error, SignInNeeded) else HTTPStatus.SERVICE_UNAVAILABLE
            return status, {"error": {"code": error.code, "message": error.detail}}
        return HTTPStatus.OK, {**access.model_dump(), "refresh_token": stand_in}

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(*_NO_REQUEST):
            status, reply = await answer(await _refresh_token(reader))
            body = json.dumps(reply)
            head = f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\nContent-Type: application/json"
            writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())

    async with background() as tasks:

        def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            tasks.start(serve(reader, writer))

        with closing(await asyncio.start_server(connected, "127.0.0.1", 0)) as server:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/oauth/token"


async def _refresh_token(reader: asyncio.StreamReader) -> str:
    async with asyncio.timeout(_READ_SECONDS):
        await reader.readline()
        headers = parse_headers(BytesIO(await reader.readuntil(b"\r\n\r\n")))
        body = await reader.readexactly(min(int(headers["Content-Length"]), _BODY_BYTES))
    return str(json.loads(body)["refresh_token"])
