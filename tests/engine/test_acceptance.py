"""Proposals, the cap, and what the operator may edit."""

import asyncio


def states(queue):
    return [(step["prompt"], step["state"]) for step in queue["steps"]]


async def test_nothing_starts_by_itself(op, sandbox):
    queue = await op.propose("Add a basket.")
    for verb in ("resume", "pause", "land"):
        assert (await op.refused("POST", f"/queues/{queue}/{verb}"))["code"] == "wrong_state"
    assert (await op.refused("POST", f"/queues/{queue}/messages", text="Go"))["code"] == "wrong_state"
    assert await sandbox.is_idle()
    assert [(item["kind"], item["queue"]) for item in await op.items("/inbox")] == [("proposal", queue)]

    await op.post(f"/queues/{queue}/accept", steps_cap=1)
    turn = await sandbox.turn()
    proposed = await turn.door.post("/proposals", title="More", steps=["Add coupons."])
    assert await sandbox.is_idle()
    child = await op.queue(proposed["id"])
    assert (child["state"], child["parent"]) == ("proposed", queue)


async def test_the_cap_stops_a_queue_which_reports_and_goes_on_when_raised(op, sandbox):
    queue = await op.start("First.", "Second.", "Third.", cap=2)
    await (await sandbox.turn()).deliver("Did the first.", {"a": "1"})
    await (await sandbox.turn()).deliver("Did the second.")

    capped = await op.queue(queue)
    assert (capped["state"], capped["reason"], capped["steps_used"]) == ("paused", "step_cap", 2)
    assert await sandbox.is_idle()
    (item,) = await op.items("/inbox")
    assert item["detail"] == (
        "The cap of 2 is used up. Accept a higher one to go on.\n\n"
        "Done:\n- Did the first.\n- Did the second.\n\nMissing:\n- Third.\n\n"
        f"Its commits are kept, up to {capped['head'][:12]}, and have not landed."
    )
    assert "higher" in (await op.refused("POST", f"/queues/{queue}/resume"))["detail"]
    assert "2 steps are used" in (await op.refused("POST", f"/queues/{queue}/accept", steps_cap=1))["detail"]

    await op.post(f"/queues/{queue}/accept", steps_cap=3)
    assert await op.items("/inbox") == []
    turn = await sandbox.turn()
    assert turn.task.session.id == capped["session_id"]
    await turn.deliver()
    # It ends exactly at its cap, and still lands.
    assert (await op.until(queue, reason="confirm"))["steps_used"] == 3


async def test_proposed_next_steps_go_last_and_count_against_the_cap(op, sandbox):
    queue = await op.start("First.", "Second.", cap=2)
    await (await sandbox.turn()).deliver(next_steps=["Then this."])
    await (await sandbox.turn()).deliver()
    found = await op.queue(queue)
    assert states(found) == [("First.", "done"), ("Second.", "done"), ("Then this.", "pending")]
    assert (found["reason"], found["steps"][2]["origin"]) == ("step_cap", "proposed")


async def test_a_rejected_proposal_is_closed_for_good(op, sandbox):
    queue = await op.propose("Add a basket.")
    rejected = await op.post(f"/queues/{queue}/reject")
    assert (rejected["outcome"], states(rejected)) == ("rejected", [("Add a basket.", "cancelled")])
    assert (await op.refused("POST", f"/queues/{queue}/accept", steps_cap=3))["code"] == "wrong_state"
    assert await op.items("/inbox") == []


async def test_with_several_agents_one_must_be_chosen(op):
    await op.post("/agents", name="codex", harness="codex")
    queue = await op.propose("Add a basket.")
    assert "has no agent" in (await op.refused("POST", f"/queues/{queue}/accept", steps_cap=3))["detail"]
    await op.patch(f"/queues/{queue}", agent="codex")
    assert (await op.post(f"/queues/{queue}/accept", steps_cap=3))["agent"] == "codex"


