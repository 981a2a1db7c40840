import asyncio
from collections import Counter

import pytest

from domo_contracts.runs import EndCause
from tests.bookings.free_agents import expire
from tests.support.repositories import commit, git
from tests.support.waiting import eventually


async def test_an_expired_booking_changes_nothing_and_the_next_agent_lands_its_commits(world, remote_agent):
    op, remote = world.operator, await world.add_project(min_docs=["progress"])
    slow, quick = await remote_agent("slow"), await remote_agent("quick")
    queue = await op.propose("Add the menu.", role="free")
    assert await slow.free() == []
    await op.post(f"/queues/{queue}/accept", steps_cap=2)

    first = await slow.book_next()
    assert first["repo"] == f"{world.door_url}/git/shop.git"
    assert await quick.free() == []
    assert await quick.code("POST", "/book", step=first["step"]) == "already_booked"
    assert await quick.code("POST", "/deliver", booking=first["booking"], brief="Mine.") == "not_found"
    renewed = await slow.post("/book", step=first["step"], ttl_seconds=7200)
    assert (renewed["booking"], renewed["expires_at"] > first["expires_at"]) == (first["booking"], True)
    assert [(held["agent"], held["expires_at"]) for held in await op.items("/bookings")] == [
        ("slow", renewed["expires_at"])
    ]
    await slow.clone(first)
    in_time = await slow.push({"menu.txt": "Soup.\n"})

    await expire(world, first)
    assert (await quick.free(), await op.items("/bookings")) == ([first["step"]], [])
    commit(slow.folder, {"late.txt": "Too late.\n"})
    assert "booking" in await slow.git("push", fails=True)
    late = await slow.refused("POST", "/deliver", brief="Done.", documents={"progress": "Late."})
    assert (late["code"], "has expired" in late["detail"]) == ("booking_ended", True)
    assert await op.items("/projects/shop/documents") == []

    second = await quick.book_next()
    await quick.clone(second)
    assert await quick.git("rev-parse", "HEAD") == in_time
    unpushed = commit(quick.folder, {"prices.txt": "Cheap.\n"})
    assert await quick.code("POST", "/deliver", brief="Done.", commit=unpushed) == "not_pushed"
    await quick.git("push")
    delivery = {"brief": "Added it.", "commit": unpushed[:8], "artifacts": ["menu.txt", "wine.txt"]}
    refused = await quick.post("/deliver", **delivery)
    assert (refused["state"], len(refused["reasons"])) == ("refused", 2)

    await slow.book_next()
    assignment = await slow.get("/assignment")
    assert [brief["brief"] for brief in assignment["briefs"]] == ["Added it."]
    assert "`wine.txt`" in assignment["step"]["prompt"]
    assert "domo-door" not in assignment["step"]["prompt"]
    mended = {"brief": "There is no wine.", "documents": {"progress": "A menu."}}
    answers = await asyncio.gather(*(slow.post("/deliver", **mended) for _ in range(3)))
    assert [answer["state"] for answer in answers] == ["done"] * 3

    await op.until(queue, reason="confirm")
    await op.post(f"/queues/{queue}/land")
    assert (await op.until(queue, outcome="landed"))["steps_used"] == 2
    assert git(remote, "ls-tree", "--name-only", "main").split() == ["README.md", "menu.txt", "prices.txt"]
    assert await quick.post("/deliver", booking=second["booking"], **delivery) == refused
    assert await slow.post("/deliver", **mended) == answers[0]
    for changed in ({"brief": "Another."}, {"documents": {"progress": "Another."}}):
        assert await slow.code("POST", "/deliver", **mended | changed) == "already_delivered"
    assert (await op.event_types(queue)).count("step.delivered") == 2
    runs = [(run["kind"], run["agent"], run["cause"]) for run in await op.items("/runs", queue=queue)]
    assert runs == [("booking", "slow", "expired"), ("booking", "quick", "finished"), ("booking", "slow", "finished")]


@pytest.mark.slow
async def test_of_fifty_agents_that_book_one_step_at_once_exactly_one_wins(world, remote_agent):
    await world.add_project()
    agents = [await remote_agent(f"agent-{number}") for number in range(50)]
    await world.operator.start("Work.", role="free")
    (step,) = await agents[0].free()

    for _ in ("a step never booked", "one whose booking has expired"):
        replies = await asyncio.gather(*(agent.http.post("/book", json={"step": step}) for agent in agents))
        assert Counter(reply.json().get("code", "won") for reply in replies) == {"won": 1, "already_booked": 49}
        (won,) = [reply.json() for reply in replies if reply.is_success]
        assert [held["agent"] for held in await world.operator.items("/bookings")] == [won["agent"]]
        await expire(world, won)


