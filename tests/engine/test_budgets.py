"""Budgets and the step's clock, and what a vendor's refusals cost."""

from datetime import UTC, datetime, timedelta

from domo_contracts import orders
from domo_contracts.runs import EndCause, Usage
from domo_engine.runs.reaper import Reaper
from domo_engine.runs.sequels import MODEL_TRIES, Halt, Retry, sequel


async def report(turn, **usage):
    await turn.sandbox.bus.call(orders.REPORT_USAGE, orders.UsageSoFar(lease=turn.lease, usage=Usage(**usage)))
    return (await turn.sandbox.renew(turn.lease)).stop


async def report_time(turn, seconds):
    return await turn.sandbox.bus.call(orders.REPORT_TIME, orders.TimeSoFar(lease=turn.lease, seconds=seconds))


async def test_a_budget_stops_the_run_and_raising_it_goes_on_with_the_same_step(op, sandbox):
    queue = await op.propose("Work.")
    await op.post(f"/queues/{queue}/accept", steps_cap=1, budget={"tokens": 1000, "usd": 5})
    turn = await sandbox.turn()
    assert turn.task.usd == 5
    assert not await report(turn, input_tokens=900, output_tokens=99)
    assert await report(turn, input_tokens=900, output_tokens=100)
    await turn.finish(EndCause.STOPPED, files={"half": "done"})
    found = await op.queue(queue)
    assert (found["reason"], found["spent"]["tokens"], bool(found["head"])) == ("budget", 1000, True)
    assert "1,000 of 1,000 tokens" in (await op.items("/inbox"))[0]["detail"]
    assert [run["cause"] for run in await op.items("/runs")] == ["over_budget"]
    assert "Raise it" in (await op.refused("POST", f"/queues/{queue}/resume"))["detail"]

    await op.patch(f"/queues/{queue}", budget={"seconds": 600})
    turn = await sandbox.turn()
    await report_time(turn, 599)
    assert not (await sandbox.renew(turn.lease)).stop
    await report_time(turn, 600)
    assert (await sandbox.renew(turn.lease)).stop
    await turn.finish(EndCause.STOPPED, seconds=600.5)
    assert "of 0:10:00 of time" in (await op.items("/inbox"))[0]["detail"]

    await op.post(f"/queues/{queue}/accept", steps_cap=1, budget={})
    await (await sandbox.turn()).deliver()
    assert (await op.until(queue, reason="confirm"))["steps_used"] == 1


async def test_the_daily_budget_binds_all_queues_together_until_the_next_day(world, op, sandbox):
    await op.patch("/settings", daily_budget={"tokens": 100})
    queues = [await op.start("Work.") for _ in range(3)]
    first, second = await sandbox.turn(), await sandbox.turn()
    await world.sql("UPDATE engine.runs SET started_at = started_at - interval '1 day'")  # They began before midnight.
    assert not await report(first, input_tokens=60)
    assert await report(second, input_tokens=60)
    await second.finish(EndCause.STOPPED)
    assert await sandbox.is_idle()
    reaper = Reaper(world.services["engine"])
    await reaper.tick()
    await report_time(first, 5)
    assert (await sandbox.renew(first.lease)).stop
    await first.finish(EndCause.STOPPED)
    assert [(await op.queue(queue))["reason"] for queue in queues] == ["budget"] * 3
    assert (await op.get("/settings"))["spent_today"]["tokens"] == 120

    await world.sql("UPDATE engine.runs SET ended_at = ended_at - interval '1 day'")
    await reaper.tick()
    assert await op.items("/inbox") == []
    assert (await sandbox.turn()).queue == queues[0]


async def test_a_steps_clock_runs_over_its_runs_but_not_through_our_faults(op, sandbox):
    await op.patch("/settings", step_seconds=1000, silence_seconds=50)
    queue = await op.start("Work.")
    await (await sandbox.turn()).finish(EndCause.STOPPED, seconds=300)
    await (await sandbox.turn()).finish(EndCause.LOST, seconds=500)
    turn = await sandbox.turn()
    assert (turn.task.seconds, turn.task.silence_seconds) == (700, 50)
    assert (await report_time(turn, 5)).seconds is None
    await turn.door.post("/notes", text="Still at it.")
    assert (await report_time(turn, 10)).seconds >= 0
    await turn.finish(EndCause.TIMED_OUT, detail="Its time is up.", seconds=700)
    assert "Its time is up." in (await op.items("/inbox"))[0]["detail"]
    await op.post(f"/queues/{queue}/resume")
    assert (await sandbox.turn()).task.seconds == 1000


async def test_a_spent_quota_holds_every_queue_of_the_agent_once_and_until_the_reset(world, op, sandbox):
    await op.put("/secrets/key", value="one")
    await op.post("/agents", name="codex", harness="codex", secrets={"CODEX_API_KEY": "key"})
    queues = [await op.start("Work.", agent="claude") for _ in range(3)]
    other = await op.start("Work.", agent="codex")
    reset = datetime.now(UTC) + timedelta(hours=3)
    for turn in [await sandbox.turn(), await sandbox.turn()]:
        await turn.finish(EndCause.QUOTA, detail="The quota is spent.", resets_at=reset)
    for queue in queues:
        assert (await op.until(queue, reason="quota"))["steps_used"] == 0
    [item] = await op.items("/inbox")
    assert (item["kind"], item["agent"], item["queue"]) == ("quota", "claude", None)
    assert f"{reset:%H:%M} UTC" in item["detail"]

    turn = await sandbox.turn()
    assert turn.queue == other
    await turn.finish(EndCause.SIGN_IN, detail="The key was refused.")
    await op.until(other, reason="sign_in")
    assert await sandbox.is_idle()
    await op.put("/secrets/key", value="two")
    assert (await sandbox.turn()).queue == other

    await world.sql("UPDATE engine.agents SET hold = jsonb_set(hold, '{until}', to_jsonb(now()))")
    await Reaper(world.services["engine"]).tick()
    assert (await sandbox.turn()).queue == queues[0]
    assert await op.items("/inbox") == []


async def test_our_faults_do_not_use_up_the_tries_of_an_unavailable_model(world, op, sandbox):
    queue = await op.start("Work.")
    await (await sandbox.turn()).finish(EndCause.LOST)
    await world.sql("UPDATE engine.queues SET faults = %s", MODEL_TRIES)
    await op.patch("/settings", retry_seconds=0.01)
    await (await sandbox.turn()).finish(EndCause.MODEL_UNAVAILABLE)
    assert (await op.queue(queue))["holds"] == []
    await Reaper(world.services["engine"]).tick()
    assert (await sandbox.turn()).queue == queue


def test_an_unavailable_model_is_tried_a_bounded_number_of_times_with_growing_waits():
    def after(faults):
        return sequel(EndCause.MODEL_UNAVAILABLE, "Overloaded.", "", reminded=False, faults=faults, retry_seconds=15)

    assert [after(faults) for faults in range(1, MODEL_TRIES)] == [Retry(15 * 2**n) for n in range(7)]
    assert after(MODEL_TRIES) == Halt("8 runs in a row broke off. The last: Overloaded.")
