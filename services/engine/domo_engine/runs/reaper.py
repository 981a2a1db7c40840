"""The engine's timer: takes back what silent sandboxes hold, and sees to whatever only the passing of time changes.

If it dies halfway, the next tick finds the rest.
"""

import time

from sqlalchemy import exists, extract, func, or_, select

from domo_contracts.queues import HoldKind, QueueKind, StepState
from domo_contracts.runs import RunKind, RunOffered, RunState
from domo_engine.agent_holds import HELD_AGENTS, release_agent
from domo_engine.models import (
    LIVE_RUN,
    UNCLOSED_QUEUE,
    AgentRow,
    HoldRow,
    Phase,
    ProjectRow,
    QueueRow,
    RunRow,
    SandboxRow,
    StepRow,
)
from domo_engine.queues.settling import settle
from domo_engine.queues.store import hold, locked_queue
from domo_engine.runs.claiming import LIVE_RUNS, barred
from domo_engine.runs.ending import STUCK, lose_run
from domo_engine.runs.leases import revoke
from domo_engine.sandboxes.removal import remove_sandbox
from domo_engine.sandboxes.store import ONLINE, PRESENT, fit_for_work
from domo_engine.service import Engine
from domo_runtime.database import seconds_from_now
from domo_runtime.loops import Loop

_EXPIRED = LIVE_RUNS.where(RunRow.lease_until < func.now(), RunRow.kind != RunKind.BOOKING)
_STUCK_SECONDS = 300
_STUCK = LIVE_RUNS.where(
    UNCLOSED_QUEUE,
    RunRow.state == RunState.HANDING_OVER,
    RunRow.ended_at < seconds_from_now(-_STUCK_SECONDS),
    ~QueueRow.holds.any(HoldRow.kind == HoldKind.FAILED),
)
_DUE = QueueRow.retry_at <= func.now()
_HAS_STEP = QueueRow.steps.any(StepRow.state == StepState.PENDING)
_IN_TRIAGE = (QueueRow.phase == Phase.PROPOSED) & QueueRow.triage & _HAS_STEP
_OPEN = (QueueRow.phase == Phase.OPEN) | _IN_TRIAGE
_FROM_OUTSIDE = (HoldKind.VAULT_LOCKED, HoldKind.BUDGET, HoldKind.QUOTA, HoldKind.SIGN_IN)
# `settle` reads the vault's state, the agent, the day's spending and the awaited queue without locking them.
# One of Agora's turns may wait for those while another runs.
_IDLE = or_(~QueueRow.runs.any(), QueueRow.with_agora & _HAS_STEP) & or_(
    _DUE, ~QueueRow.holds.any(HoldRow.kind.not_in(_FROM_OUTSIDE))
)
_LAPSED = QueueRow.runs.any((RunRow.kind == RunKind.BOOKING) & (RunRow.lease_until < func.now()))
"""Its step can be booked again already. Settling only brings the record up to date."""
_UNGATED = QueueRow.with_agora & (QueueRow.kind == QueueKind.WORK) & QueueRow.project.has(~ProjectRow.audit)
_UNAUDITED = (QueueRow.phase == Phase.LANDING) & ~QueueRow.head_audited & QueueRow.project.has(ProjectRow.audit)
_UNSETTLED = (_OPEN & (_IDLE | _LAPSED | _UNGATED)) | _UNAUDITED
_UNCLOSED = select(QueueRow.id).where(UNCLOSED_QUEUE)
_WAITING = LIVE_RUNS.where(RunRow.state == RunState.WAITING).with_only_columns(RunRow.queue_id)
_ANYTHING = select(
    or_(
        exists().where(LIVE_RUN),
        _UNCLOSED.where(_UNSETTLED | (QueueRow.retry_at > func.now())).exists(),
        HELD_AGENTS.exists(),
        PRESENT.where(~ONLINE).exists(),
    )
)
"""While this is false, a tick would find nothing."""


