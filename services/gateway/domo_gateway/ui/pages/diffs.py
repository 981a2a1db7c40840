"""A queue's diff. Its files never change under the reader: only the part around them is live."""

import asyncio
from typing import Annotated

from fastapi import Query, Response

from domo_contracts.errors import HeadMoved, NotFound
from domo_contracts.queues import GET_QUEUE
from domo_contracts.repositories import DiffQuery
from domo_contracts.values import ById, Commit, Nothing, Paging
from domo_gateway.api.queues import read_diff
from domo_gateway.ui import patches
from domo_gateway.ui.rendering import render
from domo_gateway.ui.routing import Show, pages
from domo_runtime.web.routing import Ask, PathId

router = pages()

_OPEN_LINES = 3000
"""Files past this many changed lines on a page start folded, like large ones."""


class PageQuery(Paging):
    commit: Commit | None = None
    """The commit that the earlier pages showed."""


class FileQuery(DiffQuery):
    commit: Commit


def _moved() -> HeadMoved:
    return HeadMoved("The queue has a newer commit than the one that you were reading. Open its diff again.")


@router.get("/queues/{id}/diff")
async def diff_page(show: Show, ask: Ask, number: PathId, query: Annotated[PageQuery, Query()]) -> Response:
    queue = await ask(GET_QUEUE, ById[Nothing](id=number, body=Nothing()))
    diff = await read_diff(ask, number, DiffQuery(after=query.after, limit=query.limit))
    if query.commit not in (None, diff.commit):
        raise _moved()
    room, opened = _OPEN_LINES, []
    for file in diff.items:
        if room > 0 and not (file.binary or patches.is_large(file)):
            room -= file.additions + file.deletions
            opened.append(file)
    hunks = await asyncio.to_thread(patches.hunks, opened)
    return await show("diff", queue=queue, commit=diff.commit, diff=diff, hunks=hunks)


@router.get("/queues/{id}/diff/around")
async def around_the_files(show: Show, ask: Ask, number: PathId, commit: Commit) -> Response:
    return await show(
        "diff", queue=await ask(GET_QUEUE, ById[Nothing](id=number, body=Nothing())), commit=commit, diff=None
    )


@router.get("/queues/{id}/diff/file")
async def folded_file(ask: Ask, number: PathId, query: Annotated[FileQuery, Query()]) -> Response:
    diff = await read_diff(ask, number, DiffQuery(path=query.path))
    if diff.commit != query.commit:
        raise _moved()
    if not diff.items:
        raise NotFound("That file is not in the diff.")
    file = diff.items[0]
    return await render("patch", file=file, hunks=(await asyncio.to_thread(patches.hunks, [file]))[file.path])
