"""The one gate to a member's row for what its connection does."""

from sqlalchemy import bindparam, select

from domo_contracts.room import STANDING_SIGNAL
from domo_contracts.room_socket import Seat, replaced, revoked
from domo_hub.models import MemberRow
from domo_hub.service import Hub
from domo_runtime.database import Tx

LOCKED_MEMBERS = select(MemberRow).order_by(MemberRow.id).with_for_update(key_share=True)
_LOCKED_MEMBER = LOCKED_MEMBERS.where(MemberRow.id == bindparam("id"))


async def seated(tx: Tx, seat: Seat) -> MemberRow:
    """Locked, so that the connection cannot be ended before the commit."""
    member = await tx.scalar(_LOCKED_MEMBER, {"id": seat.member})
    if member is None or seat.epoch <= member.revoked_epoch:
        raise revoked()
    if seat.epoch != member.epoch:
        raise replaced()
    return member


async def locked_member(tx: Tx, member: int) -> MemberRow:
    """Under the room's lock, without which no member is removed."""
    return (await tx.scalars(_LOCKED_MEMBER, {"id": member})).one()


async def member_names(tx: Tx) -> dict[int, str]:
    return dict((await tx.execute(select(MemberRow.id, MemberRow.name))).all())


def post_mail(hub: Hub, tx: Tx, member: MemberRow) -> int:
    """Has the locked member's door look for what is meant for it alone."""
    member.mail += 1
    hub.signal(tx, STANDING_SIGNAL)
    return member.mail
