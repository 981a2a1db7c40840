"""Reading messages: in order for the doors, and paged and searched for the operator."""

from sqlalchemy import bindparam, func, or_, select

from domo_contracts import room as api
from domo_contracts.errors import NotFound
from domo_contracts.room_socket import READ_STREAM, StreamPage, StreamQuery
from domo_contracts.values import ById, Nothing, Page
from domo_hub.models import MessageRow
from domo_hub.room import message_view, read_room, stream_page
from domo_hub.service import Ctx, Hub
from domo_runtime import words
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Hub]()

_PAGE_MESSAGES = 500
_PAGE_BYTES = 128 * 2**10
"""Of text. Even if JSON escapes every character, a page stays under NATS's default payload of 1 MiB."""

_REACHES = (
    select(MessageRow.seq, func.sum(func.octet_length(MessageRow.text)).over(order_by=MessageRow.seq).label("reach"))
    .where(MessageRow.seq.between(bindparam("first"), bindparam("last")))
    .subquery()
)
_STREAM = (
    select(MessageRow)
    .join(_REACHES, _REACHES.c.seq == MessageRow.seq)
    .where(MessageRow.seq.between(bindparam("first"), bindparam("last")))
    .where(or_(_REACHES.c.reach <= _PAGE_BYTES, MessageRow.seq == bindparam("first")))
    .order_by(MessageRow.seq)
)


@routes.handle(READ_STREAM)
async def read_stream(ctx: Ctx, query: StreamQuery) -> StreamPage:
    room = await read_room(ctx.tx)
    if query.after >= room.head:
        return stream_page(room, [])
    span = {"first": query.after + 1, "last": min(room.head, query.after + _PAGE_MESSAGES)}
    return stream_page(room, await ctx.tx.scalars(_STREAM, span))


@routes.handle(api.LIST_MESSAGES)
async def list_messages(ctx: Ctx, query: api.RoomQuery) -> Page[api.RoomMessage]:
    wanted = select(MessageRow)
    if query.q:
        wanted = wanted.where(await words.matches(ctx.tx, MessageRow.words, query.q))
    return await page(ctx.tx, wanted, MessageRow.seq, query, message_view, descending=query.newest_first)


@routes.handle(api.GET_MESSAGE)
async def get_message(ctx: Ctx, request: ById[Nothing]) -> api.RoomMessage:
    if row := await ctx.tx.get(MessageRow, request.id):
        return message_view(row)
    raise NotFound(f"The room has no message {request.id}.")
