"""Slots, leases, the stop switch, and what each end of a run costs."""

import asyncio

import pytest

from domo_contracts import limits, orders
from domo_contracts.errors import LeaseLost
from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import APPEND_TRANSCRIPT, Chunk, TranscriptEntry
from tests.support.waiting import eventually


async def test_a_lane_never_has_more_runs_than_slots(world, op, sandboxes):
    await op.put("/roles/organiser", lane="internal")
    for _ in range(5):
        await op.start("Work.")
    other_lane = await op.start("Sort.", role="organiser")
    await world.sql("UPDATE engine.runs SET offered_at = now() - interval '1 minute'")
    two = [await sandboxes("one"), await sandboxes("two")]
    claims = await asyncio.gather(*(sandbox.claim() for sandbox in two * 4))
    started = sorted(claimed.execute.checkout.queue for claimed in claims if claimed.execute)
    assert started == [1, 2, other_lane]


async def test_the_screen_shows_the_database(world, op, sandbox):
    queue = await op.start("First.", "Second.")
    await (await sandbox.turn()).finish(EndCause.STOPPED, usage=Usage(input_tokens=100, output_tokens=7))
    await sandbox.turn()

    async def screen():
        return [await op.get("/settings"), await op.queue(queue)]

    shown = await screen()
    for service in ("engine", "gateway"):
        await world.restart(service)
    assert await screen() == shown
    assert shown[0]["running"]["external"] == 1
    assert shown[1]["usage"] == {"input_tokens": 100, "cached_tokens": None, "output_tokens": 7, "cost_usd": None}


async def test_a_workspace_stays_on_its_sandbox(op, sandboxes):
    one, two = await sandboxes("one"), await sandboxes("two")
    await op.start("First.", "Second.")
    await (await one.turn()).deliver()
    assert await two.is_idle()
    assert not await one.is_idle()


async def test_our_faults_cost_the_work_nothing(op, sandbox):
    queue = await op.start("Work.", cap=1)
    await sandbox.turn()
    await sandbox.join()  # A restart.
    await sandbox.hand_over({"half": "done"})
    assert (await op.queue(queue))["steps_used"] == 0

    holds = {
        EndCause.QUOTA: "quota",
        EndCause.SIGN_IN: "sign_in",
        EndCause.SETUP_FAILED: "failed",
        EndCause.CANNOT_START: "failed",
    }
    for cause, hold in holds.items():
        await (await sandbox.turn()).finish(cause, detail=f"Because of {cause}.")
        found = await op.queue(queue)
        assert (found["reason"], found["steps_used"]) == (hold, 0)
        assert f"Because of {cause}." in (await op.items("/inbox"))[0]["detail"]
        await op.post(f"/queues/{queue}/resume")

    turn = await sandbox.turn()
    assert "An earlier run of this step broke off" in turn.task.prompt
    await turn.deliver()
    assert (await op.until(queue, reason="confirm"))["steps_used"] == 1


@pytest.mark.parametrize(
    ("earlier", "last", "used"),
    [(None, EndCause.STOPPED, 1), (None, EndCause.LOST, 0), (EndCause.FINISHED, EndCause.LOST, 1)],
)
async def test_a_cancelled_step_counts_unless_its_only_runs_were_lost(op, sandbox, earlier, last, used):
    queue = await op.start("Work.")
    if earlier:
        await (await sandbox.turn()).finish(earlier)
    turn = await sandbox.turn()
    await op.post(f"/queues/{queue}/cancel")
    await turn.finish(last)
    assert (await op.queue(queue))["steps_used"] == used


async def test_a_crash_after_the_delivery_repeats_the_hand_over_and_not_the_run(op, sandbox):
    queue = await op.start("Work.")
    turn = await sandbox.turn()
    await turn.door.post("/deliver", brief="Did it.", artifacts=["a"])
    await sandbox.join()
    with pytest.raises(LeaseLost):
        await turn.end()
    interrupted = (await sandbox.claim()).hand_over
    await sandbox.join()
    with pytest.raises(LeaseLost):
        await sandbox.bus.call(orders.HANDED_OVER, orders.HandedOver(lease=interrupted.lease))
    await sandbox.hand_over({"a": "1"})
    assert (await op.until(queue, reason="confirm"))["steps_used"] == 1
    assert len(await op.items("/runs", queue=queue)) == 1


async def test_a_silent_sandbox_loses_its_run_but_not_for_an_outage_of_the_engine(world, op, sandbox):
    await op.start("Work.")
    await op.start("Other work.")
    silent, alive = await sandbox.turn(), await sandbox.turn()
    await world.stop("engine")
    await world.sql("UPDATE engine.runs SET lease_until = now() - interval '1 hour'")
    await world.start("engine", lease_seconds=3)

    async def only_the_silent_one_is_lost():
        assert (await sandbox.renew(alive.lease)).lost == []
        return (await op.get(f"/runs/{silent.lease.run}"))["cause"] == "lost"

    await eventually(only_the_silent_one_is_lost)
    assert (await sandbox.renew(silent.lease, alive.lease)).lost == [silent.lease]
    silent.door.http.headers["Authorization"] = f"Bearer {silent.task.token}"
    assert (await silent.door.refused("POST", "/deliver", brief="Late."))["status"] == 401


async def test_faults_in_a_row_are_retried_after_a_wait(world, op, sandbox):
    await world.restart("engine", lease_seconds=3)
    await op.start("Work.")
    for _ in range(4):
        await (await sandbox.turn()).finish(EndCause.LOST)
    assert await sandbox.is_idle()
    await world.sql("UPDATE engine.queues SET retry_at = now()")
    await sandbox.turn()


