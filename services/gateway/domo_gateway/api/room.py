"""The room: its messages, its members, and what waits in it."""

from typing import Annotated

from fastapi import Query

from domo_contracts import room
from domo_contracts.values import ById, ByName, Name, Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_runtime.web.bodies import NoFields
from domo_runtime.web.routing import Api, Ask, Paged, PathId

api = Api("room", OperatorRoute)


@api.route("GET", "/room", room.GET_ROOM)
async def get_room(ask: Ask) -> room.Room:
    return await ask(room.GET_ROOM, Nothing())


@api.route("PATCH", "/room", room.CHANGE_ROOM)
async def change_room(ask: Ask, body: room.RoomChange) -> room.Room:
    return await ask(room.CHANGE_ROOM, body)


@api.route("POST", "/room/resume", room.RESUME_ROOM)
async def resume_room(ask: Ask, body: NoFields) -> room.Room:
    """Counts the agents' turns from zero again. Held messages stay held."""
    return await ask(room.RESUME_ROOM, Nothing())


@api.route("POST", "/room/messages", room.POST_MESSAGE)
async def post_room_message(ask: Ask, body: room.NewRoomMessage) -> room.Posted:
    """It also resumes the room."""
    return await ask(room.POST_MESSAGE, body)


@api.route("GET", "/room/messages", room.LIST_MESSAGES)
async def list_room_messages(ask: Ask, query: Annotated[room.RoomQuery, Query()]) -> Page[room.RoomMessage]:
    """To follow the room, pass the last message's `seq` as `after`."""
    return await ask(room.LIST_MESSAGES, query)


@api.route("GET", "/room/messages/{id}", room.GET_MESSAGE)
async def get_room_message(ask: Ask, seq: PathId) -> room.RoomMessage:
    """By its `seq`."""
    return await ask(room.GET_MESSAGE, ById[Nothing](id=seq, body=Nothing()))


@api.route("GET", "/room/members", room.LIST_MEMBERS)
async def list_room_members(ask: Ask, paging: Paged) -> Page[room.Member]:
    """Every remote agent. One that has never connected has no `seen_at`."""
    return await ask(room.LIST_MEMBERS, paging)


@api.route("POST", "/room/members/{name}/history", room.GRANT_HISTORY)
async def grant_room_history(ask: Ask, name: Name, body: room.HistoryGrant) -> room.Member:
    """Before the agent first connects. Without a grant it starts at the head."""
    return await ask(room.GRANT_HISTORY, ByName[room.HistoryGrant](name=name, body=body))


@api.route("GET", "/room/held", room.LIST_HELD)
async def list_held_messages(ask: Ask, paging: Paged) -> Page[room.HeldMessage]:
    """What agents sent while the room was paused, oldest first."""
    return await ask(room.LIST_HELD, paging)


@api.route("POST", "/room/held/{id}/release", room.RELEASE_HELD)
async def release_held_message(ask: Ask, number: PathId, body: NoFields) -> room.Posted:
    """Publishes it. That counts as no turn, and does not resume the room."""
    return await ask(room.RELEASE_HELD, ById[Nothing](id=number, body=Nothing()))


@api.route("POST", "/room/held/{id}/drop", room.DROP_HELD, status=204)
async def drop_held_message(ask: Ask, number: PathId, body: NoFields) -> None:
    await ask(room.DROP_HELD, ById[Nothing](id=number, body=Nothing()))


@api.route("DELETE", "/room/held", room.DROP_ALL_HELD, status=204)
async def drop_held_messages(ask: Ask) -> None:
    await ask(room.DROP_ALL_HELD, Nothing())


@api.route("GET", "/room/requests", room.LIST_REQUESTS)
async def list_room_requests(ask: Ask, paging: Paged) -> Page[room.RoomRequest]:
    """The agents' requests for approval or help that wait for an answer, oldest first."""
    return await ask(room.LIST_REQUESTS, paging)


@api.route("POST", "/room/requests/{id}/answer", room.ANSWER_REQUEST, status=204)
async def answer_room_request(ask: Ask, number: PathId, body: room.RoomAnswer) -> None:
    """Only the agent that asked gets it."""
    await ask(room.ANSWER_REQUEST, ById[room.RoomAnswer](id=number, body=body))
