"""Git and Git LFS over HTTP, streamed to the train and back. The train checks the password; the door holds nothing."""

from collections.abc import Iterable
from typing import Annotated
from urllib.parse import urlsplit

import httpx
import structlog
from fastapi import APIRouter, Depends, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from domo_contracts import limits
from domo_contracts.errors import Unavailable
from domo_contracts.repositories import DOOR_ORIGIN, DOOR_TLS_URL, PUSH_BYTES_READ
from domo_contracts.values import Id, Name
from domo_runtime.logs import current_request_id
from domo_runtime.web.bodies import bounded
from domo_runtime.web.frame import REQUEST_ID

log = structlog.get_logger(__name__)

_CONTENT = {b"content-type", b"content-encoding", b"content-length"}
_TO_TRAIN = {b"authorization", b"git-protocol", b"accept", b"accept-encoding", b"user-agent", *_CONTENT}
_FROM_TRAIN = {b"www-authenticate", b"retry-after", b"cache-control", *_CONTENT}


def train_client(url: str) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        base_url=url,
        trust_env=False,
        # The train may be silent for long while it counts or checks a large pack.
        timeout=httpx.Timeout(1800, connect=5),
        # A kept connection may close just as it is used again, and a streamed body cannot be sent twice.
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
    )


def _repository(project: Name, key: Name | None = None) -> str:
    return f"/git/{project}.git/modules/{key}" if key else f"/git/{project}.git"


_Repository = Annotated[str, Depends(_repository)]
_routes = APIRouter()


@_routes.get("/info/refs")
async def advertise(request: Request, repository: _Repository) -> Response:
    return await _relay(request, f"{repository}/info/refs", 0)


@_routes.post("/git-upload-pack")
async def fetch(request: Request, repository: _Repository) -> Response:
    return await _relay(request, f"{repository}/git-upload-pack", limits.BODY_BYTES)


@_routes.post("/git-receive-pack")
async def push(request: Request, repository: _Repository) -> Response:
    # Git declares the length only of a small push, and the train tells it why a large one is refused.
    limit = limits.PACK_BYTES if "Content-Length" in request.headers else PUSH_BYTES_READ
    return await _relay(request, f"{repository}/git-receive-pack", limit)


@_routes.post("/info/lfs/objects/batch")
async def large_files(request: Request, repository: _Repository) -> Response:
    return await _relay(request, f"{repository}/info/lfs/objects/batch", limits.BODY_BYTES)


@_routes.api_route("/info/lfs/objects/{oid}/{size}", methods=["GET", "PUT"])
async def large_file(request: Request, repository: _Repository, oid: Name, size: Id) -> Response:
    return await _relay(request, f"{repository}/info/lfs/objects/{oid}/{size}", limits.LFS_FILE_BYTES)


router = APIRouter(prefix="/git/{project}.git", include_in_schema=False)
router.include_router(_routes)
router.include_router(_routes, prefix="/modules/{key}")


async def _relay(request: Request, path: str, limit: int) -> Response:
    ours = {REQUEST_ID: current_request_id() or "", **_addresses(request)}
    train: httpx.AsyncClient = request.app.state.train
    # Not `build_request`, which would add headers of its own, such as an Accept-Encoding that git never sent.
    asked = httpx.Request(
        request.method,
        train.base_url.join(path),
        params=request.query_params.multi_items(),  # type: ignore[arg-type]
        headers=[
            *_only(_TO_TRAIN, request.headers.raw),
            *((name.encode(), text.encode()) for name, text in ours.items()),
        ],
        content=bounded(request, limit),
        extensions={"timeout": train.timeout.as_dict()},
    )
    try:
        return _Relayed(await train.send(asked, stream=True))
    except httpx.TransportError as error:
        raise Unavailable("The train, which serves git, does not answer. Try again shortly.") from error


def _addresses(request: Request) -> dict[str, str]:
    scheme = "https" if request.headers.get("X-Forwarded-Proto") == "https" else request.url.scheme
    origin, url = f"{scheme}://{request.url.netloc}", (request.app.state.settings.door_url or "").rstrip("/")
    public = urlsplit(url)
    if public.scheme != "https":
        return {DOOR_ORIGIN: origin}
    # A sandbox beside the door comes by a private address, and may be unable to reach the public one.
    is_public = request.url.hostname == public.hostname and request.url.port in (None, public.port or 443)
    return {DOOR_ORIGIN: url if is_public else origin, DOOR_TLS_URL: url}


class _Relayed(StreamingResponse):
    def __init__(self, answer: httpx.Response) -> None:
        super().__init__(answer.aiter_raw(), answer.status_code)
        self.raw_headers = _only(_FROM_TRAIN, answer.headers.raw)
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        except httpx.TransportError as error:
            # The reply stays unfinished, so the connection is closed and git knows that it was cut short.
            log.warning("the train broke off", error=str(error))
        finally:
            await self._answer.aclose()


def _only(names: set[bytes], headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name.lower(), value) for name, value in headers if name.lower() in names]
