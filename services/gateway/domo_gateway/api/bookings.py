"""Free agents' bookings."""

from domo_contracts.bookings import END_BOOKING, LIST_BOOKINGS, Booking
from domo_contracts.values import ById, Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_runtime.web.routing import Api, Ask, Paged, PathId

api = Api("bookings", OperatorRoute)


@api.route("GET", "/bookings", LIST_BOOKINGS)
async def list_bookings(ask: Ask, paging: Paged) -> Page[Booking]:
    """Those that are held now. Past ones are runs of kind `booking`."""
    return await ask(LIST_BOOKINGS, paging)


@api.route("DELETE", "/bookings/{id}", END_BOOKING, status=204)
async def end_booking(ask: Ask, number: PathId) -> None:
    """Its step is free again, and what was pushed is kept."""
    await ask(END_BOOKING, ById[Nothing](id=number, body=Nothing()))
