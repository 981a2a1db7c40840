"""The one gate to a member's row for what its connection does."""

from typing import Protocol

from sqlalchemy import bindparam, select

from domo_contracts.room import STANDING_SIGNAL
from domo_contracts.room_socket import Seat, Standing, replaced, revoked
from domo_hub.models import MemberRow
from domo_hub.service import Hub
from domo_runtime.database import Tx

LOCKED_MEMBERS = select(MemberRow).order_by(MemberRow.id).with_for_update(key_share=True)
_LOCKED_MEMBER = LOCKED_MEMBERS.where(MemberRow.id == bindparam("id"))


class Epochs(Protocol):
    @property
    def epoch(self) -> int: ...
    @property
    def revoked_epoch(self) -> int: ...
    @property
    def mail(self) -> int: ...


def standing_of(member: Epochs | None, seat: Seat) -> Standing:
    if member is None:
        return Standing(revoked=True, replaced=False, mail=0)
    return Standing(revoked=seat.epoch <= member.revoked_epoch, replaced=seat.epoch != member.epoch, mail=member.mail)


async def seated(tx: Tx, seat: Seat) -> MemberRow:
    """Locked, so that the connection cannot be ended before the commit."""
    member = await tx.scalar(_LOCKED_MEMBER, {"id": seat.member})
    standing = standing_of(member, seat)
    if member is None or standing.revoked:
        raise revoked()
    if standing.replaced:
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
