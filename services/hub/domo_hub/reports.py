"""A door's report on its connections. It stores their ACKs, and renews the lease by which a member is online.

Reports come four times a second while the room is busy, and a message waits for their locks. So they take three
statements however many members there are, and load no entities.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from prometheus_client import Histogram
from pydantic_core import to_json
from sqlalchemy import text

from domo_contracts.calls import HUB
from domo_contracts.room import STANDING_SIGNAL, VIEW_SIGNAL
from domo_contracts.room_socket import REPORT, REPORT_SECONDS, Report, Seat, Sighting, Standing, Standings
from domo_hub.service import Ctx, Hub
from domo_runtime.routes import Routes

routes = Routes[Hub]()

ONLINE_FOR = timedelta(seconds=3 * REPORT_SECONDS)
_DELIVERY = Histogram(
    "domo_room_delivery_seconds",
    "From a message's commit to the ACK of a member that was online.",
    ["service"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.5, 2.5, 10),
).labels(HUB)

_ACKED = text("SELECT seq, member, at, now() FROM messages WHERE seq = ANY(:seqs)")
_LOCK = text("""
    SELECT id, epoch, revoked_epoch, gone_epoch, mail, joined_at, acked, delivery_ms FROM members
    WHERE id = ANY(:ids) ORDER BY id FOR NO KEY UPDATE
""")
_STORE = text("""
    UPDATE members SET
        acked = new.acked,
        delivery_ms = new.delivery_ms,
        gone_epoch = new.gone_epoch,
        seen_at = CASE WHEN new.online IS NULL THEN seen_at ELSE now() END,
        online_until = CASE WHEN new.online IS NULL THEN online_until WHEN new.online THEN now() + :lease END
    FROM json_to_recordset(CAST(:members AS json))
        AS new (id bigint, acked bigint, delivery_ms bigint, gone_epoch bigint, online boolean)
    WHERE members.id = new.id
""")
_REMOVED = Standing(revoked=True, replaced=False, mail=0, acked=0, handed_over=True)


@dataclass
class _Member:
    id: int
    epoch: int
    revoked_epoch: int
    gone_epoch: int
    mail: int
    joined_at: datetime
    acked: int
    delivery_ms: int | None
    online: bool | None = None
    """None if the report has only connections of its that have been ended."""

    def standing(self, seat: Seat) -> Standing:
        return Standing(
            revoked=seat.epoch <= self.revoked_epoch,
            replaced=seat.epoch != self.epoch,
            mail=self.mail,
            acked=self.acked,
            handed_over=self.gone_epoch >= seat.epoch - 1,
        )

    def take_ack(self, sighting: Sighting, sender: int | None, published_at: datetime, now: datetime) -> None:
        self.acked = sighting.acked
        # A replayed message tells how long the member was away, not how fast the room is.
        if sender != self.id and published_at >= self.joined_at:
            seconds = max(0, (now - published_at).total_seconds() - sighting.acked_ago)
            self.delivery_ms = round(seconds * 1000)
            _DELIVERY.observe(seconds)


@routes.handle(REPORT)
async def take_report(ctx: Ctx, report: Report) -> Standings:
    tx, sightings = ctx.tx, report.sightings
    messages = {row.seq: row for row in await tx.execute(_ACKED, {"seqs": list({one.acked for one in sightings})})}
    members = {
        row.id: _Member(*row) for row in await tx.execute(_LOCK, {"ids": [one.seat.member for one in sightings]})
    }
    for sighting in sightings:
        if (member := members.get(sighting.seat.member)) is None:
            continue
        # An ended connection's last ACK counts too.
        if sighting.acked > member.acked and (message := messages.get(sighting.acked)):
            member.take_ack(sighting, message.member, message.at, message.now)
        if sighting.gone:
            member.gone_epoch = max(member.gone_epoch, sighting.seat.epoch)
        if member.revoked_epoch < sighting.seat.epoch == member.epoch:
            member.online = not sighting.gone
        elif sighting.gone:
            ctx.service.signal(tx, STANDING_SIGNAL)  # Its successor waits for this, perhaps at another door.
    await tx.execute(_STORE, {"members": to_json(list(members.values())).decode(), "lease": ONLINE_FOR})
    ctx.service.signal(tx, VIEW_SIGNAL)
    seats = [one.seat for one in sightings]
    return Standings(
        items=[known.standing(seat) if (known := members.get(seat.member)) else _REMOVED for seat in seats]
    )
