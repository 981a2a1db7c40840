"""Several sandboxes: spreading, draining, losing one, and care for their disks."""

import asyncio
import time

from sqlalchemy import Engine, event

from domo_contracts import orders
from domo_contracts.runs import EndCause
from domo_engine.models import SandboxRow
from domo_engine.runs.claiming import claim
from domo_engine.runs.reaper import Reaper


async def statements_of(work):
    """How many it sends to the database."""
    task, tasks = asyncio.current_task(), []

    def note(*_):
        tasks.append(asyncio.current_task())

    event.listen(Engine, "before_cursor_execute", note)
    try:
        await work
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    return tasks.count(task)


async def test_work_goes_to_the_idler_sandbox_and_a_drained_one_only_finishes_its_own(world, op, sandboxes):
    one, two = await sandboxes("one"), await sandboxes("two")
    await op.patch("/settings", external_slots=9)
    first, second = await op.start("First.", "Second."), await op.start("Work.")
    await world.sql("UPDATE engine.runs SET offered_at = now() + interval '1 hour'")
    turn = await one.turn()
    assert (await one.claim()).ask_again
    assert (await two.turn()).queue == second

    drained = await op.post("/sandboxes/one/drain")
    assert (drained["draining"], drained["queues"], drained["running"]) == (True, 1, 1)
    await turn.deliver()
    third = await op.start("Work.")
    assert (await one.turn()).queue == first
    assert await one.is_idle()
    await op.post("/sandboxes/one/resume")
    await world.sql("""UPDATE engine.sandboxes SET cage = cage || '{"problem": "No Landlock."}' WHERE name = 'two'""")
    await world.sql(
        "UPDATE engine.runs SET offered_at = now() - interval '1 hour', ended_at = ended_at - interval '1 hour'"
    )
    assert await two.is_idle()
    assert (await one.turn()).queue == third


async def test_the_queue_of_a_lost_sandbox_goes_on_elsewhere_at_no_cost(world, op, sandboxes):
    one = await sandboxes("one")
    queue = await op.start("First.", "Second.", cap=2)
    await (await one.turn()).deliver("Laid the ground.", files={"ground": "laid"})
    head = (await op.queue(queue))["head"]
    turn = await one.turn()
    await turn.door.post("/deliver", brief="Its commits never arrive.")
    await turn.end()
    await world.sql("UPDATE engine.sandboxes SET seen_at = now() - interval '2 hours'")
    reaper = Reaper(world.services["engine"])
    reaper.reachable_since = time.monotonic() - 7200
    await reaper.tick()
    assert (await op.queue(queue))["sandbox"] == "one"  # There is nowhere else.

    two = await sandboxes("two")
    await Reaper(world.services["engine"]).tick()
    assert await two.is_idle()  # An engine that has just started cannot tell who was silent.
    await reaper.tick()
    assert [each["name"] for each in await op.items("/sandboxes")] == ["two"]
    turn = await two.turn()
    assert (turn.task.session, turn.order.checkout.head, turn.order.checkout.generation) == (None, head, 1)
    assert "Laid the ground." in turn.task.prompt
    assert "never arrive" not in turn.task.prompt

    await op.delete("/sandboxes/two")
    assert (await two.renew(turn.lease)).lost == [turn.lease]
    await one.join()
    await (await one.turn()).deliver()
    assert (await op.until(queue, reason="confirm"))["steps_used"] == 2


async def test_no_run_starts_below_the_floor_and_only_saved_workspaces_are_disposable(world, op, sandbox):
    engine = world.services["engine"]  # With nothing to do, its timers cost one statement each.
    assert await statements_of(Reaper(engine).tick()) == 1
    async with engine.database.begin() as tx:
        assert await statements_of(claim(tx, SandboxRow(name="one", free_mb=1024), 1)) == 1

    saved, refused, unclosed = [await op.start("Work.") for _ in range(3)]
    sandbox.free_mb = 1023
    assert await sandbox.is_idle()
    [item] = await op.items("/inbox")
    assert (item["kind"], item["sandbox"]) == ("disk", "one")
    sandbox.free_mb = 1024

    async def disposable():
        workspaces = orders.Workspaces(sandbox=sandbox.identity, names=list(map(str, (saved, refused, unclosed, 99))))
        return (await sandbox.bus.call(orders.FIND_DISPOSABLE, workspaces)).names

    first, second = await sandbox.turn(), await sandbox.turn()
    assert await op.items("/inbox") == []
    await op.patch("/settings", retention_days=0)
    for queue in (saved, refused):
        await op.post(f"/queues/{queue}/cancel")
    await second.end(EndCause.STOPPED)
    lease = (await sandbox.claim()).hand_over.lease
    await sandbox.bus.call(orders.HANDED_OVER, orders.HandedOver(lease=lease, refused="Too large."))
    await first.end(EndCause.STOPPED)
    assert await disposable() == []
    await sandbox.hand_over({"half": "done"})
    await sandbox.turn()
    assert await disposable() == [str(saved)]
    await op.patch("/settings", retention_days=1)
    assert await disposable() == []
