"""A test can play the sandbox itself, on the real bus and with real git, so that it chooses each moment."""

import asyncio
import functools
import itertools
from datetime import UTC, datetime

import pytest

from domo_contracts import orders
from domo_contracts.calls import EGRESS, SANDBOX
from domo_contracts.relay import METER, Metered
from domo_contracts.repositories import REFRESH_BASE, queue_ref
from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import APPEND_TRANSCRIPT, Chunk, TranscriptEntry
from domo_contracts.values import Nothing, WithToken
from domo_sandbox.cage.facts import inspect
from tests.support.claimant import Claimant
from tests.support.operator import Operator
from tests.support.repositories import commit, git
from tests.support.servers import bus_as

_numbers = itertools.count(1)
_cage = functools.cache(inspect)


class Turn:
    """One claimed run. `door` is the agent's side of it."""

    def __init__(self, sandbox, order):
        self.sandbox = sandbox
        self.order = order
        self.lease = order.lease
        self.queue = order.checkout.queue
        self.task = order.task
        self.door = sandbox.door
        self._indexes = itertools.count(1)
        if isinstance(self.task, orders.StepTask):
            self.door.http.headers["Authorization"] = f"Bearer {self.task.token}"

    async def write(self, *entries):
        """Add to its transcript."""
        at = datetime.now(UTC)
        numbered = [TranscriptEntry(index=next(self._indexes), at=at, **entry) for entry in entries]
        await self.sandbox.bus.call(APPEND_TRANSCRIPT, Chunk(lease=self.lease, entries=numbered))

    async def end(self, cause=EndCause.FINISHED, **fields):
        await self.sandbox.bus.call(orders.END_RUN, orders.Ending(lease=self.lease, cause=cause, **fields))

    async def finish(self, cause=EndCause.FINISHED, files=None, uncommitted=(), **fields):
        await self.end(cause, **fields)
        await self.sandbox.hand_over(files, uncommitted)

    async def spend(self, usage):
        """As the relay would report it. What the sandbox says of a relayed run's tokens is ignored."""
        tokens = {name: count or 0 for name, count in usage.model_dump(exclude={"cost_usd"}).items()}
        async with bus_as(self.sandbox.world.wiring, EGRESS) as bus:
            await bus.call(METER, Metered(run=self.lease.run, **tokens))

    async def deliver(self, brief="Did it.", files=None, usage=None, **delivery):
        if usage and self.task.stand_in:
            await self.spend(usage)
        receipt = await self.door.post("/deliver", brief=brief, **delivery)
        session = self.task.session or orders.Session(id=f"session-{next(_numbers)}")
        await self.finish(files=files, session=session, usage=usage or Usage())
        return receipt


class Sandbox(Claimant):
    def __init__(self, world, bus, name="one"):
        super().__init__(bus)
        self.world = world
        self.name = name
        self.door = Operator(world.door_url)

    def cage(self):
        return _cage()

    async def join(self):
        self.identity = orders.Identity(name=self.name, boot=f"boot-{next(_numbers)}")
        await super().join()

    async def is_idle(self):
        claimed = await self.claim()
        return claimed.execute is None and claimed.hand_over is None

    async def turn(self):
        return Turn(self, await self.order())

    async def renew(self, *leases):
        return await self.bus.call(orders.RENEW, orders.Renewal(sandbox=self.identity, leases=list(leases)))

    async def hand_over(self, files=None, uncommitted=()):
        order = (await self.claim()).hand_over
        assert order is not None
        if not (self.world.folder / f"queue-{order.checkout.name}").exists():
            await self.bus.call(REFRESH_BASE, WithToken[Nothing](token=order.ticket, body=Nothing()))
        head = await asyncio.to_thread(self._push, order, files)
        state = orders.WorkspaceState(head=head, uncommitted=list(uncommitted))
        await self.bus.call(orders.HANDED_OVER, orders.HandedOver(lease=order.lease, workspace=state))

    def git_url(self, order):
        return self.world.door_url.replace("://", f"://git:{order.ticket}@") + f"/git/{order.checkout.project}.git"

    def _push(self, order, files):
        folder = self.world.folder / f"queue-{order.checkout.name}"
        if not folder.exists():
            git(self.world.folder, "clone", "--branch", order.checkout.base, self.git_url(order), folder.name)
        if files:
            commit(folder, files)
        git(
            folder,
            "push",
            "--force",
            self.git_url(order),
            f"HEAD:{queue_ref(order.checkout.queue, order.checkout.workspace)}",
        )
        return git(folder, "rev-parse", "HEAD")


@pytest.fixture
async def sandboxes(world):
    """Makes a sandbox of that name."""
    made = []
    async with bus_as(world.wiring, SANDBOX) as bus:

        async def make(name):
            made.append(Sandbox(world, bus, name))
            await made[-1].join()
            return made[-1]

        yield make
        for sandbox in made:
            await sandbox.door.http.aclose()


@pytest.fixture
async def sandbox(sandboxes):
    return await sandboxes("one")
