"""Gives a sandbox up for lost. Its queues go on elsewhere, from the commits that the train holds."""

from sqlalchemy import or_, select

from domo_contracts.orders import HandedOver, Lease
from domo_contracts.runs import EndCause, RunState
from domo_contracts.sandboxes import SandboxRemoved
from domo_engine.deliveries.reports import void_report
from domo_engine.inbox import DISK, settle_item
from domo_engine.models import LIVE_RUN, UNCLOSED_QUEUE, Phase, QueueRow, RunRow, SandboxRow
from domo_engine.queues.settling import settle
from domo_engine.queues.store import locked_queue
from domo_engine.runs.ending import finish_hand_over, lose_run
from domo_engine.runs.sessions import leave_workspace
from domo_runtime.database import Tx


async def remove_sandbox(tx: Tx, sandbox: SandboxRow, why: str) -> None:
    """If it ever comes back, it joins as a new one."""
    name = sandbox.name
    sandbox.removed, sandbox.draining, sandbox.boot = True, False, ""
    await settle_item(tx, DISK, name)
    tx.emit(SandboxRemoved(sandbox=name, why=why))

    running_there = QueueRow.id.in_(select(RunRow.queue_id).where(LIVE_RUN, RunRow.sandbox == name))
    affected = select(QueueRow.id).where(or_(running_there, UNCLOSED_QUEUE & QueueRow.workspaces.any(sandbox=name)))
    for queue_id in (await tx.scalars(affected.order_by(QueueRow.id))).all():
        queue = await locked_queue(tx, queue_id)
        for workspace in queue.workspaces:
            if workspace.sandbox == name and queue.phase != Phase.CLOSED:
                leave_workspace(tx, workspace, why)
        for run in [run for run in queue.runs if run.sandbox == name]:
            if run.state == RunState.RUNNING:
                await lose_run(tx, queue, run, why)
            if run.state == RunState.HANDING_OVER:
                # Its commits are gone, so whatever it delivered is to be done again, at our cost.
                run.cause, run.detail, run.seconds, queue.workspace_of(run).unsaved = EndCause.LOST, why, 0, True
                await void_report(tx, queue.step(run.step_id))
                await finish_hand_over(tx, queue, run, HandedOver(lease=Lease(run=run.id, epoch=run.epoch)), ())
        await settle(tx, queue)
