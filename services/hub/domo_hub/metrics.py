"""The room's gauges, read from the database at each scrape."""

from sqlalchemy import select

from domo_hub.controls import room_view
from domo_hub.models import MemberRow
from domo_hub.presence import member_views
from domo_hub.room import read_room
from domo_hub.service import Hub
from domo_runtime.metrics import sampled_gauge

_ROOM = {
    "head": sampled_gauge("domo_room_messages", "Messages in the room.", "service"),
    "held": sampled_gauge("domo_room_held_messages", "Messages that wait to be released or dropped.", "service"),
    "paused": sampled_gauge("domo_room_paused", "1 while the room is at its turn limit.", "service"),
}
_MEMBER = {
    "online": sampled_gauge("domo_room_member_online", "1 while it is connected.", "agent"),
    "behind": sampled_gauge("domo_room_member_behind_messages", "Messages that it has not acknowledged.", "agent"),
    "messages": sampled_gauge("domo_room_member_messages", "Messages that it has published.", "agent"),
    "silences": sampled_gauge("domo_room_member_silences", "Turns in which it said nothing.", "agent"),
}


async def sample(hub: Hub) -> None:
    async with hub.database.begin() as tx:
        await tx.snapshot()
        room = await room_view(tx, await read_room(tx))
        members = await member_views(tx, (await tx.scalars(select(MemberRow))).all())
    for field, gauge in _ROOM.items():
        gauge.labels(hub.bus.service).set(getattr(room, field))
    for member in members:
        for field, gauge in _MEMBER.items():
            gauge.labels(member.name).set(getattr(member, field))
