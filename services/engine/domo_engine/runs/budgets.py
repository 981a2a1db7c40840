"""Stops the runs of a queue that has used up a budget. The hold follows when they have ended."""

from domo_contracts.runs import RunKind, RunState
from domo_engine.models import QueueRow
from domo_engine.queues.settling import settle
from domo_engine.queues.store import stop_run
from domo_engine.spending import over_budget
from domo_engine.switches import chosen
from domo_runtime.database import Tx


async def stop_if_over_budget(tx: Tx, queue: QueueRow) -> None:
    spending = [run for run in queue.runs if (run.kind, run.state) == (RunKind.STEP, RunState.RUNNING) and run.agent]
    spending = [run for run in spending if not run.stopping]
    if spending and (why := await over_budget(tx, queue, (await chosen(tx)).daily_budget)):
        for run in spending:
            run.over_budget = why
            stop_run(tx, queue, run)
        await settle(tx, queue)  # A turn that waits for a slot must not start meanwhile.
