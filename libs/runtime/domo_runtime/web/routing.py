"""The routes of the JSON APIs. Each admits its caller, reads the body, and asks the service that owns the answer."""

import hashlib
import json
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.requests import HTTPConnection
from fastapi.routing import APIRoute

from domo_contracts import calls
from domo_contracts.errors import (
    DomoError,
    Forbidden,
    InternalError,
    InvalidInput,
    KeyReused,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from domo_contracts.values import Id, Paging
from domo_runtime.bus import Bus
from domo_runtime.web import openapi
from domo_runtime.web.bodies import JsonRequest

API = "/api/v1"

_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Repeat the request with the same key, and it takes effect once.",
    "schema": {"type": "string"},
}
_PATIENCE_SECONDS = 3
"""Long enough for a service to restart or the bus to reconnect, and short enough for a person."""

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


def bearer_token(request: HTTPConnection) -> str | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    token = token.strip()
    return token if scheme.lower() == "bearer" and 0 < len(token) <= 512 else None


class Asker:
    """Makes calls for one request."""

    def __init__(self, request: Request) -> None:
        self._bus: Bus = request.app.state.bus
        self._by: str | None = getattr(request.state, "by", None)
        self._key = None
        if key := request.headers.get("Idempotency-Key"):
            scoped = json.dumps([getattr(request.state, "token", None), request.method, request.scope["path"], key])
            self._key = hashlib.sha256(scoped.encode()).hexdigest()

    async def __call__(self, call: calls.Call[calls.Request, calls.Reply], request: calls.Request) -> calls.Reply:
        return await self._bus.call(call, request, key=self._key, by=self._by, patience=_PATIENCE_SECONDS)


async def _asker(request: Request) -> Asker:
    return Asker(request)


Ask = Annotated[Asker, Depends(_asker)]
Paged = Annotated[Paging, Query()]
PathId = Annotated[Id, Path(alias="id")]


class JsonRoute(APIRoute):
    """Open to anyone. A dependency could not admit the caller: FastAPI parses the body before it runs them."""

    async def admit(self, request: Request) -> None:
        # Any web page may post text here from the operator's browser, and could use up the attempts to log in.
        if request.method != "GET" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            raise Forbidden("Pages of other sites may not call this API.")

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit_and_handle(request: Request) -> Response:
            await self.admit(request)
            return await handle(await JsonRequest.read(request) if self.body_field else request)

        return admit_and_handle


class TokenRoute(JsonRoute):
    """Needs a bearer token."""

    where_from = ""
    """Tells a caller without a token how to get one."""

    async def admit(self, request: Request) -> None:
        request.state.token = bearer_token(request)
        if request.state.token is None:
            raise Unauthorized(f"Send a token, as `Authorization: Bearer TOKEN`. {self.where_from}")


class Api:
    """A group of routes under `/api/v1`. A route's errors in OpenAPI come from the calls that it names."""

    def __init__(self, tag: str, kind: type[JsonRoute]) -> None:
        self.router = APIRouter(prefix=API, tags=[tag], route_class=kind)

    def route(
        self, method: str, path: str, *asks: calls.Call[Any, Any], status: int = 200, **reply: Any
    ) -> Callable[[Endpoint], Endpoint]:
        """An endpoint that makes its own response describes it with FastAPI's `response_model` or `response_class`."""
        errors: list[type[DomoError]] = [InvalidInput, TooLarge, Unavailable, InternalError]
        errors += [error for call in asks for error in call.errors]
        extra: dict[str, Any] = {}
        if issubclass(self.router.route_class, TokenRoute):
            errors.append(Unauthorized)
            extra |= openapi.SECURITY
        elif method != "GET":
            errors.append(Forbidden)
        if any(isinstance(call, calls.Command) for call in asks):
            errors.append(KeyReused)
            extra["parameters"] = [_KEY]
        return self.router.api_route(
            path,
            methods=[method],
            status_code=status,
            responses=openapi.responses(errors),
            openapi_extra=extra,
            generate_unique_id_function=lambda route: route.name,
            **reply,
        )
