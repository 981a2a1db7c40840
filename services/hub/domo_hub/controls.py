"""The operator's controls: the room's settings, and resuming it."""

from domo_contracts import room as api
from domo_contracts.values import Nothing
from domo_hub.held import count_held
from domo_hub.models import RoomRow
from domo_hub.room import locked_room, read_room, set_turns
from domo_hub.service import Ctx, Hub
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Hub]()


async def room_view(tx: Tx, room: RoomRow) -> api.Room:
    return api.Room(
        head=room.head,
        turns=room.turns,
        turn_limit=room.turn_limit,
        paused=room.paused,
        notices=room.news_cursor is not None,
        held=await count_held(tx),
    )


@routes.handle(api.GET_ROOM)
async def get(ctx: Ctx, _: Nothing) -> api.Room:
    return await room_view(ctx.tx, await read_room(ctx.tx))


@routes.handle(api.CHANGE_ROOM)
async def change(ctx: Ctx, wanted: api.RoomChange) -> api.Room:
    hub, tx = ctx.service, ctx.tx
    now = (await hub.bus.call(api.READ_NEWS, api.NewsQuery(after=None))).cursor if wanted.notices else None
    room = await locked_room(tx)
    if "turn_limit" in wanted.model_fields_set:
        set_turns(hub, tx, room, room.turns, limit=wanted.turn_limit)
    if "notices" in wanted.model_fields_set and wanted.notices != (room.news_cursor is not None):
        room.news_cursor = now
    view = await room_view(tx, room)
    tx.emit(api.RoomChanged(turn_limit=view.turn_limit, notices=view.notices))
    return view


@routes.handle(api.RESUME_ROOM)
async def resume(ctx: Ctx, _: Nothing) -> api.Room:
    room = await locked_room(ctx.tx)
    set_turns(ctx.service, ctx.tx, room, 0)
    return await room_view(ctx.tx, room)
