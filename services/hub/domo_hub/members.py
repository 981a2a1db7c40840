"""Who is a member: joining, grants of history, and keeping up with the engine's agents and their tokens."""

from sqlalchemy import func, select

from domo_contracts import room as api
from domo_contracts.errors import InvalidInput, NotFound, WrongState
from domo_contracts.room_socket import JOIN_ROOM, Joined, Seat, revoked
from domo_contracts.values import ByName, Nothing, WithToken
from domo_hub.models import MemberRow, RoomRow
from domo_hub.presence import member_views, note_activity
from domo_hub.reports import ONLINE_FOR
from domo_hub.requests import withdraw_all
from domo_hub.room import locked_room, state_of
from domo_hub.seats import LOCKED_MEMBERS
from domo_hub.service import Ctx, Hub
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Hub]()


async def _remove(hub: Hub, tx: Tx, member: MemberRow) -> None:
    await withdraw_all(tx, member)
    await tx.delete(member)
    await tx.flush()
    hub.signal(tx, api.STANDING_SIGNAL)


async def _member_for(hub: Hub, tx: Tx, room: RoomRow, agent: api.RemoteAgent) -> MemberRow:
    """A new one starts at the head, and inherits nothing from a removed agent of its name."""
    if known := await tx.scalar(LOCKED_MEMBERS.where(MemberRow.name == agent.name)):
        if known.id == agent.id:
            return known
        if known.id > agent.id:
            raise revoked()
        await _remove(hub, tx, known)
    member = MemberRow(id=agent.id, name=agent.name, acked=room.head)
    tx.add(member)
    await tx.flush()
    return member


@routes.handle(JOIN_ROOM)
async def join(ctx: Ctx, request: WithToken[Nothing]) -> Joined:
    hub, tx = ctx.service, ctx.tx
    agent = await hub.bus.call(api.IDENTIFY_REMOTE, request)
    room = await locked_room(tx)
    member = await _member_for(hub, tx, room, agent)
    (before,) = await member_views(tx, [member])
    if member.token_digest != agent.token_digest:
        member.token_digest, member.revoked_epoch = agent.token_digest, member.epoch
    member.epoch += 1
    member.joined_at = member.seen_at = func.now()
    member.online_until = func.now() + ONLINE_FOR
    if member.status == api.Activity.THINKING:
        note_activity(member, api.Activity.IDLE)
    hub.signal(tx, api.STANDING_SIGNAL)
    tx.after_commit(hub.roster.wake)  # The token may have been revoked since the engine answered.
    return Joined(
        seat=Seat(member=member.id, epoch=member.epoch),
        name=member.name,
        acked=member.acked,
        state=state_of(room),
        mail=member.mail,
        handed_over=not (before.online and before.behind),
    )


@routes.handle(api.GRANT_HISTORY)
async def grant_history(ctx: Ctx, request: ByName[api.HistoryGrant]) -> api.Member:
    hub, tx = ctx.service, ctx.tx
    agents = (await hub.bus.call(api.LIST_REMOTES, Nothing())).items
    agent = next((agent for agent in agents if agent.name == request.name), None)
    if agent is None:
        raise NotFound(f"There is no agent '{request.name}' of harness `remote`.")
    room = await locked_room(tx)
    if request.body.after > room.head:
        raise InvalidInput(f"after: The last message is {room.head}.")
    member = await _member_for(hub, tx, room, agent)
    if member.epoch:
        raise WrongState(
            f"'{member.name}' has been in the room, and older messages would now reach it out of order. "
            "History is granted before an agent first connects."
        )
    member.acked = request.body.after
    hub.signal(tx, api.VIEW_SIGNAL)
    return (await member_views(tx, [member]))[0]


async def check_roster(hub: Hub) -> None:
    """Removes the members whose agent is gone, and ends the connections whose token is."""
    # Read before the engine is asked: whoever joins after that may hold a token that is newer than its answer.
    async with hub.database.begin() as tx:
        before = (await tx.execute(select(MemberRow.id, MemberRow.epoch, MemberRow.token_digest))).all()
    if not before:
        return
    digests = {agent.id: agent.token_digest for agent in (await hub.bus.call(api.LIST_REMOTES, Nothing())).items}
    stale = {
        member: epoch
        for member, epoch, digest in before
        if member not in digests or digest not in (None, digests[member])
    }
    if not stale:
        return
    async with hub.database.begin() as tx:
        await locked_room(tx)
        for member in (await tx.scalars(LOCKED_MEMBERS.where(MemberRow.id.in_(stale)))).all():
            if member.id not in digests:
                await _remove(hub, tx, member)
            elif member.epoch == stale[member.id]:
                member.token_digest, member.revoked_epoch, member.online_until = None, member.epoch, None
                hub.signal(tx, api.STANDING_SIGNAL)
