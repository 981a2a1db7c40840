"""Cron jobs and their history."""

from typing import Annotated

from fastapi import Query

from domo_contracts.cron import (
    ADD_JOB,
    CHANGE_JOB,
    GET_JOB,
    LIST_FIRINGS,
    LIST_JOBS,
    REMOVE_JOB,
    RUN_JOB,
    Firing,
    Job,
    JobChange,
    JobQuery,
    NewJob,
)
from domo_contracts.values import ById, Nothing, Page, Paging
from domo_gateway.access import OperatorRoute
from domo_runtime.web.bodies import NoFields
from domo_runtime.web.routing import Api, Ask, Paged, PathId

api = Api("cron", OperatorRoute)


@api.route("POST", "/cron", ADD_JOB, status=201)
async def add_job(ask: Ask, body: NewJob) -> Job:
    """Declaring a job accepts each of its runs."""
    return await ask(ADD_JOB, body)


@api.route("GET", "/cron", LIST_JOBS)
async def list_jobs(ask: Ask, query: Annotated[JobQuery, Query()]) -> Page[Job]:
    return await ask(LIST_JOBS, query)


@api.route("GET", "/cron/{id}", GET_JOB)
async def get_job(ask: Ask, number: PathId) -> Job:
    return await ask(GET_JOB, ById[Nothing](id=number, body=Nothing()))


@api.route("PATCH", "/cron/{id}", CHANGE_JOB)
async def change_job(ask: Ask, number: PathId, body: JobChange) -> Job:
    return await ask(CHANGE_JOB, ById[JobChange](id=number, body=body))


@api.route("DELETE", "/cron/{id}", REMOVE_JOB, status=204)
async def remove_job(ask: Ask, number: PathId) -> None:
    await ask(REMOVE_JOB, ById[Nothing](id=number, body=Nothing()))


@api.route("POST", "/cron/{id}/run", RUN_JOB)
async def run_job(ask: Ask, number: PathId, body: NoFields) -> Firing:
    """Now, even if it is disabled; but not while it runs."""
    return await ask(RUN_JOB, ById[Nothing](id=number, body=Nothing()))


@api.route("GET", "/cron/{id}/history", LIST_FIRINGS)
async def list_firings(ask: Ask, number: PathId, paging: Paged) -> Page[Firing]:
    """Newest first."""
    return await ask(LIST_FIRINGS, ById[Paging](id=number, body=paging))
