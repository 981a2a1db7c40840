"""Serves the repositories over git's smart HTTP protocol, to each ticket just what the engine grants it.

Only version 0 of the protocol is spoken, whatever the client offers: version 2 serves any object whose id is known.
"""

import asyncio
import base64
import os
import re
import zlib
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from pathlib import Path

import structlog
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from domo_contracts import limits
from domo_contracts.errors import DomoError, Forbidden, InvalidInput, NotFound, TooLarge, Unauthorized
from domo_contracts.repositories import GET_GRANT, Grant, GrantQuery
from domo_contracts.values import WithToken
from domo_runtime.bus import Bus
from domo_runtime.git import Git
from domo_runtime.lifecycle import CannotStart
from domo_train.repositories.store import Repositories, Repository

log = structlog.get_logger(__name__)

_FETCH, _PUSH = "git-upload-pack", "git-receive-pack"
_CHUNK_BYTES = 2**16
_NO_CACHE = {"Cache-Control": "no-store"}

# While this runs, the pushed objects are in quarantine. If it fails, none of them enters the repository.
_PRE_RECEIVE = """#!/bin/sh
while read -r old new ref; do
    if [ "$ref" != "$DOMO_WRITABLE" ]; then
        echo "Only $DOMO_WRITABLE may be pushed."
        exit 1
    elif [ "$(git cat-file -t "$new" 2>/dev/null)" != commit ]; then
        echo "$DOMO_WRITABLE must point at a commit, and cannot be deleted."
        exit 1
    fi
done
"""


class GitServer:
    def __init__(self, bus: Bus, repositories: Repositories, hooks: Path, pack_bytes: int = limits.PACK_BYTES) -> None:
        self._bus = bus
        self._repositories = repositories
        self._pack_bytes = pack_bytes
        self._config = {
            "core.hooksPath": str(_installed(hooks)),
            "receive.fsckObjects": "true",
            "receive.maxInputSize": str(pack_bytes),
            "receive.autogc": "false",
        }
        self.app = Starlette(
            routes=[
                Route("/git/{project}.git/info/refs", self._advertise),
                Route(f"/git/{{project}}.git/{_FETCH}", self._fetch, methods=["POST"]),
                Route(f"/git/{{project}}.git/{_PUSH}", self._push, methods=["POST"]),
            ],
            exception_handlers={DomoError: _refusal},
        )

    async def _admit(self, request: Request, service: str) -> tuple[Grant, Repository]:
        grant = await self._bus.call(GET_GRANT, WithToken[GrantQuery](token=_ticket(request), body=GrantQuery()))
        if grant.project.name != request.path_params["project"]:
            raise NotFound("This ticket is for another project.")
        if service not in (_FETCH, _PUSH):
            raise Forbidden("Only git's smart protocol is served.")
        if service == _PUSH and grant.write is None:
            raise Forbidden("This ticket may not push.")
        return grant, await self._repositories.of(grant.project.id)

    async def _advertise(self, request: Request) -> Response:
        service = request.query_params.get("service", "")
        grant, repository = await self._admit(request, service)
        refs = await repository.git.run(*_command(service, grant), "--advertise-refs", ".", allow=(0,))
        title = f"# service={service}\n"
        body = f"{len(title) + 4:04x}{title}0000".encode() + refs.stdout
        return Response(body, headers=_NO_CACHE, media_type=f"application/x-{service}-advertisement")

    async def _fetch(self, request: Request) -> Response:
        grant, repository = await self._admit(request, _FETCH)
        wishes = b"".join([chunk async for chunk in _body(request, limits.BODY_BYTES)])
        await _require_readable(repository, grant, wishes)
        return _Exchange(repository.git, _FETCH, grant, _once(wishes))

    async def _push(self, request: Request) -> Response:
        grant, repository = await self._admit(request, _PUSH)
        assert grant.write
        await repository.unlock(grant.write)
        git = repository.git.using(config=self._config, env={"DOMO_WRITABLE": grant.write})
        # Git enforces the limit, and tells the client. It hears that only once it has sent everything, so more is read.
        return _Exchange(git, _PUSH, grant, _body(request, 4 * self._pack_bytes))