class Reaper:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lease = engine.settings.lease_seconds
        self.reachable_since = self._last_tick = time.monotonic()
        self.loop = Loop("reaper", self.tick, every=self._lease / 3)
        engine.bus.on_reconnect(self._doubt)

    def _doubt(self) -> None:
        self.reachable_since = time.monotonic()

    def _note_tick(self) -> float:
        """Returns for how long sandboxes could reach us. None could while we were away, frozen or cut off."""
        now = time.monotonic()
        if now - self._last_tick > self._lease * 2 / 3 or not self._engine.bus.client.is_connected:
            self._doubt()
        self._last_tick = now
        return now - self.reachable_since

    async def tick(self) -> float | None:
        async with self._engine.database.begin() as tx:
            has_work = await tx.scalar(_ANYTHING)
        if not has_work:
            self._note_tick()
            return None
        reset_in = await self._renew_quotas()
        async with self._engine.database.begin() as tx:
            in_vain = QueueRow.id.in_(_WAITING.where(await barred(tx)))
            idle = (await tx.scalars(_UNCLOSED.where(_UNSETTLED | (_OPEN & in_vain)).order_by(QueueRow.id))).all()
            expired, stuck = [(await tx.execute(query)).all() for query in (_EXPIRED, _STUCK)]
        reachable = self._note_tick()
        if reachable >= self._lease:
            for queue_id, run_id in expired:
                await self._take_back(queue_id, run_id)
            for queue_id, run_id in stuck:
                await self._report_stuck(queue_id, run_id)
        if reachable >= self._engine.settings.sandbox_lost_seconds:
            await self._give_up_a_sandbox()
        for queue_id in idle:
            await self._settle(queue_id)
        async with self._engine.database.begin() as tx:
            soonest = select(extract("epoch", func.min(QueueRow.retry_at) - func.now())).where(
                UNCLOSED_QUEUE, QueueRow.retry_at > func.now()
            )
            retry_in = await tx.scalar(soonest)
        return min((float(wait) for wait in (reset_in, retry_in) if wait is not None), default=None)

    async def _renew_quotas(self) -> float | None:
        """Returns the seconds until the next reset."""
        waits = []
        async with self._engine.database.begin() as tx:
            held = HELD_AGENTS.add_columns(func.now()).order_by(AgentRow.id).with_for_update(key_share=True)
            for agent, now in (await tx.execute(held)).all():
                if agent.hold and (until := agent.hold.until):
                    if until <= now:
                        await release_agent(tx, agent)
                    else:
                        waits.append((until - now).total_seconds())
        return min(waits, default=None)

    async def _give_up_a_sandbox(self) -> None:
        """Only while another can take work, since its queues would gain nothing otherwise."""
        seconds = self._engine.settings.sandbox_lost_seconds
        async with self._engine.database.begin() as tx:
            silent = SandboxRow.seen_at < seconds_from_now(-seconds)
            lost = await tx.scalar(PRESENT.where(silent, ~ONLINE).limit(1).with_for_update(key_share=True))
            if lost and await fit_for_work(tx):
                await remove_sandbox(tx, lost, f"The sandbox '{lost.name}' was silent for {seconds:g} seconds.")

    async def _take_back(self, queue_id: int, run_id: int) -> None:
        async with self._engine.database.begin() as tx:
            queue = await locked_queue(tx, queue_id)
            if (run := queue.live_run(run_id)) is None or not await tx.scalar(_EXPIRED.where(RunRow.id == run_id)):
                return
            if run.state == RunState.RUNNING:
                await lose_run(tx, queue, run, f"The sandbox was silent for {self._lease:g} seconds.")
            else:
                revoke(run)
                tx.emit(RunOffered(queue=queue.id, run=run.id))

    async def _report_stuck(self, queue_id: int, run_id: int) -> None:
        """The hand-over goes on trying, and lifts the hold when it succeeds."""
        async with self._engine.database.begin() as tx:
            queue = await locked_queue(tx, queue_id)
            if (run := queue.live_run(run_id)) and await tx.scalar(_STUCK.where(RunRow.id == run_id)):
                detail = (
                    f"{STUCK} in {_STUCK_SECONDS // 60} minutes. They are safe on the sandbox '{run.sandbox}'. See "
                    "that it runs and that no disk is full; the log has the cause. The queue goes on by itself once "
                    "they arrive."
                )
                hold(tx, queue, HoldKind.FAILED, detail)
                await settle(tx, queue)

    async def _settle(self, queue_id: int) -> None:
        async with self._engine.database.begin() as tx:
            queue = await locked_queue(tx, queue_id)
            if queue.retry_at and await tx.scalar(select(_DUE).where(QueueRow.id == queue_id)):
                queue.retry_at = None
            await settle(tx, queue)
