"""Runs and their transcripts."""

from typing import Annotated

from fastapi import Query

from domo_contracts.runs import GET_RUN, LIST_RUNS, Run, RunQuery
from domo_contracts.transcripts import READ_TRANSCRIPT, TranscriptEntry, TranscriptQuery
from domo_contracts.values import ById, Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_runtime.web.routing import Api, Ask, PathId

api = Api("runs", OperatorRoute)


@api.route("GET", "/runs", LIST_RUNS)
async def list_runs(ask: Ask, query: Annotated[RunQuery, Query()]) -> Page[Run]:
    """Oldest first. Waiting runs are listed only when asked for by state."""
    return await ask(LIST_RUNS, query)


@api.route("GET", "/runs/{id}", GET_RUN)
async def get_run(ask: Ask, number: PathId) -> Run:
    return await ask(GET_RUN, ById[Nothing](id=number, body=Nothing()))


@api.route("GET", "/runs/{id}/transcript", READ_TRANSCRIPT)
async def read_transcript(
    ask: Ask, number: PathId, query: Annotated[TranscriptQuery, Query()]
) -> Page[TranscriptEntry]:
    """To follow a run, pass the last entry's `index` as `after`."""
    return await ask(READ_TRANSCRIPT, ById[TranscriptQuery](id=number, body=query))
