"""Stops a run that has used up a budget. The hold follows when the queue is settled."""

from domo_contracts.runs import RunKind, RunState
from domo_engine.models import QueueRow
from domo_engine.queues.store import stop_run
from domo_engine.spending import over_budget
from domo_engine.switches import chosen
from domo_runtime.database import Tx


async def stop_if_over_budget(tx: Tx, queue: QueueRow) -> None:
    run = queue.run
    if run is None or (run.kind, run.state) != (RunKind.STEP, RunState.RUNNING) or run.stopping:
        return
    if why := await over_budget(tx, queue, (await chosen(tx)).daily_budget):
        run.over_budget = why
        stop_run(tx, queue)
