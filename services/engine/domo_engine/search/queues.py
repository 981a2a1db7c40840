"""Finding queues by their title, steps and briefs, or by their number."""

import re

from sqlalchemy import ColumnElement, any_, func, select
from sqlalchemy.dialects.postgresql import insert

from domo_engine.models import QueueRow, QueueWordsRow
from domo_runtime import words
from domo_runtime.database import Tx


async def index_queue(tx: Tx, queue: QueueRow) -> None:
    """Whatever changes its title, its steps or a brief calls this."""
    briefs = (step.report.delivery.brief for step in queue.steps if step.report)
    vector = words.vector([queue.title, queue.task or "", *briefs, *(step.prompt for step in queue.own_steps)])
    upsert = insert(QueueWordsRow).values(queue_id=queue.id, words=vector)
    await tx.execute(upsert.on_conflict_do_update(index_elements=["queue_id"], set_={"words": upsert.excluded.words}))


async def found_by(tx: Tx, search: str) -> ColumnElement[bool]:
    """`#12` is that queue alone. `12` may be a word too."""
    wanted = await words.matches(tx, QueueWordsRow.words, search)
    if number := re.fullmatch(r"(#?)(\d{1,18})", search):
        named = QueueWordsRow.queue_id == int(number[2])
        wanted = named if number[1] else named | wanted
    # As an array, so that it is one look in the index, and not a test of each queue in turn.
    return QueueRow.id == any_(func.array(select(QueueWordsRow.queue_id).where(wanted).scalar_subquery()))
