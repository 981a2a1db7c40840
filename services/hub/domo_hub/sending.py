"""Saying something in the room, as the operator or as an agent."""

from sqlalchemy import bindparam, select

from domo_contracts import room as api
from domo_contracts.errors import InvalidInput
from domo_contracts.room_socket import SAY, FromSeat, Outcome, Said, SendFrame
from domo_hub.held import hold
from domo_hub.models import HeldRow, MessageRow
from domo_hub.presence import note_activity
from domo_hub.room import announce, locked_room, publish, set_turns
from domo_hub.seats import seated
from domo_hub.service import Ctx, Hub
from domo_runtime.routes import Routes

routes = Routes[Hub]()

_SAME: dict[str, object] = {"member": bindparam("member"), "client_id": bindparam("client_id")}
_SAID_BEFORE = select(
    select(MessageRow.seq).filter_by(**_SAME).scalar_subquery(),
    select(HeldRow.dropped_in_mail.is_not(None)).select_from(HeldRow).filter_by(**_SAME).scalar_subquery(),
)


@routes.handle(api.POST_MESSAGE)
async def post(ctx: Ctx, new: api.NewRoomMessage) -> api.Posted:
    hub, tx, operator = ctx.service, ctx.tx, api.SenderKind.OPERATOR
    if api.is_silence(new.text):
        raise InvalidInput("text: A bare [SILENT] is how an agent says nothing, and is never published.")
    room = await locked_room(tx)
    if seq := await tx.scalar(select(MessageRow.seq).filter_by(kind=operator.value, client_id=new.client_id)):
        return api.Posted(seq=seq)
    set_turns(hub, tx, room, 0)
    return api.Posted(seq=await publish(hub, tx, room, operator, new.text, client_id=new.client_id))


@routes.handle(SAY)
async def say(ctx: Ctx, request: FromSeat[SendFrame]) -> Said:
    hub, tx, frame = ctx.service, ctx.tx, request.body
    room = await locked_room(tx)
    member = await seated(tx, request.seat)
    seq, dropped = (await tx.execute(_SAID_BEFORE, {"member": member.id, "client_id": frame.client_id})).one()
    if seq is not None:
        announce(hub, tx, room)  # The first try may have died between its commit and its signal.
        return Said(outcome=Outcome.PUBLISHED, seq=seq)
    if dropped is not None:
        return Said(outcome=Outcome.DROPPED if dropped else Outcome.HELD)
    if api.is_silence(frame.text):
        note_activity(member, api.Activity.SILENT, occasion=f"send {frame.client_id}")
        hub.signal(tx, api.VIEW_SIGNAL)
        return Said(outcome=Outcome.SILENT)
    note_activity(member, api.Activity.IDLE)
    if room.paused:
        await hold(hub, tx, member, frame)
        return Said(outcome=Outcome.HELD)
    set_turns(hub, tx, room, room.turns + 1)
    seq = await publish(hub, tx, room, member, frame.text, client_id=frame.client_id)
    return Said(outcome=Outcome.PUBLISHED, seq=seq)
