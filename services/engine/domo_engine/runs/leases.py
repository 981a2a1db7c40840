"""The gates for a sandbox's calls: a lease of the current epoch, or its ticket."""

from sqlalchemy import select

from domo_contracts.errors import LeaseLost, Unauthorized
from domo_contracts.orders import Lease
from domo_contracts.runs import RunState
from domo_engine.models import QueueRow, RunRow
from domo_engine.queues.store import locked_queue, read_queue
from domo_runtime.database import Tx
from domo_runtime.tokens import digest


def lease_lost(lease: Lease) -> LeaseLost:
    return LeaseLost(f"Run {lease.run} is no longer yours at epoch {lease.epoch}. Stop it, and report nothing more.")


async def leased(tx: Tx, lease: Lease, state: RunState) -> tuple[QueueRow, RunRow]:
    if queue_id := await tx.scalar(select(RunRow.queue_id).where(RunRow.id == lease.run)):
        queue = await locked_queue(tx, queue_id)
        if (run := queue.live_run(lease.run)) and (run.epoch, run.state) == (lease.epoch, state):
            return queue, run
    raise lease_lost(lease)


async def ticketed(tx: Tx, ticket: str) -> tuple[QueueRow, RunRow]:
    await tx.snapshot()
    run = await tx.scalar(select(RunRow).where(RunRow.ticket_digest == digest(ticket)))
    if run is None:
        raise Unauthorized("This ticket belongs to no live order.")
    return await read_queue(tx, run.queue_id), run


def revoke(run: RunRow) -> None:
    """Whoever held the run can do nothing more in its name."""
    run.epoch += 1
    run.lease_until = run.token_digest = run.ticket_digest = run.proxy_digest = run.stand_in_digest = None
