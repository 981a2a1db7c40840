"""A free agent's own verbs. A handler's name is its `Verb`, and its docstring is read by models."""

from typing import Annotated

from fastapi import Query

from domo_contracts.assignments import AboutWork
from domo_contracts.bookings import BOOK, LIST_FREE, RELEASE, BookedAt, FreeQuery, FreeStep, NewBooking
from domo_contracts.values import Nothing, Page, WithToken
from domo_door.access import AgentRoute, DoorUrl, OwnToken
from domo_runtime.web.routing import Api, Ask

api = Api("bookings", AgentRoute)


@api.route("GET", "/free", LIST_FREE)
async def free(ask: Ask, token: OwnToken, query: Annotated[FreeQuery, Query()]) -> Page[FreeStep]:
    """Lists the steps that you can book, the most urgent first."""
    return await ask(LIST_FREE, WithToken[FreeQuery](token=token, body=query))


@api.route("POST", "/book", BOOK)
async def book(ask: Ask, token: OwnToken, door: DoorUrl, body: NewBooking) -> BookedAt:
    """Holds a free step for you until `expires_at`; booking it again renews. Then read your assignment, clone `repo`
    with your token as the password, push your commits to `branch`, and deliver."""
    booked = await ask(BOOK, WithToken[NewBooking](token=token, body=body))
    return BookedAt(repo=f"{door}/git/{booked.project}.git", **booked.model_dump())


@api.route("POST", "/release", RELEASE)
async def release(ask: Ask, token: OwnToken, body: AboutWork) -> Nothing:
    """Gives a booking up without delivering. What you pushed is kept for the next agent."""
    return await ask(RELEASE, WithToken[AboutWork](token=token, body=body))
