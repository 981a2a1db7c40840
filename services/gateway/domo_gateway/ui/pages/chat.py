"""Conversations: the list, opening one, and the chat."""

from functools import partial

from fastapi import Response
from fastapi.responses import RedirectResponse

from domo_contracts.agents import LIST_AGENTS, LIST_ROLES
from domo_contracts.inbox import LIST_INBOX, InboxQuery
from domo_contracts.projects import LIST_PROJECTS
from domo_contracts.queues import LIST_QUEUES, QueueKind, QueueQuery, QueueState
from domo_contracts.runs import LIST_RUNS, RunQuery
from domo_gateway.paging import all_pages
from domo_gateway.ui.pages.transcripts import latest_entries
from domo_gateway.ui.routing import Show, every, pages, read_queue, read_queues
from domo_runtime.web.routing import Ask, Paged, PathId

router = pages()

_LATEST_STEPS = 30
"""The page is rendered again at every event, so it leaves out the rest until asked."""


@router.get("/chat")
async def conversations(show: Show, ask: Ask, paging: Paged, project: str = "") -> Response:
    return await show(
        "chats",
        chosen=project,
        conversations=await ask(LIST_QUEUES, QueueQuery(kind=QueueKind.CONVERSATION, after=paging.after, limit=25)),
        projects=await every(ask, LIST_PROJECTS),
        agents=await every(ask, LIST_AGENTS),
        roles=await every(ask, LIST_ROLES),
    )


@router.get("/chat/{id}")
async def chat(show: Show, ask: Ask, number: PathId, whole: bool = False) -> Response:
    queue = await read_queue(ask, number)
    if queue.kind != QueueKind.CONVERSATION:
        return RedirectResponse(f"/ui/queues/{number}")
    runs = {run.step: run for run in await all_pages(partial(ask, LIST_RUNS), RunQuery(queue=number))}
    # By the step, not by the run: it goes on after its run has ended, until the answer is stored.
    working = next((runs[step.id] for step in queue.steps if step.state == "running" and step.id in runs), None)
    return await show(
        "chat",
        queue=queue,
        steps=queue.steps if whole else queue.steps[-_LATEST_STEPS:],
        runs=runs,
        working=working,
        entries=await latest_entries(ask, working.id) if working else [],
        proposals=await read_queues(ask, (child.id for child in queue.children if child.state == QueueState.PROPOSED)),
        waiting=(await ask(LIST_INBOX, InboxQuery(queue=number))).items,
        agents=await every(ask, LIST_AGENTS),
    )
