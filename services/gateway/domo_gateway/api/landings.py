"""The train: its landings, the record of what it landed, and what else the operator can ask of it."""

from functools import partial
from typing import Annotated

from fastapi import Query

from domo_contracts.intake import READ_ISSUES, Taken
from domo_contracts.pipelines import GET_PIPELINE
from domo_contracts.provenance import (
    FIND_COMMIT,
    GET_APPROVALS,
    REVERT_QUEUE,
    Audit,
    CommitPrefix,
    CommitSearch,
    Provenance,
    Revert,
)
from domo_contracts.queues import GET_QUEUE, Queue, QueueKind
from domo_contracts.runs import GET_RUN, LIST_RUNS, RunQuery
from domo_contracts.train import LIST_LANDINGS, Landing, LandingQuery
from domo_contracts.values import ById, ByName, Name, Nothing, Page
from domo_contracts.waivers import WAIVE_CHECKS, Waiver
from domo_gateway.access import OperatorRoute
from domo_gateway.paging import all_pages
from domo_runtime.web.bodies import NoFields
from domo_runtime.web.routing import Api, Ask, PathId

api = Api("landings", OperatorRoute)


@api.route("GET", "/landings", LIST_LANDINGS)
async def list_landings(ask: Ask, query: Annotated[LandingQuery, Query()]) -> Page[Landing]:
    """Those under way, in order. To hold, retry or remove one, pause, resume or cancel its queue."""
    return await ask(LIST_LANDINGS, query)


@api.route("POST", "/queues/{id}/waive", WAIVE_CHECKS)
async def waive_checks(ask: Ask, number: PathId, body: Waiver) -> Queue:
    """Lets it land without the required checks that are overdue. The waiver is recorded."""
    return await ask(WAIVE_CHECKS, ById[Waiver](id=number, body=body))


@api.route("POST", "/queues/{id}/revert", REVERT_QUEUE, status=201)
async def revert_queue(ask: Ask, number: PathId, body: Revert) -> Queue:
    """Proposes a queue that undoes this one's landing."""
    return await ask(REVERT_QUEUE, ById[Revert](id=number, body=body))


@api.route("GET", "/provenance/{commit}", FIND_COMMIT, GET_QUEUE, GET_APPROVALS, LIST_RUNS, GET_RUN, GET_PIPELINE)
async def get_provenance(ask: Ask, commit: CommitPrefix) -> Provenance:
    """The record of the landing that brought a commit. Four digits of its id may do."""
    found = await ask(FIND_COMMIT, CommitSearch(prefix=commit))
    landing = found.landing
    its_queue = ById[Nothing](id=landing.queue, body=Nothing())
    queue, approvals = await ask(GET_QUEUE, its_queue), await ask(GET_APPROVALS, its_queue)
    was_with_agora = queue.kind is not QueueKind.WORK or landing.audited_tree or approvals.decisions
    return Provenance(
        **dict(found),
        **dict(approvals),
        queue=queue,
        runs=await all_pages(partial(ask, LIST_RUNS), RunQuery(queue=queue.id)),
        check=await ask(GET_RUN, ById[Nothing](id=landing.check_run, body=Nothing())) if landing.check_run else None,
        audit=Audit.of(await ask(GET_PIPELINE, its_queue)) if was_with_agora else None,
    )


@api.route("POST", "/projects/{name}/intake", READ_ISSUES)
async def read_issues(ask: Ask, name: Name, body: NoFields) -> Taken:
    """Reads the forge's labelled issues now, and proposes those that have no queue yet."""
    return await ask(READ_ISSUES, ByName[Nothing](name=name, body=Nothing()))
