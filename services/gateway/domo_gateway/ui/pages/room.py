"""The room: its messages, a search of them, its members, and a proposal from a message."""

import asyncio
from typing import Annotated

from fastapi import Query, Response

from domo_contracts import room
from domo_contracts.agents import LIST_AGENTS, LIST_ROLES
from domo_contracts.projects import LIST_PROJECTS
from domo_contracts.values import ById, Nothing, Paging
from domo_gateway.ui.routing import Show, every, pages
from domo_runtime.web.routing import Ask, PathId

router = pages()

_MESSAGES = 40
_WAITING = 20
"""The page is rendered again at every message, so it shows only the oldest of what waits."""

Until = Annotated[int | None, Query(ge=1, lt=10**17)]
"""The `seq` of the last message to show."""


@router.get("/room")
async def messages(show: Show, ask: Ask, until: Until = None) -> Response:
    before = None if until is None else str(until + 1)
    state, shown, members, held, requests = await asyncio.gather(
        ask(room.GET_ROOM, Nothing()),
        ask(room.LIST_MESSAGES, room.RoomQuery(after=before, newest_first=True, limit=_MESSAGES)),
        every(ask, room.LIST_MEMBERS),
        ask(room.LIST_HELD, Paging(limit=_WAITING)),
        ask(room.LIST_REQUESTS, Paging(limit=_WAITING)),
    )
    return await show(
        "room/messages",
        room=state,
        messages=shown.items[::-1],
        until=until,
        step=_MESSAGES,
        members=members,
        held=held.items,
        requests=requests.items,
    )


@router.get("/room/search")
async def search(show: Show, ask: Ask, query: Annotated[room.RoomQuery, Query()]) -> Response:
    found = await ask(room.LIST_MESSAGES, query.model_copy(update={"newest_first": True})) if query.q else None
    return await show("room/search", q=query.q, found=found)


@router.get("/room/members")
async def members(show: Show, ask: Ask) -> Response:
    state = await ask(room.GET_ROOM, Nothing())
    return await show("room/members", room=state, members=await every(ask, room.LIST_MEMBERS))


@router.get("/room/messages/{id}/propose")
async def propose(show: Show, ask: Ask, seq: PathId) -> Response:
    return await show(
        "queue_new",
        chosen="",
        draft=(await ask(room.GET_MESSAGE, ById[Nothing](id=seq, body=Nothing()))).text,
        projects=await every(ask, LIST_PROJECTS),
        agents=await every(ask, LIST_AGENTS),
        roles=await every(ask, LIST_ROLES),
    )