async def test_an_edit_replaces_only_the_steps_not_yet_taken(op, sandbox):
    queue = await op.start("First.", "Second.", "Third.")
    third = (await op.queue(queue))["steps"][2]["id"]
    turn = await sandbox.turn()
    edited = await op.patch(f"/queues/{queue}", title=" New\r\n title ", steps=["Third.", "Fourth."])
    assert states(edited) == [("First.", "running"), ("Third.", "pending"), ("Fourth.", "pending")]
    assert (edited["title"], edited["steps"][1]["id"]) == ("New title", third)
    await turn.deliver()
    await op.patch(f"/queues/{queue}", steps=["Fifth."])  # Third's run is on offer by now.
    assert "Fifth." in (await sandbox.turn()).task.prompt


async def test_the_oldest_goes_first_unless_reordered(op, sandbox):
    await op.patch("/settings", external_slots=9)
    first, second, third, fourth = [await op.start("Work.") for _ in range(4)]
    assert (await op.patch(f"/queues/{fourth}", position=1))["position"] == 1
    assert (await op.patch(f"/queues/{first}", position=99))["position"] == 4
    assert (await op.patch(f"/queues/{third}", position=2))["position"] == 2
    assert [(await sandbox.turn()).queue for _ in range(4)] == [fourth, third, second, first]


async def test_a_chained_queue_waits_until_the_other_has_landed(op, sandbox):
    first = await op.start("Lay the floor.")
    second = await op.start("Put up walls.", after=first)
    assert "itself" in (await op.refused("PATCH", f"/queues/{first}", after=second))["detail"]
    await (await sandbox.turn()).deliver(files={"floor": "oak"})
    await op.until(first, reason="confirm")
    assert await sandbox.is_idle()
    await op.post(f"/queues/{first}/land")
    assert (await sandbox.turn()).queue == second
    assert (await op.queue(first))["outcome"] == "landed"


async def test_a_queue_chained_to_a_cancelled_one_asks_the_operator(op, sandbox):
    first = await op.propose("Lay the floor.")
    second = await op.start("Put up walls.", after=first)
    await op.post(f"/queues/{first}/cancel")
    (item,) = await op.items("/inbox")
    assert (item["queue"], item["kind"]) == (second, "failed")
    assert f"queue {first}, which was cancelled" in item["detail"]
    assert (await op.post(f"/queues/{second}/resume"))["after"] is None
    assert (await sandbox.turn()).queue == second


async def test_one_key_makes_one_queue_however_many_ask_at_once(op):
    body = {"project": "shop", "title": "Once", "steps": ["Work."]}
    ask = lambda body: op.http.post("/queues", json=body, headers={"Idempotency-Key": "k"})  # noqa: E731
    replies = await asyncio.gather(*(ask(body) for _ in range(8)))
    assert {reply.status_code for reply in replies} == {201}
    assert len({reply.json()["id"] for reply in replies}) == len(await op.items("/queues")) == 1
    assert (await ask(body | {"title": "Twice"})).json()["code"] == "idempotency_key_reused"


async def test_queues_are_filtered_and_paged(op):
    queues = [await op.propose("Work.") for _ in range(5)]
    await op.post(f"/queues/{queues[0]}/accept", steps_cap=1)
    await op.post(f"/queues/{queues[1]}/accept", steps_cap=1)
    await op.post(f"/queues/{queues[1]}/pause")
    found = {
        state: [q["id"] for q in await op.items("/queues", state=state, limit=2)]
        for state in ("proposed", "open", "paused")
    }
    assert found == {"proposed": queues[:1:-1], "open": queues[:1], "paused": queues[1:2]}


async def test_long_steps_are_limited_and_never_make_a_list_unreadable(op):
    step = "\N{GRINNING FACE}" * 100_000
    refusal = await op.refused("POST", "/queues", project="shop", title="Long", steps=[step] * 6)
    assert "500,000" in refusal["detail"]
    for _ in range(5):
        await op.propose(*[step] * 5)
    assert [queue["steps"][0]["prompt"] for queue in await op.items("/queues")] == [step] * 5
