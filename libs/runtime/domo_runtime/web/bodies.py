"""Request bodies: bounded, and read as JSON however the client labelled them."""

import codecs
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders

from domo_contracts import limits
from domo_contracts.errors import InvalidInput, TooLarge
from domo_contracts.values import Input


class NoFields(Input):
    """Send no body, or `{}`."""


def bounded(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The body's chunks. A declared length over the limit is refused at once, before a byte is read."""
    refusal = TooLarge(f"The request's body is over the limit of {limit // 2**20} MiB. Send less at once.")
    if int(request.headers.get("Content-Length", 0)) > limit:
        raise refusal

    async def chunks() -> AsyncIterator[bytes]:
        size = 0
        async for chunk in request.stream():
            size += len(chunk)
            if size > limit:
                raise refusal
            yield chunk

    return chunks()


async def read_body(request: Request) -> bytes:
    """Without the byte-order mark that editors add."""
    return b"".join([chunk async for chunk in bounded(request, limits.BODY_BYTES)]).removeprefix(codecs.BOM_UTF8)


class JsonRequest(Request):
    """A request as FastAPI wants it, from one as people send it: `curl -d` calls JSON a form."""

    def __init__(self, request: Request, body: bytes) -> None:
        MutableHeaders(scope=request.scope)["Content-Type"] = "application/json"
        super().__init__(request.scope, request.receive)
        self._text = body.strip() or b"{}"
        try:
            # Unlike the standard library's parser, it refuses half a surrogate pair, and has a limit on nesting.
            self._fields = from_json(self._text, allow_inf_nan=False, cache_strings=False)
        except ValueError as error:
            raise InvalidInput(f"The body is not JSON in UTF-8: {error}.") from None
        if not isinstance(self._fields, dict):
            raise InvalidInput("The body must be a JSON object.")

    @classmethod
    async def read(cls, request: Request) -> "JsonRequest":
        return cls(request, await read_body(request))

    async def body(self) -> bytes:
        return self._text

    async def json(self) -> Any:
        return self._fields
