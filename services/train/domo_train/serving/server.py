"""Git's smart HTTP protocol. Each request gets just what the engine grants its ticket or token at that moment."""

from functools import partial

import structlog
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route

from domo_contracts import limits
from domo_contracts.errors import DomoError, Forbidden, RepositoryUnusable, Unauthorized, Unavailable, VaultLocked
from domo_contracts.repositories import PUSH_BYTES_READ, base_ref
from domo_runtime import lfs
from domo_runtime.disks import full_disk_as_outage, require_room
from domo_train.service import Train
from domo_train.serving import pushes
from domo_train.serving.access import Access, admit
from domo_train.serving.fetches import View
from domo_train.serving.large_files import LargeFiles
from domo_train.serving.packets import Body, section

log = structlog.get_logger(__name__)

_FETCH, _PUSH = "git-upload-pack", "git-receive-pack"
_LFS = "/info/lfs/objects/"
_NO_CACHE = {"Cache-Control": "no-store"}


class GitServer:
    def __init__(self, train: Train, pack_bytes: int = limits.PACK_BYTES) -> None:
        self._train = train
        self._pack_bytes = pack_bytes
        large_files = LargeFiles(train)
        routes = [
            Route("/info/refs", self._advertise),
            Route(f"/{_FETCH}", self._fetch, methods=["POST"]),
            Route(f"/{_PUSH}", self._push, methods=["POST"]),
            Route(f"{_LFS}batch", large_files.batch, methods=["POST"]),
            Route(f"{_LFS}{{oid}}/{{size:int}}", large_files.download),
            Route(f"{_LFS}{{oid}}/{{size:int}}", large_files.upload, methods=["PUT"]),
        ]
        self.app = Starlette(
            routes=[Mount(root, routes=routes) for root in ("/git/{project}.git/modules/{key}", "/git/{project}.git")],
            exception_handlers={
                DomoError: _refusal,
                OSError: _outage,
                ClientDisconnect: lambda *_: Response(status_code=400),
            },
        )

    async def _advertise(self, request: Request) -> Response:
        access, service = await admit(self._train, request), request.query_params.get("service", "")
        if service not in (_FETCH, _PUSH):
            raise Forbidden("Only git's smart protocol is served.")
        require_room(access.repository.folder)  # Only now does git show its user what the server says.
        if access.free:
            await self._refresh(access)
        if service == _FETCH:
            refs = await (await self._view(access)).advertisement()
        else:
            refs = await pushes.advertisement(_pusher(access))
        body = section([f"# service={service}"]) + refs
        return Response(body, headers=_NO_CACHE, media_type=f"application/x-{service}-advertisement")

    async def _fetch(self, request: Request) -> Response:
        view = await self._view(await admit(self._train, request))
        wishes = await view.wishes(Body(request, limits.BODY_BYTES))
        return StreamingResponse(view.answer(wishes), headers=_NO_CACHE, media_type=f"application/x-{_FETCH}-result")

    async def _push(self, request: Request) -> Response:
        access = _pusher(await admit(self._train, request))
        body = Body(request, PUSH_BYTES_READ)
        push = pushes.Push(self._train, access, body, self._pack_bytes, partial(admit, self._train, request))
        report = await push.report()
        return Response(report, headers=_NO_CACHE, media_type=f"application/x-{_PUSH}-result")

    async def _view(self, access: Access) -> View:
        refs = await access.starts(begin=True) | await access.shown()
        return View(access.repository, refs, base_ref(access.project.base))

    async def _refresh(self, access: Access) -> None:
        """Work can go on from the base as it was last fetched, since the train rebases it anyway."""
        project, repository = access.project, access.repository
        try:
            async with self._train.remotes.connect(project, repository) as remote:
                await remote.fetch(repository, project.base)
        except (RepositoryUnusable, VaultLocked, Forbidden) as error:
            log.warning("the base cannot be fetched", project=project.name, cause=error.detail)
            if not await repository.commit(base_ref(project.base)):
                cause = error.detail.partition("\n")[0]
                raise Unavailable(f"The project cannot be fetched until the operator acts. {cause}") from None


def _pusher(access: Access) -> Access:
    """A free agent is let through, to be told about each ref that it pushes."""
    if not access.free and not access.writable:
        raise Forbidden("This ticket may not push.")
    return access


def _outage(request: Request, error: Exception) -> Response:
    try:
        with full_disk_as_outage():
            raise error
    except Unavailable as outage:
        return _refusal(request, outage)


def _refusal(request: Request, error: Exception) -> Response:
    """In the form that git, or git-lfs, shows to its user."""
    assert isinstance(error, DomoError)
    challenge = {"WWW-Authenticate": 'Basic realm="maggiordomo"'} if isinstance(error, Unauthorized) else None
    if _LFS in request.url.path:
        return JSONResponse({"message": error.detail}, error.status, challenge, lfs.MEDIA_TYPE)
    return PlainTextResponse(f"{error.detail}\n", error.status, challenge)