@pytest.mark.slow
async def test_the_operator_steers_free_work_as_any_other(world, remote_agent, sandbox):
    op = world.operator
    await world.add_project()
    agent, other = await remote_agent("agent"), await remote_agent("other")
    await op.patch("/settings", external_slots=0)
    queue, own = await op.start("Ask.", "Later.", role="free", cap=3), await op.start("Only you.", agent="agent")
    await op.patch(f"/queues/{own}", position=1)
    private, step = await agent.free(limit=1)
    assert await other.free() == [step]
    assert await other.code("POST", "/book", step=private) == "not_found"
    assert await agent.code("POST", "/book", step=step + 1) == "wrong_state"
    await op.patch("/settings", external_slots=2)
    assert await sandbox.is_idle()

    await op.patch("/settings", stopped=True)
    assert (await agent.free(), await agent.code("POST", "/book", step=step)) == ([], "wrong_state")
    await op.patch("/settings", stopped=False)
    await agent.post("/book", step=step)
    await op.post(f"/queues/{queue}/pause")
    assert await agent.code("POST", "/notes", text="Going on.") == "booking_ended"
    assert (await other.free(), await other.code("POST", "/book", step=step)) == ([], "wrong_state")
    await op.post(f"/queues/{queue}/resume")

    booking, spare = [(await agent.post("/book", step=each))["booking"] for each in (step, private)]
    assert "You hold several" in (await agent.refused("POST", "/notes", text="Which?"))["detail"]
    await agent.post("/notes", text=f"I have {agent.token}.", booking=booking)
    await agent.post("/release", booking=spare)
    await op.delete(f"/bookings/{(await agent.post('/book', step=private))['booking']}")
    assert await agent.free() == [private]

    await op.post(f"/queues/{queue}/messages", text="Use tabs.")
    assert (await agent.post("/book", step=step))["unread"] == 1
    assert (await agent.get("/assignment"))["messages"] == ["Use tabs."]
    assert (await agent.post("/deliver", status="blocked", brief="Which colour?"))["state"] == "blocked"
    assert await other.free() == []
    asked = await op.post(f"/queues/{queue}/messages", text="Blue.")
    assert [note["text"] for note in asked["steps"][0]["notes"]] == ["I have [redacted]."]

    await other.book_next()
    answer = await other.get("/assignment")
    assert ("Blue." in answer["step"]["prompt"], answer["messages"]) == (True, ["Use tabs.", "Blue."])
    await other.post("/deliver", brief="Nothing to change.", next_steps=["One more."])
    await other.book_next()
    assert (await other.post("/deliver", brief="Nor here."))["state"] == "done"
    assert ((await op.queue(queue))["reason"], await other.free()) == ("step_cap", [])
    await op.post(f"/queues/{queue}/accept", steps_cap=4)
    await other.book_next()
    await other.post("/deliver", brief="Nor here.")
    assert (await op.queue(queue))["outcome"] == "done"


@pytest.mark.slow
async def test_a_conflict_and_a_red_check_come_back_as_free_steps(world, remote_agent, sandbox):
    remote = await world.add_project(check="make test", landing="auto")
    agent = await remote_agent("agent")
    queue = await world.operator.start("Reword it.", role="free")
    await agent.clone(await agent.book_next())
    await agent.push({"README.md": "Ours.\n"})
    outside = remote.with_name("shop.git.clone")
    commit(outside, {"README.md": "Theirs.\n"})
    git(outside, "push", "origin", "main")
    await agent.post("/deliver", brief="Reworded.")

    async def repair():
        (step,) = await eventually(agent.free, within=60)
        await agent.post("/book", step=step)
        prompt = (await agent.get("/assignment"))["step"]["prompt"]
        assert ("git fetch origin" in prompt, "--force" in prompt, "--blocked" in prompt) == (True, True, False)
        return prompt

    assert "README.md" in await repair()
    await agent.git("fetch", "origin")
    await agent.git("rebase", "--strategy-option=theirs", "origin/main")
    await agent.git("push", "--force")
    await agent.post("/deliver", brief="Rebased.")
    await (await sandbox.turn()).end(EndCause.FAILED, last_words="No test.")
    assert "No test." in await repair()
    await agent.push({"test.sh": "true\n"})
    await agent.post("/deliver", brief="Added it.")
    await (await sandbox.turn()).end()
    await world.operator.until(queue, outcome="landed")
    assert git(remote, "show", "main:README.md") == "Ours."


async def test_a_caged_agent_goes_on_from_what_was_pushed_but_not_delivered(world, remote_agent, sandbox):
    op, agent = world.operator, await remote_agent("ada")
    await world.add_project()
    await op.post("/agents", name="caged", harness="claude")
    queue = await op.start("Add the menu.", role="free")
    booking = await agent.book_next()
    await agent.clone(booking)
    pushed = await agent.push({"menu.txt": "Soup.\n"})
    assert (await op.refused("PATCH", f"/queues/{queue}", agent="caged"))["code"] == "wrong_state"
    await expire(world, booking)
    await op.patch(f"/queues/{queue}", agent="caged")
    assert (await sandbox.turn()).order.checkout.head == pushed
