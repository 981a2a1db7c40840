"""What surrounds every request: its id, the check of its host, and an answer even when we fail."""

import ipaddress
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import formatdate
from http import HTTPMethod, HTTPStatus
from urllib.parse import urlsplit

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.utils import ClientDisconnected

from domo_contracts.calls import Service
from domo_contracts.errors import InternalError
from domo_runtime.logs import request_context
from domo_runtime.metrics import HTTP_SECONDS
from domo_runtime.web.problems import UnknownHost, problem_response

log = structlog.get_logger(__name__)

REQUEST_ID = "X-Request-Id"


@dataclass(frozen=True)
class Hosts:
    """The names that a listener answers to. Any other may be a web page's own, pointed here by DNS rebinding."""

    listen: str
    public_url: str | None
    setting: str
    """The variable that sets the public URL."""

    def allow(self, header: str, service: Service) -> bool:
        try:
            name = urlsplit(f"//{header}").hostname
        except ValueError:
            return False
        everywhere = self.listen in ("0.0.0.0", "::")
        if everywhere and name == service:  # As other containers call it. No web page has a name without a dot.
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(name or "").is_loopback or everywhere:
                return True
        return name is not None and name in ("localhost", self.listen.lower(), urlsplit(self.public_url or "").hostname)


def _kind_of(scope: Scope) -> tuple[str, str]:
    """The method and the route's template. Nothing that a caller makes up becomes a label."""
    method = scope.get("method", "")
    return method if method in HTTPMethod.__members__ else "other", getattr(scope.get("route"), "path", "other")


class Frame:
    def __init__(self, app: ASGIApp, service: Service, hosts: Hosts) -> None:
        self._app = app
        self._service = service
        self._hosts = hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        given = headers.get(REQUEST_ID, "")
        status: int | None = None
        began = time.monotonic()

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "websocket.accept":
                status = HTTPStatus.SWITCHING_PROTOCOLS
            elif message["type"] in ("http.response.start", "websocket.http.response.start"):
                status = message["status"]
                HTTP_SECONDS.labels(self._service, *_kind_of(scope), status).observe(time.monotonic() - began)
                reply = MutableHeaders(scope=message)
                reply[REQUEST_ID] = request_id
                reply["Date"] = formatdate(usegmt=True)
                reply["X-Content-Type-Options"] = "nosniff"
                reply.setdefault("Cache-Control", "no-store")
            await send(message)

        app = self._app
        if not self._hosts.allow(headers.get("Host", ""), self._service):
            advice = f"This server does not answer to that host name. Set {self._hosts.setting} to its public address."
            app = problem_response(UnknownHost(advice))
        with request_context(given if re.fullmatch(r"[A-Za-z0-9._-]{1,64}", given) else None) as request_id:
            try:
                await app(scope, receive, stamped)
            except (ClientDisconnect, ClientDisconnected):  # The second, while a socket's handshake is refused.
                pass
            except Exception:
                log.exception("request failed", method=scope.get("method"), path=scope["path"])
                if status is None:
                    failure = InternalError(f"The request failed. The log has it as request {request_id}.")
                    await problem_response(failure)(scope, receive, stamped)
            log.debug("request", method=scope.get("method"), path=scope["path"], status=status)
