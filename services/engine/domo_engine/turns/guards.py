"""What Agora's calls must name: a round that is going on, and a commit that is the queue's."""

from domo_contracts.errors import LeaseLost, NotFound
from domo_contracts.turns import KEEP_WORK, InRound, Work, WorkQuery
from domo_engine.models import QueueRow
from domo_engine.projects import project_view
from domo_engine.queues.store import locked_queue, read_queue
from domo_engine.service import Engine
from domo_runtime.database import Tx


def refuse_if_over(queue: QueueRow, asked: InRound) -> None:
    if not queue.with_agora or queue.round != asked.round:
        raise LeaseLost(f"Round {asked.round} of queue {queue.id} is over.")


async def locked_case(tx: Tx, asked: InRound) -> QueueRow:
    queue = await locked_queue(tx, asked.queue)
    refuse_if_over(queue, asked)
    return queue


async def glimpse(engine: Engine, queue_id: int) -> QueueRow:
    """In a transaction of its own, so that the handler may still call the train."""
    async with engine.database.begin() as tx:
        await tx.snapshot()
        return await read_queue(tx, queue_id)


def refuse_if_foreign(queue: QueueRow, commit: str) -> None:
    """The train holds every queue's commits together."""
    read = (step.turn.commit for step in queue.steps if step.turn)
    if commit not in {queue.head, *(step.commit for step in queue.steps), *read}:
        raise NotFound(f"Commit {commit[:12]} is not the work of queue {queue.id}.")


async def kept_work(engine: Engine, queue: QueueRow, commit: str) -> Work:
    refuse_if_foreign(queue, commit)
    query = WorkQuery(project=project_view(queue.project), queue=queue.id, commit=commit)
    return await engine.bus.call(KEEP_WORK, query)
