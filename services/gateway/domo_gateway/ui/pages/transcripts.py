"""A run's transcript: its live end, and the whole of it in pages."""

from typing import Annotated

from fastapi import Query, Response

from domo_contracts.runs import GET_RUN
from domo_contracts.transcripts import READ_TRANSCRIPT, TranscriptEntry, TranscriptQuery
from domo_contracts.values import ById, Nothing
from domo_gateway.ui.rendering import render
from domo_gateway.ui.routing import Show, pages, read_queue
from domo_runtime.web.routing import Ask, Asker, PathId

router = pages()

_LIVE_ENTRIES = 40


async def latest_entries(ask: Asker, run: int) -> list[TranscriptEntry]:
    """However much a run prints, a page gets only this many at a time."""
    query = TranscriptQuery(newest_first=True, limit=_LIVE_ENTRIES)
    return (await ask(READ_TRANSCRIPT, ById[TranscriptQuery](id=run, body=query))).items[::-1]


@router.get("/runs/{id}/latest")
async def latest(ask: Ask, number: PathId, after: int = 0) -> Response:
    entries = [entry for entry in await latest_entries(ask, number) if entry.index > after]
    return await render("entries", run=number, entries=entries, after=after)


@router.get("/runs/{id}")
async def run_page(show: Show, ask: Ask, number: PathId, query: Annotated[TranscriptQuery, Query()]) -> Response:
    run = await ask(GET_RUN, ById[Nothing](id=number, body=Nothing()))
    page = await ask(READ_TRANSCRIPT, ById[TranscriptQuery](id=number, body=query))
    entries = sorted(page.items, key=lambda entry: entry.index)
    project = (await read_queue(ask, run.queue)).project if run.refused else None
    return await show("run", run=run, project=project, query=query, entries=entries, next=page.next)
