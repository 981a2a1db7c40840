"""The list of queues with its search, a new queue, and one queue."""

from functools import partial

from fastapi import Request, Response
from pydantic import ValidationError

from domo_contracts.agents import LIST_AGENTS, LIST_ROLES
from domo_contracts.documents import SEARCH_DOCUMENTS, DocumentSearch
from domo_contracts.errors import InvalidInput
from domo_contracts.inbox import LIST_INBOX, InboxQuery
from domo_contracts.projects import LIST_PROJECTS
from domo_contracts.queues import LIST_QUEUES, Queue, QueueKind, QueueQuery, QueueState
from domo_contracts.runs import LIST_RUNS, Run, RunQuery
from domo_gateway.paging import all_pages
from domo_gateway.ui.pages.transcripts import latest_entries
from domo_gateway.ui.routing import Show, every, pages, read_queue
from domo_runtime.web.routing import Ask, PathId

router = pages()


@router.get("/queues")
async def queue_list(show: Show, ask: Ask, request: Request) -> Response:
    # A form sends its empty fields too.
    given = {name: value for name, value in request.query_params.items() if value.strip()}
    # Conversations have a list of their own, but a search finds them too.
    kind = None if "q" in given else QueueKind.WORK
    try:
        query = QueueQuery.model_validate({"limit": 25, "kind": kind, **given})
    except ValidationError as error:
        raise InvalidInput.describing(error.errors()) from None
    documents = []
    if query.q and not query.after and not query.state:
        documents = (await ask(SEARCH_DOCUMENTS, DocumentSearch(q=query.q, project=query.project, limit=10))).items
    return await show(
        "queues",
        query=query,
        queues=await ask(LIST_QUEUES, query),
        documents=documents,
        projects=await every(ask, LIST_PROJECTS),
        states=list(QueueState),
    )


@router.get("/queues/new")
async def new_queue(show: Show, ask: Ask, project: str = "") -> Response:
    return await show(
        "queue_new",
        chosen=project,
        projects=await every(ask, LIST_PROJECTS),
        agents=await every(ask, LIST_AGENTS),
        roles=await every(ask, LIST_ROLES),
    )


@router.get("/queues/{id}")
async def queue_page(show: Show, ask: Ask, number: PathId) -> Response:
    queue = await read_queue(ask, number)
    runs = await all_pages(partial(ask, LIST_RUNS), RunQuery(queue=number))
    return await show(
        "queue",
        queue=queue,
        waiting=(await ask(LIST_INBOX, InboxQuery(queue=number))).items,
        agents=await every(ask, LIST_AGENTS),
        roles=await every(ask, LIST_ROLES),
        runs=runs,
        checks=_checks_by_step(queue, runs),
        entries=await latest_entries(ask, runs[-1].id) if runs else [],
    )


def _checks_by_step(queue: Queue, runs: list[Run]) -> dict[int, list[Run]]:
    """Each check belongs after the step whose work it checked."""
    checks: dict[int, list[Run]] = {step.id: [] for step in queue.steps}
    following: list[Run] = []
    for run in runs:
        if run.step is None:
            following.append(run)
        else:
            following = checks.get(run.step, [])
    return checks
