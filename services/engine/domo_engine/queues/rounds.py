"""A queue's time with Agora: all of a pipeline's but its landings, and for other work the wait at the audit's gate."""

from domo_contracts.queues import HoldKind, QueueOrigin
from domo_contracts.turns import CaseOpened, Setback
from domo_engine.models import Phase, QueueRow
from domo_engine.queues import store
from domo_engine.queues.guards import is_pushing
from domo_engine.queues.moves import DERIVED_HOLDS
from domo_runtime.database import Tx


def needs_audit(queue: QueueRow) -> bool:
    """A revert that no agent has touched holds nothing new."""
    is_plain_revert = queue.origin == QueueOrigin.REVERT and not any(step.last_cause for step in queue.own_steps)
    return queue.project.audit and not is_plain_revert


def owes_audit(queue: QueueRow) -> bool:
    """It was with the train when `audit` was turned on, and can still be called back."""
    return queue.phase == Phase.LANDING and needs_audit(queue) and not (queue.head_audited or is_pushing(queue))


def begin_round(tx: Tx, queue: QueueRow, setback: Setback | None = None) -> None:
    queue.round, queue.with_agora, queue.setback = queue.round + 1, True, setback
    tx.emit(CaseOpened(queue=queue.id, round=queue.round))


async def end_round(tx: Tx, queue: QueueRow) -> None:
    """Whatever Agora still waits for is called off, and the holds that were about it end."""
    queue.with_agora, queue.faults, queue.retry_at = False, 0, None
    own = queue.run_in(queue.workspace)
    await store.call_off_runs(tx, queue, (run for run in queue.runs if run is not own))
    for step in queue.steps:
        if step.turn and step.unfinished:
            store.cancel_step(step)
    store.release(tx, queue, HoldKind.DECISION, HoldKind.FAILED, *DERIVED_HOLDS.values())
