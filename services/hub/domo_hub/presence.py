"""What the members are doing, and how far behind they are."""

from collections.abc import Sequence

from sqlalchemy import func, select

from domo_contracts import room as api
from domo_contracts.room_socket import SET_STATUS, FromSeat, StatusFrame
from domo_contracts.values import Nothing, Page, Paging
from domo_hub.models import MemberRow, MessageRow, RoomRow
from domo_hub.room import read_room
from domo_hub.seats import seated
from domo_hub.service import Ctx, Hub
from domo_runtime.database import Tx
from domo_runtime.paging import page_of
from domo_runtime.routes import Routes

routes = Routes[Hub]()

_OWN_UNACKED = select(func.count()).where(MessageRow.member == MemberRow.id, MessageRow.seq > MemberRow.acked)
_DERIVED = select(
    MemberRow.id,
    func.coalesce(MemberRow.online_until > func.now(), False),
    select(RoomRow.head).scalar_subquery() - MemberRow.acked - _OWN_UNACKED.scalar_subquery(),
)


def note_activity(
    member: MemberRow, activity: api.Activity, detail: str | None = None, *, occasion: str | None = None
) -> None:
    """A silence counts once for its `occasion`."""
    member.status, member.detail = activity.value, detail if activity == api.Activity.FAILED else None
    if activity == api.Activity.SILENT and (occasion is None or occasion != member.last_silence):
        member.silences += 1
        member.last_silence = occasion


async def member_views(tx: Tx, members: Sequence[MemberRow]) -> list[api.Member]:
    rows = await tx.execute(_DERIVED.where(MemberRow.id.in_(member.id for member in members)))
    derived = {member: (online, behind) for member, online, behind in rows}
    return [_view(member, *derived[member.id]) for member in members]


def _view(member: MemberRow, online: bool, behind: int) -> api.Member:
    status = api.Activity(member.status)
    return api.Member(
        name=member.name,
        online=online,
        seen_at=member.seen_at,
        acked=member.acked,
        behind=behind,
        status=api.Activity.IDLE if status == api.Activity.THINKING and not online else status,
        detail=member.detail,
        messages=member.messages,
        silences=member.silences,
        delivery_ms=member.delivery_ms,
    )


def _newcomer(name: str, head: int) -> api.Member:
    """It has no row yet, and would start at the head."""
    return _view(MemberRow(name=name, acked=head, status=api.Activity.IDLE, messages=0, silences=0), False, 0)


@routes.handle(api.LIST_MEMBERS)
async def list_members(ctx: Ctx, paging: Paging) -> Page[api.Member]:
    tx = ctx.tx
    agents = (await ctx.service.bus.call(api.LIST_REMOTES, Nothing())).items
    ids = {agent.name: agent.id for agent in agents if agent.name > (paging.after or "")}
    await tx.snapshot()
    head = (await read_room(tx)).head
    rows = await tx.scalars(select(MemberRow).where(MemberRow.id.in_(ids.values())))
    known = {member.name: member for member in await member_views(tx, rows.all())}
    return page_of((known.get(name) or _newcomer(name, head) for name in sorted(ids)), "name", paging)


@routes.handle(SET_STATUS)
async def set_status(ctx: Ctx, request: FromSeat[StatusFrame]) -> Nothing:
    frame = request.body
    occasion = None if frame.seq is None else f"turn {frame.seq}"
    note_activity(await seated(ctx.tx, request.seat), frame.state, frame.detail, occasion=occasion)
    ctx.service.signal(ctx.tx, api.VIEW_SIGNAL)
    return Nothing()
