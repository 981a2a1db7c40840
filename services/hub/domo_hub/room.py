"""The room's row: numbering messages, counting turns, and pausing."""

from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from domo_contracts import room as api
from domo_contracts.room_socket import RoomState, StreamEntry, StreamPage
from domo_hub.models import MemberRow, MessageRow, RoomRow
from domo_hub.service import Hub
from domo_runtime import words
from domo_runtime.database import Tx

PAGE = "/ui/room"
_PAUSED_KEY = "room.paused"
_ROOM = select(RoomRow)
_LOCKED_ROOM = _ROOM.with_for_update()


async def create_room(tx: Tx) -> None:
    await tx.execute(insert(RoomRow).values(id=1, turn_limit=api.RoomChange().turn_limit).on_conflict_do_nothing())


async def read_room(tx: Tx) -> RoomRow:
    return (await tx.scalars(_ROOM)).one()


async def locked_room(tx: Tx) -> RoomRow:
    """The lock lasts until the commit, so a `seq` is never skipped and never appears behind a reader's cursor."""
    return (await tx.scalars(_LOCKED_ROOM)).one()


def state_of(room: RoomRow) -> RoomState:
    return RoomState(head=room.head, paused=room.paused, flips=room.flips)


def message_view(row: MessageRow) -> api.RoomMessage:
    sender = api.Sender(name=row.name, kind=api.SenderKind(row.kind))
    return api.RoomMessage(seq=row.seq, sender=sender, text=row.text, at=row.at)


def stream_page(room: RoomRow, rows: Iterable[MessageRow]) -> StreamPage:
    entries = [
        StreamEntry(message=message_view(row), member=row.member, released=row.client_id if row.was_held else None)
        for row in rows
    ]
    return StreamPage(entries=entries, state=state_of(room))


def announce(hub: Hub, tx: Tx, room: RoomRow, *rows: MessageRow) -> None:
    """With the room as it is at the commit. It saves the doors a read, unless they find a gap before these rows."""
    hub.signal(tx, api.MESSAGES_SIGNAL, lambda: stream_page(room, rows).model_dump_json().encode())


async def publish(
    hub: Hub,
    tx: Tx,
    room: RoomRow,
    sender: MemberRow | api.SenderKind,
    text: str,
    *,
    client_id: str | None = None,
    was_held: bool = False,
) -> int:
    """Into the locked room. It counts no turn."""
    room.head += 1
    if isinstance(sender, MemberRow):
        kind, name, member = api.SenderKind.AGENT, sender.name, sender.id
        sender.messages += 1
    else:
        kind, name, member = sender, sender.value, None
    row = MessageRow(
        seq=room.head,
        kind=kind.value,
        name=name,
        member=member,
        client_id=client_id,
        was_held=was_held,
        text=text,
        words=words.vector([name, text]),
    )
    tx.add(row)
    announce(hub, tx, room, row)
    return room.head


def set_turns(hub: Hub, tx: Tx, room: RoomRow, turns: int, *, limit: int | None = None) -> None:
    """The one place where the locked room pauses or goes on."""
    was_paused = room.paused
    room.turns, room.turn_limit = turns, limit or room.turn_limit
    if room.paused == was_paused:
        return
    room.flips += 1
    announce(hub, tx, room)
    if room.paused:
        detail = (
            f"The agents have reached the limit of {room.turn_limit:,} in a row. Write something or resume the room, "
            "and they go on. What they send meanwhile is held, for you to release or drop."
        )
        tx.emit(
            api.RoomItemOpened(
                key=_PAUSED_KEY, kind=api.PAUSED_KIND, title="The room is paused", detail=detail, link=PAGE
            )
        )
    else:
        tx.emit(api.RoomItemSettled(key=_PAUSED_KEY))
