"""Who holds which booking until when, and the agents that may book."""

from fastapi import Response

from domo_contracts.agents import LIST_AGENTS, Harness
from domo_contracts.bookings import LIST_BOOKINGS
from domo_gateway.ui.routing import Show, every, pages
from domo_runtime.web.routing import Ask

router = pages()


@router.get("/bookings")
async def bookings(show: Show, ask: Ask) -> Response:
    agents = [agent for agent in await every(ask, LIST_AGENTS) if agent.harness == Harness.REMOTE]
    return await show("bookings", bookings=await every(ask, LIST_BOOKINGS), agents=agents)