async def test_a_lost_session_is_replaced_by_one_that_is_told_the_briefs(op, sandbox):
    queue = await op.start("First.", "Second.")
    await (await sandbox.turn()).deliver("The basket is wicker.")
    turn = await sandbox.turn()
    assert "The basket is wicker." not in turn.task.prompt
    await turn.finish(EndCause.SESSION_LOST)
    turn = await sandbox.turn()
    assert turn.task.session is None
    assert "The basket is wicker." in turn.task.prompt
    assert "session.replaced" in await op.event_types(queue)


async def test_pause_stops_the_run_and_resume_reuses_its_step(op, sandbox):
    queue = await op.start("Work.", cap=1)
    turn = await sandbox.turn()
    assert (await op.post(f"/queues/{queue}/pause"))["reason"] == "operator"
    assert (await sandbox.renew(turn.lease)).stop == [turn.lease]
    await turn.finish(EndCause.STOPPED)
    assert await sandbox.is_idle()
    await op.post(f"/queues/{queue}/resume")
    await (await sandbox.turn()).deliver()
    assert (await op.until(queue, outcome="done"))["steps_used"] == 1


async def test_the_stop_switch_stops_runs_starts_and_pushes(op, sandbox):
    ready, working = await op.start("Work."), await op.start("Other work.")
    await (await sandbox.turn()).deliver(files={"a": "1"})
    await op.until(ready, reason="confirm")
    turn = await sandbox.turn()

    await op.patch("/settings", stopped=True)
    await op.post(f"/queues/{ready}/land")
    assert (await sandbox.renew(turn.lease)).stop == [turn.lease]
    await turn.finish(EndCause.STOPPED, files={"b": "2"})
    assert await sandbox.is_idle()
    assert (await op.queue(ready))["state"] == "landing"

    await op.patch("/settings", stopped=False)
    assert (await sandbox.turn()).queue == working
    await op.until(ready, outcome="landed")


async def test_work_is_never_thrown_away(op, sandbox):
    queue = await op.start("First.", "Second.")
    await (await sandbox.turn()).deliver("Did the first.", {"first": "1"})
    turn = await sandbox.turn()
    assert (await op.post(f"/queues/{queue}/cancel"))["outcome"] == "cancelled"
    assert (await sandbox.renew(turn.lease)).stop == [turn.lease]
    await turn.finish(EndCause.STOPPED, files={"second": "half"})

    assert [file["path"] for file in await op.items(f"/queues/{queue}/diff")] == ["first", "second"]
    assert "Done:\n- Did the first.\n\nMissing:\n- Second.\n" in (await op.queue(queue))["progress"]
    assert await sandbox.is_idle()


async def test_work_that_needs_a_secret_waits_for_the_vault(world, op, sandbox):
    await op.put("/secrets/key", value="dummy-key")
    await op.post("/agents", name="keyed", harness="claude", secrets={"ANTHROPIC_API_KEY": "key"})
    await world.restart("vault")
    keyed, keyless = await op.start("Work.", agent="keyed"), await op.start("Work.", agent="claude")
    await op.until(keyed, reason="vault_locked")
    assert (await sandbox.turn()).queue == keyless
    await op.log_in()
    assert (await sandbox.turn()).queue == keyed
    assert await op.items("/inbox") == []


async def test_a_transcript_keeps_its_head_and_its_tail_and_a_repeated_chunk_once(op, sandbox):
    await op.start("Work.")
    turn = await sandbox.turn()
    at = "2030-01-01T00:00:00Z"
    entries = [TranscriptEntry(index=n, at=at, kind="output", text="x" * limits.ENTRY_CHARS) for n in range(400)]
    for start in (0, 0, *range(50, 400, 50)):
        await sandbox.bus.call(APPEND_TRANSCRIPT, Chunk(lease=turn.lease, entries=entries[start : start + 50]))
    kept = [entry["index"] for entry in await op.items(f"/runs/{turn.lease.run}/transcript")]
    assert kept == [*range(124), *range(275, 400)]


async def test_a_refusal_that_our_crash_caused_costs_no_step(op, sandbox):
    queue = await op.start("Work.", cap=1)
    await (await sandbox.turn()).door.post("/deliver", brief="About to commit it.", artifacts=["a"])
    await sandbox.join()
    await sandbox.hand_over()
    turn = await sandbox.turn()
    assert turn.task.prompt.startswith("You are working for Maggiordomo")
    await turn.deliver(files={"a": "1"})
    found = await op.until(queue, reason="confirm")
    assert (found["steps_used"], [step["state"] for step in found["steps"]]) == (1, ["refused", "done"])


async def test_a_hand_over_that_does_not_end_is_in_the_inbox_until_it_does(world, op, sandbox):
    queue = await op.start("First.", "Second.")
    turn = await sandbox.turn()
    await turn.door.post("/deliver", brief="Did it.")
    await turn.end()
    await world.sql("UPDATE engine.runs SET ended_at = now() - interval '6 minutes'")
    await world.restart("engine", lease_seconds=1)
    assert "have not reached the train" in (await op.until(queue, reason="failed"))["holds"][0]["detail"]
    await world.restart("engine")
    await sandbox.hand_over({"a": "1"})
    assert await op.items("/inbox") == []
    assert "Second." in (await sandbox.turn()).task.prompt
