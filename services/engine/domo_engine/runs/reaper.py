"""The engine's timer: takes back runs whose lease has passed, and sees to the queues that no event will move.

If it dies halfway, the next tick finds the rest.
"""

import time

from sqlalchemy import func, or_, select

from domo_contracts.queues import HoldKind
from domo_contracts.runs import RunOffered, RunState
from domo_engine.models import LIVE_RUN, UNCLOSED_QUEUE, HoldRow, Phase, QueueRow, RunRow
from domo_engine.queues.settling import settle
from domo_engine.queues.store import hold, locked_queue
from domo_engine.runs.ending import lose_run
from domo_engine.runs.leases import revoke
from domo_engine.service import Engine
from domo_runtime.database import seconds_from_now
from domo_runtime.loops import Loop

_EXPIRED = select(RunRow.queue_id).where(LIVE_RUN, RunRow.lease_until < func.now())
_STUCK_SECONDS = 300
_STUCK = (
    select(RunRow.queue_id)
    .join(QueueRow)
    .where(
        LIVE_RUN,
        UNCLOSED_QUEUE,
        RunRow.state == RunState.HANDING_OVER,
        RunRow.ended_at < seconds_from_now(-_STUCK_SECONDS),
        ~QueueRow.holds.any(HoldRow.kind == HoldKind.FAILED),
    )
)
_DUE = QueueRow.retry_at <= func.now()
# `settle` reads the vault's state and the awaited queue without locking them, so it can just miss their change.
_IDLE = select(QueueRow.id).where(
    UNCLOSED_QUEUE,
    QueueRow.phase == Phase.OPEN,
    ~QueueRow.run.has(),
    or_(_DUE, ~QueueRow.holds.any(HoldRow.kind != HoldKind.VAULT_LOCKED)),
)


class Reaper:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lease = engine.settings.lease_seconds
        self._reachable_since = self._last_tick = time.monotonic()
        self.loop = Loop("reaper", self.tick, every=self._lease / 3)
        engine.bus.on_reconnect(self._doubt)

    def _doubt(self) -> None:
        self._reachable_since = time.monotonic()

    async def tick(self) -> None:
        async with self._engine.database.begin() as tx:
            expired, stuck, idle = [(await tx.scalars(query)).all() for query in (_EXPIRED, _STUCK, _IDLE)]
        # While we were away, frozen or cut off, no sandbox could renew. Each gets a whole lease to do so now.
        now = time.monotonic()
        if now - self._last_tick > self._lease * 2 / 3 or not self._engine.bus.client.is_connected:
            self._doubt()
        self._last_tick = now
        if now - self._reachable_since >= self._lease:
            for queue_id in expired:
                await self._take_back(queue_id)
            for queue_id in stuck:
                await self._report_stuck(queue_id)
        for queue_id in idle:
            await self._settle(queue_id)

    async def _take_back(self, queue_id: int) -> None:
        async with self._engine.database.begin() as tx:
            queue = await locked_queue(tx, queue_id)
            if (run := queue.run) is None or not await tx.scalar(_EXPIRED.where(RunRow.id == run.id)):
                return
            if run.state == RunState.RUNNING:
                await lose_run(tx, queue, run, f"The sandbox was silent for {self._lease:g} seconds.")
            else:
                revoke(run)
                tx.emit(RunOffered(queue=queue.id, run=run.id))

    async def _report_stuck(self, queue_id: int) -> None:
        """The hand-over goes on trying, and lifts the hold when it succeeds."""
        async with self._engine.database.begin() as tx:
            queue = await locked_queue(tx, queue_id)
            if await tx.scalar(_STUCK.where(QueueRow.id == queue_id)):
                detail = (
                    f"The last run's commits have not reached the train in {_STUCK_SECONDS // 60} minutes. They are "
                    f"safe on the sandbox '{queue.sandbox}'. See that it runs and that no disk is full; the log has "
                    "the cause. The queue goes on by itself once they arrive."
                )
                hold(tx, queue, HoldKind.FAILED, detail)
                await settle(tx, queue)

    async def _settle(self, queue_id: int) -> None:
        async with self._engine.database.begin() as tx:
            queue = await locked_queue(tx, queue_id)
            if queue.retry_at and await tx.scalar(select(_DUE).where(QueueRow.id == queue_id)):
                queue.retry_at = None
            await settle(tx, queue)
