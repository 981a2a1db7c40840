"""Choosing the agent on acceptance, line comments, and what the inbox and a transcript give to act on."""

from datetime import UTC, datetime

from domo_contracts.transcripts import APPEND_TRANSCRIPT, Chunk, EntryKind, TranscriptEntry


async def test_a_proposal_without_an_agent_gets_one_on_acceptance(op):
    await op.post("/agents", name="codex", harness="codex")
    queue, other = await op.propose("One", "Two"), await op.propose("Three", agent="claude")
    [item] = await op.items("/inbox", queue=queue)
    assert (item["agent"], item["suggested_cap"], item["commit"]) == (None, 4, None)

    assert "no agent" in (await op.refused("POST", f"/queues/{queue}/accept", steps_cap=4))["detail"]
    assert (await op.post(f"/queues/{queue}/accept", steps_cap=4, agent="codex"))["agent"] == "codex"
    assert "'claude'" in (await op.refused("POST", f"/queues/{other}/accept", steps_cap=4, agent="codex"))["detail"]


async def test_comments_take_a_landing_back_as_one_step_of_the_same_session(op, sandbox):
    queue = await op.start("Work")
    await (await sandbox.turn()).deliver(files={"cart.py": "total = 0\n"})
    waiting = await op.until(queue, reason="confirm")
    commit = (await op.get(f"/queues/{queue}/diff"))["commit"]
    assert [item["commit"] for item in await op.items("/inbox", queue=queue)] == [commit]

    comments = [
        {"path": "cart.py", "line": 1, "code": "total = 0", "text": "Use a Decimal."},
        {"path": "old.py", "line": 7, "side": "old", "text": "Keep this."},
    ]
    reopened = await op.post(f"/queues/{queue}/comments", commit=commit, comments=comments)
    assert (reopened["state"], [step["origin"] for step in reopened["steps"]]) == ("open", ["planned", "comments"])
    assert await op.items("/inbox") == []
    turn = await sandbox.turn()
    assert turn.task.session.id == waiting["session_id"]
    for part in ("line 1 of `cart.py`", "total = 0", "Use a Decimal.", "removed line 7 of `old.py`", "Keep this."):
        assert part in turn.task.prompt


async def test_a_transcript_is_read_from_its_end_and_a_silent_sandbox_is_offline(op, world, sandbox):
    await op.start("Work")
    turn = await sandbox.turn()
    entries = [TranscriptEntry(index=n, kind=EntryKind.TEXT, text="abc"[n], at=datetime.now(UTC)) for n in range(3)]
    await sandbox.bus.call(APPEND_TRANSCRIPT, Chunk(lease=turn.lease, entries=entries))
    found = await op.items(f"/runs/{turn.lease.run}/transcript", newest_first=True, limit=2)
    assert [entry["text"] for entry in found] == ["c", "b", "a"]

    assert [each["online"] for each in await op.items("/sandboxes")] == [True]
    await world.sql("UPDATE engine.sandboxes SET seen_at = now() - interval '1 minute'")
    assert [each["online"] for each in await op.items("/sandboxes")] == [False]


async def test_a_contest_is_a_linked_proposal_that_carries_the_record(op, sandbox):
    queue = await op.start("Round the totals.")
    assert (await op.refused("POST", "/contest", queue=queue, reason="Early."))["code"] == "wrong_state"
    await (await sandbox.turn()).deliver("Rounded them.", report="Half to even.", files={"cart.py": "round"})
    await op.until(queue, reason="confirm")
    await op.post(f"/queues/{queue}/land")
    landed = await op.until(queue, outcome="landed")

    child = await op.post("/contest", queue=queue, reason="Taxes round half up.")
    assert (child["state"], child["parent"], child["origin"], child["agent"]) == (
        "proposed",
        queue,
        "contest",
        "claude",
    )
    carried = ("Taxes round half up.", "Rounded them.", "Half to even.", landed["head"], landed["landed_commit"])
    assert all(text in child["steps"][0]["prompt"] for text in carried)
    after = await op.queue(queue)
    assert [each["id"] for each in after.pop("children")] == [child["id"]]
    assert after | {"children": []} == landed
    assert await sandbox.is_idle()


async def test_a_waiting_queue_is_handed_to_another_role_or_to_free_agents(op, sandbox):
    queue = await op.start("First.", "Second.")
    path = f"/queues/{queue}"
    turn = await sandbox.turn()
    assert (await op.refused("PATCH", path, role="worker-internal"))["code"] == "wrong_state"
    await turn.deliver("Laid the ground.")

    assert (await op.patch(path, role="free"))["agent"] is None
    assert await sandbox.is_idle()
    assert (await op.refused("PATCH", path, role="free", agent="claude"))["code"] == "invalid_input"
    assert (await op.patch(path, role="worker-internal"))["agent"] == "claude"
    turn = await sandbox.turn()
    assert (turn.order.role.name, turn.task.session, turn.order.checkout.generation) == ("worker-internal", None, 1)
    assert turn.order.checkout.read_only
    assert "Laid the ground." in turn.task.prompt
    assert (await op.get("/settings"))["running"]["internal"] == 1
