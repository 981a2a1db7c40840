"""The home page: who is waiting, and on a new installation, the first things to do."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from domo_contracts import limits
from domo_contracts.agents import LIST_AGENTS
from domo_contracts.errors import Unavailable
from domo_contracts.inbox import LIST_INBOX, InboxItem, InboxQuery
from domo_contracts.projects import LIST_PROJECTS
from domo_contracts.queues import LIST_QUEUES, HoldKind, QueueQuery, QueueState
from domo_contracts.refused_hosts import MAY_LACK_A_HOST
from domo_contracts.room import LIST_REQUESTS, REQUEST_KIND, RoomRequest, request_key
from domo_gateway.ui.routing import Show, every, pages, read_queues
from domo_runtime import sample
from domo_runtime.web.routing import Ask, Asker

router = pages()

_NEED_THEIR_QUEUE = ("proposal", HoldKind.BUDGET, HoldKind.WAIVER, HoldKind.REVIEW, *MAY_LACK_A_HOST)


class _Cards(InboxQuery):
    """Each has forms of its own, and a live page reads them all again at every change."""

    limit: int = Field(default=25, ge=1, le=limits.PAGE_ITEMS)


async def _requests(ask: Asker, items: list[InboxItem]) -> dict[str, RoomRequest]:
    """By their item's key. While the hub is away, the inbox does without them."""
    if any(item.kind == REQUEST_KIND for item in items):
        with suppress(Unavailable):
            return {request_key(request.id): request for request in await every(ask, LIST_REQUESTS)}
    return {}


@router.get("")
async def inbox(show: Show, ask: Ask, query: Annotated[_Cards, Query()]) -> Response:
    waiting = await ask(LIST_INBOX, query)
    agents = await every(ask, LIST_AGENTS)
    if waiting.items:
        needed = (item.queue for item in waiting.items if item.queue and item.kind in _NEED_THEIR_QUEUE)
        return await show(
            "inbox",
            waiting=waiting,
            agents=agents,
            may_lack_a_host=MAY_LACK_A_HOST,
            queues=await read_queues(ask, needed),
            requests=await _requests(ask, waiting.items),
        )
    under_way = [
        queue
        for state in (QueueState.LANDING, QueueState.OPEN)
        for queue in (await ask(LIST_QUEUES, QueueQuery(state=state, limit=10))).items
    ]
    return await show(
        "inbox_empty",
        has_agent=any(agent.name != sample.AGENT for agent in agents),
        has_project=any(project.name != sample.PROJECT for project in await every(ask, LIST_PROJECTS)),
        has_queues=bool(under_way or (await ask(LIST_QUEUES, QueueQuery(limit=1))).items),
        under_way=under_way,
    )
