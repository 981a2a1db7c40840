"""Claims orders from the engine, and holds their leases while it works on them.

The engine alone decides that a lease is lost: while it is silent, work goes on. If this process dies, every run's
supervisor kills its tree, and the next boot's `JOIN` gives the orders back. An order whose report fails is let go, and
the engine offers it again when its lease runs out.
"""

import asyncio
import math
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import structlog

from domo_contracts.errors import LeaseLost
from domo_contracts.orders import (
    CLAIM,
    CLAIM_SECONDS,
    FIND_DISPOSABLE,
    FIND_OUTDATED_CACHES,
    HANDED_OVER,
    JOIN,
    RENEW,
    Asking,
    CacheGenerations,
    Cage,
    Execute,
    HandOver,
    Identity,
    Joining,
    Lease,
    Renewal,
    StepTask,
    Workspaces,
)
from domo_contracts.runs import EndCause
from domo_runtime.bus import Bus
from domo_runtime.loops import Loop, Tasks
from domo_sandbox.grounds import Grounds
from domo_sandbox.runs.attempt import Attempt
from domo_sandbox.runs.halting import Halt
from domo_sandbox.runs.run import Run
from domo_sandbox.workspaces.hand_over import hand_over

log = structlog.get_logger(__name__)

_REPORT_SECONDS = 2
_CLEAN_UP_SECONDS = 8
_STOP = Halt(EndCause.STOPPED, None, grace_seconds=10)
_KILL = Halt(EndCause.LOST, "The run's lease was lost.", grace_seconds=0)
_SHUTDOWN = Halt(EndCause.LOST, "The sandbox was shut down.", grace_seconds=0)


@dataclass(frozen=True, eq=False)
class _Held:
    lease: Lease
    workspace: str | None
    """The name of the one that it uses. A check has one of its own."""
    task: asyncio.Task[None]
    attempt: Attempt | None

    def kill(self) -> None:
        # The bus's client can swallow a cancellation, and a second one would cut the clean-up short.
        if self.attempt:
            self.attempt.halt(_KILL)
        if not self.task.cancelling():
            self.task.cancel()


class Sandbox:
    def __init__(self, bus: Bus, grounds: Grounds, cage: Cage, tasks: Tasks) -> None:
        self._bus = bus
        self._grounds = grounds
        self._cage = cage
        self._tasks = tasks
        self._identity = Identity(name=grounds.settings.sandbox_name, boot=uuid.uuid4().hex)
        self._joined = False
        self._held: set[_Held] = set()
        self._lease_seconds = 0.0
        self.claiming = Loop("claim", self._claim, every=CLAIM_SECONDS)
        self.renewing = Loop("renew", self._renew, every=3600)
        self.disposing = Loop("dispose", self._dispose, every=60)
        tasks.start(self.disposing.run())

    async def shut_down(self) -> None:
        """Ends every run, and gives the engine a moment to hear of it."""
        for held in self._held:
            held.attempt.halt(_SHUTDOWN) if held.attempt else held.kill()
        if self._held:
            await asyncio.wait([held.task for held in self._held], timeout=_REPORT_SECONDS)
        for held in self._held:
            held.kill()
        if self._held:
            await asyncio.wait([held.task for held in self._held], timeout=_CLEAN_UP_SECONDS)

    async def _claim(self) -> float | None:
        if not self._joined:
            await self._bus.call(JOIN, Joining(sandbox=self._identity, cage=self._cage))
            self._joined = True
        while True:
            try:
                claimed = await self._bus.call(CLAIM, Asking(**dict(self._identity), free_mb=self._grounds.free_mb()))
            except LeaseLost:
                log.warning("the engine knows another boot of this sandbox; does a second one have its name?")
                self._joined = False
                return None
            self._lease_seconds = claimed.lease_seconds
            if claimed.execute:
                self._execute(claimed.execute)
            elif claimed.hand_over:
                self._hand_over(claimed.hand_over)
            else:
                return claimed.ask_again

    async def _dispose(self) -> None:
        if names := self._grounds.workspaces():
            asking = Workspaces(sandbox=self._identity, names=names)
            for name in (await self._bus.call(FIND_DISPOSABLE, asking)).names:
                await self._grounds.dispose(name)
                log.info("workspace removed", workspace=name)
        if held := self._grounds.archives.held():
            outdated = await self._bus.call(FIND_OUTDATED_CACHES, CacheGenerations(items=held))
            await self._grounds.archives.remove(outdated.items)

    def _execute(self, order: Execute) -> None:
        log.info("run claimed", run=order.lease.run, queue=order.checkout.queue)
        run = Run(order, self._bus, self._grounds)
        workspace = order.checkout.name if isinstance(order.task, StepTask) else None
        self._hold(order.lease, workspace, run.carry_out, run.attempt)

    def _hand_over(self, order: HandOver) -> None:
        async def work() -> None:
            report = await hand_over(order, self._grounds)
            await self._bus.call(HANDED_OVER, report, patience=math.inf)

        self._hold(order.lease, order.checkout.name, work, None)

    def _hold(
        self, lease: Lease, workspace: str | None, work: Callable[[], Awaitable[None]], attempt: Attempt | None
    ) -> None:
        older = [
            held
            for held in self._held
            if held.lease.run == lease.run or (workspace is not None and held.workspace == workspace)
        ]
        for held in older:
            held.kill()

        async def after_the_older() -> None:
            if older:
                await asyncio.wait([held.task for held in older])
            with suppress(LeaseLost):
                await work()

        new = _Held(lease, workspace, self._tasks.start(after_the_older()), attempt)
        new.task.add_done_callback(lambda _: self._held.discard(new))
        self._held.add(new)
        self.renewing.wake()

    async def _renew(self) -> float | None:
        asked = list(self._held)
        if not asked:
            return None
        renewed = await self._bus.call(RENEW, Renewal(sandbox=self._identity, leases=[held.lease for held in asked]))
        for held in asked:
            if held.lease in renewed.lost:
                held.kill()
            elif held.lease in renewed.stop and held.attempt:
                held.attempt.halt(_STOP)
        return self._lease_seconds / 3
