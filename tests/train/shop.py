"""A project among the real services. The test plays the sandbox on the bus, and so chooses when each check ends."""

import asyncio

from domo_contracts import orders
from domo_contracts.repositories import REFRESH_BASE, queue_ref
from domo_contracts.runs import EndCause
from domo_contracts.values import Nothing, WithToken
from tests.support.claimant import Claimant
from tests.support.operator import Operator
from tests.support.repositories import commit, git
from tests.support.waiting import eventually


class Shop(Claimant):
    def __init__(self, world, bus):
        super().__init__(bus)
        self.world = world
        self.operator = world.operator

    async def join(self):
        await super().join()
        await self.operator.post("/agents", name="worker", harness="claude")

    async def open(self, repo, name="shop", **fields):
        usual = {"min_docs": [], "check": "make test", "landing": "auto"}
        return await self.operator.post("/projects", name=name, repo=str(repo), **{**usual, **fields})

    async def open_on(self, forge, *, secret=None, **fields):
        """A project that lands by pull request, with no check but the forge's."""
        await self.operator.put("/secrets/forge", value=secret or forge.token)
        return await self.open(**{**forge.project, "check": None, **fields})

    def url(self, order):
        return f"http://git:{order.ticket}@127.0.0.1:{self.world.wiring.train_port}/git/{order.checkout.project}.git"

    async def git(self, folder, *args):
        """In a thread, since the train answers from this loop."""
        return await asyncio.to_thread(git, folder, *args)

    def workspace(self, queue):
        return self.world.folder / f"queue-{queue}"

    async def begin(self, project="shop"):
        """The order for a new queue's step, with its workspace made."""
        queue = await self.operator.start("Work", project=project)
        order = await self.order()
        await self.bus.call(REFRESH_BASE, WithToken[Nothing](token=order.ticket, body=Nothing()))
        await self.git(self.world.folder, "clone", "-b", order.checkout.base, self.url(order), f"queue-{queue}")
        return order

    async def deliver(self, order, brief="Did it."):
        """The order to hand over."""
        door = Operator(self.world.door_url)
        door.http.headers["Authorization"] = f"Bearer {order.task.token}"
        async with door.http:
            await door.post("/deliver", brief=brief)
        ending = orders.Ending(lease=order.lease, cause=EndCause.FINISHED, session=orders.Session(id="session"))
        await self.bus.call(orders.END_RUN, ending)
        return (await self.claim()).hand_over

    async def finish(self, order, brief="Did it."):
        handing, queue = await self.deliver(order, brief), order.checkout.queue
        await self.git(self.workspace(queue), "push", "--force", self.url(handing), f"HEAD:{queue_ref(queue)}")
        state = orders.WorkspaceState(head=git(self.workspace(queue), "rev-parse", "HEAD"), uncommitted=[])
        await self.bus.call(orders.HANDED_OVER, orders.HandedOver(lease=handing.lease, workspace=state))
        return queue

    async def work(self, *changes, project="shop"):
        """A queue for each change, all made on the same base, and handed over in this order."""
        await self.operator.patch("/settings", external_slots=len(changes), check_slots=0)
        begun = [await self.begin(project) for _ in changes]
        for order, files in zip(begun, changes, strict=True):
            commit(self.workspace(order.checkout.queue), files)
        queues = [await self.finish(order) for order in begun]
        await self.operator.patch("/settings", check_slots=5)
        return queues

    async def together(self, *changes):
        """Like `work`, but the train finds them all ready in the same moment."""
        await self.world.sql("ALTER TABLE train.landings ADD CONSTRAINT blind CHECK (false) NOT VALID")
        queues = await self.work(*changes)
        await self.world.stop("train")
        await self.world.sql("ALTER TABLE train.landings DROP CONSTRAINT blind")
        await self.world.start("train")
        return queues

    async def check(self):
        order = await self.order()
        assert isinstance(order.task, orders.CheckTask), order.task.prompt
        return order

    async def files_under(self, check):
        folder = self.world.folder / f"check-{check.lease.run}"
        git(self.world.folder, "init", "--quiet", folder.name)
        await self.git(folder, "fetch", self.url(check), check.task.ref)
        return git(folder, "ls-tree", "--name-only", check.task.commit).split()

    async def end(self, check, *, passed=True):
        cause = EndCause.FINISHED if passed else EndCause.FAILED
        await self.bus.call(orders.END_RUN, orders.Ending(lease=check.lease, cause=cause, last_words="1 test failed"))
        return check.task.commit

    async def pass_check(self):
        return await self.end(await self.check())

    async def until(self, queue, **wanted):
        return await self.operator.until(queue, within=40, **wanted)

    async def landed(self, queue):
        return (await self.until(queue, outcome="landed"))["landed_commit"]

    async def obstacle(self, queue, reason="failed"):
        return (await self.until(queue, reason=reason))["holds"][0]["detail"]

    async def status(self, queue):
        return (await self.operator.queue(queue))["landing_status"]

    async def stage(self, queue):
        return (await self.status(queue))["stage"]

    async def status_with(self, queue, condition):
        async def reached():
            status = await self.status(queue)
            assert status, "It is not landing."
            assert condition(status), status
            return status

        return await eventually(reached, within=30)

    async def offered(self, queue, *, after=None):
        """Its status, once its pull request waits for the checks of a commit other than `after`."""
        return await self.status_with(queue, lambda status: status["checks"] and status["candidate"] != after)

    async def inbox(self, queue):
        return {item["kind"]: item for item in await self.operator.items("/inbox", queue=queue)}

    async def resume(self, queue):
        await self.operator.post(f"/queues/{queue}/resume")

    async def moves(self, queue):
        rows = await self.world.sql("SELECT data FROM train.events WHERE queue = %s ORDER BY seq", queue)
        return [data for (data,) in rows]

    async def checks(self, queue):
        runs = await self.world.sql("SELECT id FROM engine.runs WHERE queue_id = %s AND kind = 'check'", queue)
        return len(runs)


def push_from_outside(remote, files):
    clone = remote.with_name(f"{remote.name}.clone")
    git(clone, "pull", "--quiet", "--ff-only", "origin", "main")
    made = commit(clone, files, "From outside")
    git(clone, "push", "--quiet", "origin", "main")
    return made


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path
