"""What the members are doing, and how far they have read. Being online is a lease that their door renews."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from prometheus_client import Histogram
from sqlalchemy import func, select

from domo_contracts import room as api
from domo_contracts.calls import HUB
from domo_contracts.room_socket import REPORT, REPORT_SECONDS, SET_STATUS, FromSeat, Report, Standings, StatusFrame
from domo_contracts.values import Nothing, Page, Paging
from domo_hub.models import MemberRow, MessageRow, RoomRow
from domo_hub.seats import LOCKED_MEMBERS, seated, standing_of
from domo_hub.service import Ctx, Hub
from domo_runtime.database import Tx
from domo_runtime.paging import page_of, page_rows
from domo_runtime.routes import Routes

routes = Routes[Hub]()

ONLINE_FOR = timedelta(seconds=3 * REPORT_SECONDS)
_DELIVERY = Histogram(
    "domo_room_delivery_seconds",
    "From a message's commit to the ACK of a member that was online.",
    ["service"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.5, 2.5, 10),
).labels(HUB)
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


@routes.handle(api.LIST_MEMBERS)
async def list_members(ctx: Ctx, paging: Paging) -> Page[api.Member]:
    await ctx.tx.snapshot()
    members = await page_rows(ctx.tx, select(MemberRow), MemberRow.name, paging)
    return page_of(await member_views(ctx.tx, members), "name", paging)


@routes.handle(SET_STATUS)
async def set_status(ctx: Ctx, request: FromSeat[StatusFrame]) -> Nothing:
    frame = request.body
    occasion = None if frame.seq is None else f"turn {frame.seq}"
    note_activity(await seated(ctx.tx, request.seat), frame.state, frame.detail, occasion=occasion)
    ctx.service.signal(ctx.tx, api.VIEW_SIGNAL)
    return Nothing()


def _time_delivery(member: MemberRow, published_at: datetime, acked_at: datetime) -> None:
    """A replayed message tells how long the member was away, not how fast the room is."""
    if member.joined_at and published_at >= member.joined_at:
        seconds = max(0, (acked_at - published_at).total_seconds())
        member.delivery_ms = round(seconds * 1000)
        _DELIVERY.observe(seconds)


@routes.handle(REPORT)
async def take_report(ctx: Ctx, report: Report) -> Standings:
    """One transaction for all of a door's connections, however many ACKs came since its last report."""
    tx, sightings = ctx.tx, report.sightings
    now: datetime = (await tx.scalars(select(func.now()))).one()
    acked = select(MessageRow.seq, MessageRow.member, MessageRow.at)
    messages = {row.seq: row for row in await tx.execute(acked.where(MessageRow.seq.in_({s.acked for s in sightings})))}
    found = await tx.scalars(LOCKED_MEMBERS.where(MemberRow.id.in_(sighting.seat.member for sighting in sightings)))
    members = {member.id: member for member in found}
    standings = [standing_of(members.get(sighting.seat.member), sighting.seat) for sighting in sightings]
    for sighting, standing in zip(sightings, standings, strict=True):
        if (member := members.get(sighting.seat.member)) is None:
            continue
        # An ended connection's last ACK counts too.
        if sighting.acked > member.acked and (message := messages.get(sighting.acked)):
            member.acked = sighting.acked
            if message.member != member.id:
                _time_delivery(member, message.at, now - timedelta(seconds=sighting.acked_ago))
        if not (standing.revoked or standing.replaced):
            member.seen_at, member.online_until = now, None if sighting.gone else now + ONLINE_FOR
    ctx.service.signal(tx, api.VIEW_SIGNAL)
    return Standings(items=standings)