def _installed(hooks: Path) -> Path:
    hooks.mkdir(exist_ok=True)
    draft = hooks / f"draft-{os.getpid()}"
    draft.write_text(_PRE_RECEIVE)
    draft.chmod(0o700)
    # Git would skip the hook without a word.
    if not os.access(draft.replace(hooks / "pre-receive"), os.X_OK):
        raise CannotStart(f"Programs in {hooks} cannot be executed. Use a file system that is not mounted noexec.")
    return hooks


def _ticket(request: Request) -> str:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    with suppress(ValueError):
        ticket = base64.b64decode(encoded).decode().partition(":")[2]
        if scheme.lower() == "basic" and 0 < len(ticket) <= 512:
            return ticket
    raise Unauthorized("Give the ticket as the password.")


def _refusal(_: Request, error: Exception) -> Response:
    """As plain text, which git shows to its user."""
    assert isinstance(error, DomoError)
    challenge = {"WWW-Authenticate": 'Basic realm="maggiordomo"'} if isinstance(error, Unauthorized) else None
    return PlainTextResponse(f"{error.detail}\n", error.status, challenge)


def _command(service: str, grant: Grant) -> list[str]:
    visible = [*grant.read, grant.write] if service == _PUSH else grant.read
    rules = ["refs", *(f"!{ref}" for ref in visible)]
    options = [word for rule in rules for word in ("-c", f"transfer.hideRefs={rule}")]
    return [*options, service.removeprefix("git-"), "--stateless-rpc"]


async def _require_readable(repository: Repository, grant: Grant, wishes: bytes) -> None:
    """Git's own test lets any tree or blob through, and sends the parents of any commit that is called shallow."""
    named = {found.lower() for found in re.findall(rb"(?:want|shallow) ([0-9a-fA-F]{40})", wishes)}
    kinds = await repository.git("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=_as_lines(named))
    held = {name: kind for name, kind in map(str.split, kinds.splitlines()) if kind != "missing"}
    walk = _as_lines(line.encode() for line in (*held, *(f"^{ref}" for ref in grant.read)))
    beyond = await repository.git("rev-list", "--max-count=1", "--ignore-missing", "--stdin", stdin=walk)
    if beyond or set(held.values()) - {"commit"}:
        raise Forbidden("This ticket may fetch only the refs that it is shown.")


def _as_lines(lines: Iterable[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)


async def _once(body: bytes) -> AsyncIterator[bytes]:
    yield body


async def _body(request: Request, limit: int) -> AsyncIterator[bytes]:
    size = 0
    gzipped = request.headers.get("Content-Encoding") in ("gzip", "x-gzip")
    async for chunk in _inflated(request.stream()) if gzipped else request.stream():
        size += len(chunk)
        if size > limit:
            raise TooLarge(f"The request is larger than {limit:,} bytes.")
        yield chunk


async def _inflated(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    inflater = zlib.decompressobj(wbits=31)
    try:
        async for chunk in chunks:
            while not inflater.eof and (piece := inflater.decompress(chunk, _CHUNK_BYTES)):
                yield piece
                chunk = inflater.unconsumed_tail
    except zlib.error:
        raise InvalidInput("The body is not gzip, as Content-Encoding says.") from None


class _Exchange(Response):
    """Feeds the request to git while it streams git's answer. `StreamingResponse` would swallow the request."""

    def __init__(self, git: Git, service: str, grant: Grant, request: AsyncIterator[bytes]) -> None:
        super().__init__(headers=_NO_CACHE, media_type=f"application/x-{service}-result")
        del self.headers["Content-Length"]
        self._git = git
        self._command = _command(service, grant)
        self._request = request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._git.started(*self._command, ".") as process, asyncio.TaskGroup() as tasks:
            assert process.stdin
            assert process.stdout
            assert process.stderr
            tasks.create_task(self._feed(process.stdin))
            complaint = tasks.create_task(process.stderr.read())
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            while chunk := await process.stdout.read(_CHUNK_BYTES):
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            if await process.wait():
                log.info("git ended a transfer", path=scope["path"], said=(await complaint).decode(errors="replace"))
        await send({"type": "http.response.body"})

    async def _feed(self, stdin: asyncio.StreamWriter) -> None:
        # Git answers a request that ends early with an error of its own.
        with suppress(ClientDisconnect, DomoError):
            async for chunk in self._request:
                if not stdin.is_closing():
                    stdin.write(chunk)
                    with suppress(ConnectionError):
                        await stdin.drain()
        stdin.close()
