"""Messages that came while the room was paused. They change only under the room's lock."""

from sqlalchemy import ColumnElement, func, select

from domo_contracts import limits
from domo_contracts import room as api
from domo_contracts.errors import LimitReached, NotFound
from domo_contracts.room_socket import SendFrame
from domo_contracts.values import ById, Nothing, Page, Paging
from domo_hub.models import HeldRow, MemberRow
from domo_hub.room import locked_room, publish
from domo_hub.seats import locked_member, member_names, post_mail
from domo_hub.service import Ctx, Hub
from domo_runtime.database import Tx
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Hub]()

_WAITING = select(HeldRow).where(HeldRow.dropped_in_mail.is_(None))


async def count_held(tx: Tx, *conditions: ColumnElement[bool]) -> int:
    return await tx.scalar(_WAITING.with_only_columns(func.count(HeldRow.id)).where(*conditions)) or 0


async def hold(hub: Hub, tx: Tx, member: MemberRow, frame: SendFrame) -> None:
    if await count_held(tx, HeldRow.member == member.id) >= limits.HELD_PER_MEMBER:
        raise LimitReached(
            f"The room is paused, and already holds {limits.HELD_PER_MEMBER} of your messages. This one was not kept."
        )
    tx.add(HeldRow(member=member.id, client_id=frame.client_id, text=frame.text))
    hub.signal(tx, api.VIEW_SIGNAL)


async def _waiting(tx: Tx, number: int) -> HeldRow:
    if held := await tx.scalar(_WAITING.where(HeldRow.id == number)):
        return held
    raise NotFound(f"No message {number} is held. It may have been released or dropped already.")


async def _drop(hub: Hub, tx: Tx, held: HeldRow) -> None:
    held.dropped_in_mail = post_mail(hub, tx, await locked_member(tx, held.member))
    held.text = None


@routes.handle(api.LIST_HELD)
async def list_held(ctx: Ctx, paging: Paging) -> Page[api.HeldMessage]:
    await ctx.tx.snapshot()
    names = await member_names(ctx.tx)

    def view(held: HeldRow) -> api.HeldMessage:
        return api.HeldMessage(id=held.id, agent=names[held.member], text=held.text or "", at=held.at)

    return await page(ctx.tx, _WAITING, HeldRow.id, paging, view)


@routes.handle(api.RELEASE_HELD)
async def release(ctx: Ctx, request: ById[Nothing]) -> api.Posted:
    """It is the operator's doing, so it is no turn. Nor does it resume the room."""
    tx = ctx.tx
    room = await locked_room(tx)
    held = await _waiting(tx, request.id)
    member = await locked_member(tx, held.member)
    await tx.delete(held)
    seq = await publish(ctx.service, tx, room, member, held.text or "", client_id=held.client_id, was_held=True)
    return api.Posted(seq=seq)


@routes.handle(api.DROP_HELD)
async def drop(ctx: Ctx, request: ById[Nothing]) -> Nothing:
    await locked_room(ctx.tx)
    await _drop(ctx.service, ctx.tx, await _waiting(ctx.tx, request.id))
    return Nothing()


@routes.handle(api.DROP_ALL_HELD)
async def drop_all(ctx: Ctx, nothing: Nothing) -> Nothing:
    await locked_room(ctx.tx)
    for held in (await ctx.tx.scalars(_WAITING.order_by(HeldRow.member))).all():
        await _drop(ctx.service, ctx.tx, held)
    return nothing
