"""How the operator's messages reach an agent: with its prompt, or with its assignment if it has none."""

from sqlalchemy import ColumnElement, select

from domo_contracts import limits
from domo_contracts.bookings import MessageRead
from domo_contracts.values import clipped, fair_share
from domo_engine.models import MessageRow, QueueRow, StepRow
from domo_engine.queues.store import undelivered_messages
from domo_runtime.database import Tx


async def hand_messages(tx: Tx, queue: QueueRow, step: StepRow) -> None:
    """Those that no step has yet are this one's from now on."""
    for message in await undelivered_messages(tx, queue):
        message.step = step.id
        if queue.booking:  # For a caged agent, the start of its run says as much.
            tx.emit(MessageRead(queue=queue.id, step=step.id))


async def message_texts(tx: Tx, *which: ColumnElement[bool]) -> list[str]:
    texts = (await tx.scalars(select(MessageRow.text).where(*which).order_by(MessageRow.id))).all()
    share = fair_share(texts, limits.PENDING_CHARS)
    return [clipped(text, share) for text in texts]
