"""Cron jobs: the list, a new job, and one job with its history."""

from contextlib import suppress
from functools import partial
from typing import Literal

from fastapi import Response

from domo_contracts.agents import LIST_AGENTS, LIST_ROLES
from domo_contracts.cron import GET_JOB, LIST_FIRINGS, LIST_JOBS, JobQuery
from domo_contracts.documents import GET_DOCUMENT, DocumentQuery, ForDocument
from domo_contracts.errors import NotFound
from domo_contracts.projects import LIST_PROJECTS
from domo_contracts.values import ById, Name, Nothing, Paging
from domo_gateway.paging import all_pages
from domo_gateway.ui.routing import Show, every, pages, read_queue
from domo_runtime.web.routing import Ask, Paged, PathId

router = pages()


@router.get("/cron")
async def job_list(show: Show, ask: Ask, project: Name | None = None) -> Response:
    return await show("jobs", jobs=await all_pages(partial(ask, LIST_JOBS), JobQuery(project=project)))


@router.get("/cron/new")
async def new_job(show: Show, ask: Ask, project: str = "", task: Literal["command", "prompt"] = "command") -> Response:
    return await show(
        "job_new",
        chosen=project,
        task=task,
        projects=await every(ask, LIST_PROJECTS),
        agents=await every(ask, LIST_AGENTS),
        roles=await every(ask, LIST_ROLES),
    )


@router.get("/cron/{id}")
async def job_page(show: Show, ask: Ask, number: PathId, paging: Paged) -> Response:
    job = await ask(GET_JOB, ById[Nothing](id=number, body=Nothing()))
    document = None
    with suppress(NotFound):
        reading = ForDocument[DocumentQuery](project=job.project, name=job.document, body=DocumentQuery())
        document = await ask(GET_DOCUMENT, reading)
    return await show(
        "job",
        job=job,
        document=document,
        proposal=job.proposal and await read_queue(ask, job.proposal),
        history=await ask(LIST_FIRINGS, ById[Paging](id=number, body=Paging(after=paging.after, limit=10))),
        agents=await every(ask, LIST_AGENTS),
        roles=await every(ask, LIST_ROLES),
    )
