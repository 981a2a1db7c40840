"""One call to a model's server. The key goes there and nowhere else, and does not come back."""

import json
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing

import httpx
from prometheus_client import Counter

from domo_contracts import limits
from domo_egress.exchanges import Exchange
from domo_egress.relay import rules
from domo_egress.relay.meter import Meter, Tokens
from domo_runtime.redaction import Redactor

REPLIES = Counter("domo_relay_replies_total", "Answers of models' servers to the relay.", ["status"])
REPLIES.labels(200)  # So that the metric is there before the first call.

_TIMEOUT = httpx.Timeout(None, connect=15).as_dict()
"""A model may think for long. The worker's own patience and the run's clocks end the wait."""
_READABLE = {"identity", "gzip", "deflate"}
_REAL_KEY_CHARS = 20
"""A shorter key is a placeholder such as `ollama`, and a model may write that word for other reasons."""


class ApiError(Exception):
    """An answer of the relay's own."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    async def answer(self, exchange: Exchange) -> None:
        """In a form that the clients of both vendors read."""
        error = {"type": "api_error" if self.status >= 500 else "invalid_request_error", "message": str(self)}
        body = json.dumps({"type": "error", "error": error}).encode()
        await exchange.respond(self.status, [(b"Content-Type", b"application/json")], body)


def transport() -> httpx.AsyncHTTPTransport:
    """Not a client, which would keep cookies from run to run."""
    return httpx.AsyncHTTPTransport(verify=ssl.create_default_context(), limits=httpx.Limits(keepalive_expiry=5))


class ModelCall:
    def __init__(self, exchange: Exchange, key: str | None, record: Callable[[Tokens], Awaitable[object]]) -> None:
        """`record` takes effect even if nobody waits for it."""
        self._exchange = exchange
        self._key = key or ""
        self._record = record
        self._in_errors = Redactor([self._key])
        self._in_replies = self._in_errors if len(self._key) >= _REAL_KEY_CHARS else Redactor()

    async def make(
        self, http: httpx.AsyncHTTPTransport, operation: rules.Operation, base_url: str, header: str
    ) -> None:
        """The key goes into `header`. Raises `ApiError`, or `ConnectionAbortedError` once the answer has begun."""
        headers = [*rules.sent(self._exchange.headers), (b"Accept-Encoding", b"identity")]
        if not (self._key.isascii() and self._key.isprintable()):
            raise ApiError(401, "The stored key has a line break or a character that no key has.")
        if self._key:
            headers.append((header.encode(), f"{rules.KEY_HEADERS[header]}{self._key}".encode()))
        body = await _whole(self._exchange.body(), 413, "A request to the model")
        try:
            request = httpx.Request(
                "POST", operation.at(base_url), headers=headers, content=body, extensions={"timeout": _TIMEOUT}
            )
            async with aclosing(await http.handle_async_request(request)) as reply:
                await self._pass_on(reply, None if operation.is_free else Meter(operation.api, body))
        except httpx.InvalidURL as error:
            raise ApiError(400, f"The agent's base URL cannot be used: {error}") from None
        except (httpx.RequestError, ssl.SSLError) as error:
            said = self._in_errors(str(error) or type(error).__name__)
            if self._exchange.answered:
                raise ConnectionAbortedError(said) from None
            raise ApiError(502, f"The relay got no answer from {base_url}: {said}") from None

    async def _pass_on(self, reply: httpx.Response, meter: Meter | None) -> None:
        REPLIES.labels(reply.status_code).inc()
        if reply.is_redirect:
            elsewhere = self._in_errors(reply.headers.get("location", "another address"))
            raise ApiError(400, f"The model's server redirects to {elsewhere}, and the key is not sent after it.")
        if not set(reply.headers.get("content-encoding", "identity").lower().split(", ")) <= _READABLE:
            raise ApiError(502, "The model's server compressed its reply in a way that the relay cannot read.")
        headers = [(name, _redacted(value, self._in_replies)) for name, value in rules.returned(reply.headers.raw)]
        if not (meter and reply.is_success):
            body = await _whole(reply.aiter_bytes(), 502, "A model's reply")
            await self._exchange.respond(reply.status_code, headers, _redacted(body, self._in_errors))
            return
        try:
            if reply.headers.get("content-type", "").lower().startswith("application/json"):
                body = await _whole(reply.aiter_bytes(), 502, "A model's reply")
                meter.read_whole(body)
                await self._record(meter.take_rest())
                await self._exchange.respond(reply.status_code, headers, _redacted(body, self._in_replies))
            else:
                await self._exchange.respond(reply.status_code, headers, self._streamed(reply, meter))
        except BaseException:
            self._record(meter.take_rest())
            raise

    async def _streamed(self, reply: httpx.Response, meter: Meter) -> AsyncIterator[bytes]:
        """A count is recorded before the worker sees it. So its next call is judged by all that it has spent."""
        held = ""
        async for chunk in reply.aiter_bytes():
            meter.read_stream(chunk)
            await self._record(meter.take())
            safe, held = self._in_replies.split(held + chunk.decode("latin-1"))
            yield safe.encode("latin-1")
        await self._record(meter.take_rest())
        yield held.encode("latin-1")


def _redacted(content: bytes, redactor: Redactor) -> bytes:
    return redactor(content.decode("latin-1")).encode("latin-1")


async def _whole(chunks: AsyncIterator[bytes], status: int, what: str) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > limits.MODEL_BODY_BYTES:
            raise ApiError(status, f"{what} may take {limits.MODEL_BODY_BYTES // 2**20} MiB.")
    return bytes(body)
