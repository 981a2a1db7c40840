"""Agora's pipelines, the operator's decisions on them, and their reports."""

from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import HTMLResponse

from domo_contracts.errors import NotFound
from domo_contracts.pipelines import (
    CHOOSE_PIPELINE,
    DECIDE_PIPELINE,
    GET_PIPELINE,
    GET_SCOREBOARD,
    LIST_PIPELINES,
    PROPOSE_FROM_FINDING,
    START_PIPELINE,
    TRIAGE_PIPELINE,
    Choice,
    Examination,
    NewDecision,
    OfFinding,
    Pipeline,
    PipelineQuery,
    PipelineRequest,
    PipelineSummary,
    Scoreboard,
    ScoreQuery,
)
from domo_contracts.projects import GET_PROJECT
from domo_contracts.queues import Queue
from domo_contracts.reports import Report
from domo_contracts.repositories import READ_DIFF, Diff, DiffQuery
from domo_contracts.values import ById, Id, Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_gateway.api.queues import diff_of
from domo_gateway.ui import observatory
from domo_runtime.web.bodies import NoFields
from domo_runtime.web.routing import Api, Ask, PathId

api = Api("pipelines", OperatorRoute)


@api.route("POST", "/pipelines", START_PIPELINE, status=201)
async def start_pipeline(ask: Ask, body: PipelineRequest) -> Pipeline:
    """Proposes it, and without a `kind` runs triage. It starts when its queue is accepted."""
    return await ask(START_PIPELINE, body)


@api.route("GET", "/pipelines", LIST_PIPELINES)
async def list_pipelines(ask: Ask, query: Annotated[PipelineQuery, Query()]) -> Page[PipelineSummary]:
    """Newest first, with the ordinary queues that have been at the audit's gate."""
    return await ask(LIST_PIPELINES, query)


@api.route("GET", "/pipelines/scoreboard", GET_SCOREBOARD)
async def get_scoreboard(ask: Ask, query: Annotated[ScoreQuery, Query()]) -> Scoreboard:
    """What the discovery audit found that the conformance review missed, by agent."""
    return await ask(GET_SCOREBOARD, query)


@api.route("GET", "/pipelines/{id}", GET_PIPELINE)
async def get_pipeline(ask: Ask, number: PathId) -> Pipeline:
    """The id is its queue's."""
    return await ask(GET_PIPELINE, ById[Nothing](id=number, body=Nothing()))


@api.route("PATCH", "/pipelines/{id}", CHOOSE_PIPELINE)
async def choose_pipeline(ask: Ask, number: PathId, body: Choice) -> Pipeline:
    """Until its work has begun."""
    return await ask(CHOOSE_PIPELINE, ById[Choice](id=number, body=body))


@api.route("POST", "/pipelines/{id}/triage", TRIAGE_PIPELINE)
async def triage_pipeline(ask: Ask, number: PathId, body: NoFields) -> Pipeline:
    """For a proposal that has had no triage. It accepts that one turn, and nothing else."""
    return await ask(TRIAGE_PIPELINE, ById[Nothing](id=number, body=Nothing()))


@api.route("POST", "/pipelines/{id}/decisions", DECIDE_PIPELINE)
async def decide_pipeline(ask: Ask, number: PathId, body: NewDecision) -> Pipeline:
    """Answers the pipeline's `question` with one of its `actions`."""
    return await ask(DECIDE_PIPELINE, ById[NewDecision](id=number, body=body))


@api.route("POST", "/pipelines/{id}/proposals", PROPOSE_FROM_FINDING, status=201)
async def propose_from_finding(ask: Ask, number: PathId, body: OfFinding) -> Queue:
    """Proposes ordinary work to mend a finding."""
    return await ask(PROPOSE_FROM_FINDING, ById[OfFinding](id=number, body=body))


@api.route("GET", "/pipelines/{id}/examinations/{examination}/diff", GET_PIPELINE, GET_PROJECT, READ_DIFF)
async def read_examined_diff(ask: Ask, number: PathId, examination: Id, query: Annotated[DiffQuery, Query()]) -> Diff:
    """The change that was examined, such as either result of `max`."""
    pipeline = await get_pipeline(ask, number)
    return await diff_of(ask, pipeline.project, number, examined(pipeline, examination).commit, query)


def examined(pipeline: Pipeline, number: int) -> Examination:
    for examination in pipeline.examinations:
        if examination.number == number:
            return examination
    raise NotFound(f"Pipeline {pipeline.queue} has no examination {number}.")


@api.route("GET", "/pipelines/{id}/report", GET_PIPELINE, response_model=Report)
async def export_report(ask: Ask, number: PathId) -> Response:
    """Canonical JSON. Keep its bytes as they are, for `domo agora verify`."""
    file = Report.of(await get_pipeline(ask, number)).file()
    return Response(file, media_type="application/json", headers=_saved_as(f"agora-{number}.json"))


@api.route("GET", "/pipelines/{id}/report.html", GET_PIPELINE, response_class=HTMLResponse)
async def export_report_page(ask: Ask, number: PathId) -> HTMLResponse:
    """One file for reading, which runs no script and loads nothing."""
    file = await observatory.exported(await get_pipeline(ask, number))
    file.headers.update(_saved_as(f"agora-{number}.html"))
    return file


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
