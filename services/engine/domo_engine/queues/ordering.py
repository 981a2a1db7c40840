"""The order of queues: their places, and which wait for which."""

from decimal import MAX_PREC, Decimal, localcontext

from sqlalchemy import select

from domo_contracts.errors import InvalidInput, NotFound
from domo_engine.models import QUEUE_POSITIONS, UNCLOSED_QUEUE, QueueRow
from domo_runtime.database import Tx


async def move(tx: Tx, queue: QueueRow, place: int) -> None:
    others = select(QueueRow.position).where(UNCLOSED_QUEUE, QueueRow.id != queue.id).order_by(QueueRow.position)
    positions = (await tx.scalars(others.limit(place))).all()
    if len(positions) < place:
        queue.position = Decimal((await tx.execute(select(QUEUE_POSITIONS.next_value()))).scalar_one())
    elif place == 1:
        queue.position = positions[0] - 1
    else:
        with localcontext(prec=MAX_PREC):
            queue.position = (positions[-2] + positions[-1]) * Decimal("0.5")


async def chain(tx: Tx, queue: QueueRow, after: int | None) -> None:
    if after is not None:
        await tx.lock("engine chains")  # Two edits at once could close a circle that neither sees.
    link = after
    while link is not None:
        if link == queue.id:
            raise InvalidInput(f"after: Queue {queue.id} would wait for itself.")
        row = (await tx.execute(select(QueueRow.after).where(QueueRow.id == link))).first()
        if row is None:
            raise NotFound(f"There is no queue {link} to wait for.")
        link = row.after
    queue.after = after
