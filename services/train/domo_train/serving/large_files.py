"""The Git LFS batch API, with its `basic` transfer.

What a queue uploads is kept apart until it lands. So a client gets the files of the remote and of its own queues, and
no other queue's, whatever ids it knows.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from pydantic import Field, ValidationError
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response

from domo_contracts import limits
from domo_contracts.errors import Forbidden, InvalidInput, NotFound, TooLarge
from domo_contracts.repositories import DOOR_ORIGIN, DOOR_TLS_URL
from domo_contracts.values import Model
from domo_runtime import lfs
from domo_runtime.lfs import Pointer, Store
from domo_train.service import Train
from domo_train.serving.access import Access, admit
from domo_train.serving.packets import Body

_OID = r"^[0-9a-f]{64}$"


class _Object(Model):
    oid: Annotated[str, Field(pattern=_OID)]
    size: Annotated[int, Field(ge=0, lt=10**18)]


class _Ref(Model):
    name: str


class _Batch(Model):
    operation: Literal["download", "upload"]
    objects: Annotated[list[_Object], Field(max_length=lfs.BATCH_FILES)]
    ref: _Ref | None = None


class LargeFiles:
    def __init__(self, train: Train) -> None:
        self._train = train

    async def batch(self, request: Request) -> Response:
        access = await admit(self._train, request)
        try:
            batch = _Batch.model_validate_json(
                b"".join([part async for part in Body(request, limits.BODY_BYTES).rest()])
            )
        except ValidationError as error:
            raise InvalidInput.describing(error.errors()) from None
        pointers = [Pointer(each.oid, each.size) for each in batch.objects]
        if batch.operation == "download":
            answers = await self._downloads(request, access, pointers)
        else:
            answers = await self._uploads(request, access, pointers, batch.ref.name if batch.ref else "")
        objects = [each.model_dump() | answer for each, answer in zip(batch.objects, answers, strict=True)]
        return JSONResponse({"transfer": "basic", "objects": objects}, media_type=lfs.MEDIA_TYPE)

    async def _downloads(self, request: Request, access: Access, pointers: list[Pointer]) -> list[dict[str, Any]]:
        lacking = [pointer for pointer in pointers if not _holder(access, pointer)]
        await self._train.remotes.obtain_large_files(access.remote, access.repository, lacking)
        absent = {"error": {"code": 404, "message": "The project's remote does not have this file."}}
        return [_action(request, access, "download", each) if _holder(access, each) else absent for each in pointers]

    async def _uploads(
        self, request: Request, access: Access, pointers: list[Pointer], ref: str
    ) -> list[dict[str, Any]]:
        store = _destination(access, ref)
        weight, answers = await asyncio.to_thread(store.weight), list[dict[str, Any]]()
        for pointer in pointers:
            if store.has(pointer) or access.repository.large_files.has(pointer):
                answers.append({})
            elif why := _why_too_large(pointer, weight):
                answers.append({"error": {"code": 422, "message": why}})
            else:
                weight += pointer.size
                answers.append(_action(request, access, "upload", pointer, ref=ref))
        return answers

    async def download(self, request: Request) -> Response:
        access, pointer = await admit(self._train, request), _pointer(request)
        if store := _holder(access, pointer):
            return FileResponse(store.path(pointer), media_type="application/octet-stream")
        raise NotFound("There is no such file. Ask the batch API first.")

    async def upload(self, request: Request) -> Response:
        ref, pointer = request.query_params.get("ref", ""), _pointer(request)
        store = _destination(await admit(self._train, request), ref)
        if why := _why_too_large(pointer, await asyncio.to_thread(store.weight)):
            raise TooLarge(why)

        async def chunks() -> AsyncIterator[bytes]:
            async for chunk in request.stream():
                yield chunk
            _destination(await admit(self._train, request), ref)  # The upload may have outlasted the booking.

        await store.put(pointer, chunks())
        return Response()


def _pointer(request: Request) -> Pointer:
    if not re.fullmatch(_OID, oid := request.path_params["oid"]):
        raise NotFound("That is not the id of a Git LFS file.")
    return Pointer(oid, request.path_params["size"])


def _holder(access: Access, pointer: Pointer) -> Store | None:
    repository = access.repository
    stores = (repository.large_files, *map(repository.large_files_of, access.queues(access.readable)))
    return next((store for store in stores if store.has(pointer)), None)


def _destination(access: Access, ref: str) -> Store:
    if not ref and len(access.writable) == 1:
        (ref,) = access.writable
    if why := access.why_not(ref):
        raise Forbidden(why)
    (queue,) = access.queues([ref])
    return access.repository.large_files_of(queue)


def _why_too_large(pointer: Pointer, weight: int) -> str | None:
    if pointer.size > limits.LFS_FILE_BYTES:
        return (
            f"A Git LFS file may have {limits.LFS_FILE_BYTES / 2**30:g} GiB. "
            "Rewrite the commits that added it, since a commit that deletes it is not enough."
        )
    if weight + pointer.size > limits.LFS_QUEUE_BYTES:
        return (
            f"One queue may send {limits.LFS_QUEUE_BYTES / 2**30:g} GiB of Git LFS files in all. What it has sent "
            "counts even when no commit holds it any more. Rewrite the commits without this file, and leave it to "
            "another queue."
        )
    return None


def _action(request: Request, access: Access, operation: str, pointer: Pointer, **query: str) -> dict[str, Any]:
    """The client is sent back the way that it came, with the credential that it gave."""
    door = request.headers.get(DOOR_ORIGIN, str(request.base_url).rstrip("/"))
    if access.free:
        door = request.headers.get(DOOR_TLS_URL, door)
    href = f"{door}{request.url.path.removesuffix('batch')}{pointer.oid}/{pointer.size}"
    action = {
        "href": f"{href}?{urlencode(query)}" if query else href,
        "header": {"Authorization": request.headers["Authorization"]},
    }
    return {"authenticated": True, "actions": {operation: action}}
