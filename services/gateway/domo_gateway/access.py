"""Who may call: the holder of a token that the vault knows now. Nothing is cached, so revoking is instant.

A program sends its token as a bearer. A browser has it in a cookie, which other sites can make it send; so a request
with the cookie must come from our own pages, and one that changes anything must show a token that only they can read.
"""

import hashlib
import hmac
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response

from domo_contracts.errors import Forbidden, Unauthorized
from domo_contracts.values import Nothing, WithToken
from domo_contracts.vault import VERIFY_TOKEN, Client, OperatorToken, TokenKind
from domo_gateway.settings import GatewaySettings
from domo_runtime.web.routing import Asker, JsonRoute, TokenRoute, bearer_token

_CSRF = "X-CSRF-Token"
_COOKIE_SECONDS = 90 * 24 * 3600


def _settings(request: Request) -> GatewaySettings:
    settings: GatewaySettings = request.app.state.settings
    return settings


def _cookie_name(request: Request) -> str:
    """Cookies know no ports, and several stacks may share a host. A stack's gateways share its public port."""
    settings = _settings(request)
    return f"domo_{urlsplit(settings.url).port or 'site'}" if settings.url else f"domo_{settings.port}"


def session_token(request: Request) -> str | None:
    return request.cookies.get(_cookie_name(request), "")[:512] or None


def start_session(request: Request, token: str) -> Response:
    response = Response(status_code=204)
    secure = request.headers.get("Origin", "").startswith("https:")
    # Lax, so that a notification's link opens its page.
    response.set_cookie(_cookie_name(request), token, _COOKIE_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


def csrf_token(session: str) -> str:
    return hmac.new(session.encode(), b"csrf", hashlib.sha256).hexdigest()


def from_another_site(request: Request) -> bool:
    """Another port of the same host counts. Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return (
        origin is not None
        and origin != _settings(request).url
        and origin.partition("://")[2] != request.headers["Host"]
    )


async def verify(request: Request, token: str | None) -> None:
    if token is None:
        raise Unauthorized("Log in first.")
    request.state.token = token
    operator = await Asker(request)(VERIFY_TOKEN, WithToken[Nothing](token=token, body=Nothing()))
    request.state.operator = operator
    kind = "session" if operator.kind is TokenKind.SESSION else "token"
    request.state.by = f"{operator.label} ({kind} {operator.id})"


class BrowserRoute(JsonRoute):
    """Open to anyone, from our own pages."""

    async def admit(self, request: Request) -> None:
        if from_another_site(request):
            raise Forbidden("Pages of other sites may not call this API.")


class OperatorRoute(TokenRoute, BrowserRoute):
    where_from = "`domo login` or `POST /api/v1/session` gives one."

    async def admit(self, request: Request) -> None:
        session = session_token(request)
        if session is None or bearer_token(request):
            await TokenRoute.admit(self, request)
            return await verify(request, request.state.token)
        await BrowserRoute.admit(self, request)
        shown = request.headers.get(_CSRF, "").encode()
        if request.method != "GET" and not hmac.compare_digest(shown, csrf_token(session).encode()):
            raise Forbidden(f"The {_CSRF} header is missing or belongs to another session. Load the page again.")
        return await verify(request, session)


async def _operator(request: Request) -> OperatorToken:
    operator: OperatorToken = request.state.operator
    return operator


async def _client(request: Request) -> Client:
    # Behind a proxy the address is a header's word, so it may be of any length.
    address = request.client.host[:64] if request.client else "unknown"
    return Client(address=address, user_agent=request.headers.get("User-Agent", ""))


OwnToken = Annotated[OperatorToken, Depends(_operator)]
Caller = Annotated[Client, Depends(_client)]
