import asyncio
import os

import pytest

from domo_contracts import limits
from tests.bookings.free_agents import FreeAgent
from tests.support.edge import assert_odd_input_is_never_our_fault, ok
from tests.support.repositories import commit, git

PROPOSAL = {"title": "More", "steps": ["Do it."]}


async def test_a_token_reaches_only_its_projects_and_its_branch_until_it_is_revoked(world, remote_agent, monkeypatch):
    op, remote = world.operator, await world.add_project()
    await world.add_project("bank")
    agent, everywhere = await remote_agent("agent", projects=["shop"]), await remote_agent("everywhere")
    queues = [await op.start("Work.", role="free", project=project) for project in ("shop", "shop", "bank")]
    own, neighbours, hidden = await everywhere.free()
    assert await agent.free() == [own, neighbours]
    assert await agent.code("POST", "/book", step=hidden) == "not_found"
    assert await agent.code("GET", "/free?project=bank") == "not_found"
    assert await agent.code("POST", "/proposals", project="bank", **PROPOSAL) == "not_found"
    assert await agent.code("GET", "/documents") == "not_found"
    assert await agent.code("GET", "/project/queues") == "forbidden"
    assert "not found" in await agent.git("ls-remote", agent.git_url("bank"), fails=True)

    await everywhere.clone(await everywhere.post("/book", step=neighbours))
    await everywhere.push({"theirs.txt": "Not yours.\n"})
    outside = remote.with_name("shop.git.clone")
    base = commit(outside, {"news.txt": "Pushed from outside.\n"})
    git(outside, "push", "origin", "main")
    booking = await agent.post("/book", step=own)
    await agent.clone(booking)
    shown = await agent.git("ls-remote", "--refs")
    assert sorted(shown.splitlines()) == [f"{base}\trefs/heads/{name}" for name in (booking["branch"], "main")]

    commit(agent.folder, {"large": os.urandom(20_000)})
    for ref in ("heads/main", f"heads/domo/{queues[1]}", f"queues/{queues[1]}", "heads/other", "tags/v1"):
        assert booking["branch"] in await agent.git("push", "--force", "origin", f"HEAD:refs/{ref}", fails=True)
    with monkeypatch.context() as patched:
        patched.setattr(limits, "PACK_BYTES", 10_000)
        assert "413" in await agent.git("push", fails=True)
    order = f"{base} {await agent.git('rev-parse', 'HEAD')} refs/heads/{booking['branch']}\0report-status"
    no_pack = f"{len(order) + 4:04x}{order}0000PACK but not a pack"
    assert "malformed" in (await agent.http.post(f"{agent.git_url()}/git-receive-pack", content=no_pack)).text
    assert await agent.git("ls-remote", "--refs") == shown

    await op.delete("/agents/agent/token")
    assert await agent.code("GET", "/free") == await agent.code("POST", "/deliver", brief="Done.") == "unauthorized"
    for command in ("fetch", "push"):
        assert "Authentication failed" in await agent.git(command, fails=True)
    assert await everywhere.free() == [own, hidden]
    revoked = await op.get("/agents/agent")
    assert (revoked["revoked"], revoked["projects"], revoked["seen_at"] is None) == (True, ["shop"], False)

    await op.patch("/agents/everywhere", projects=["bank"])
    assert await op.items("/bookings") == []
    await everywhere.post("/book", step=hidden)
    await op.delete("/agents/everywhere")
    assert (await op.items("/bookings"), await everywhere.code("GET", "/free")) == ([], "unauthorized")


async def test_a_token_is_shown_once_and_stored_nowhere(world):
    op = world.operator
    request = {"json": {"name": "agent", "harness": "remote"}, "headers": {"Idempotency-Key": "once"}}
    first, again = [ok(await op.http.post("/agents", **request), 201) for _ in range(2)]
    assert (again["token"], again["snippet"], again["projects"], again["seen_at"]) == (None, None, None, None)
    assert f"DOMO_DOOR={world.door_url} DOMO_TOKEN={first['token']}\n" in first["snippet"]
    old = FreeAgent(world, "old", first["token"])
    assert await old.free() == []

    second = ok(await op.http.post("/agents/agent/token", headers={"Idempotency-Key": "twice"}), 201)
    new = FreeAgent(world, "new", second["token"])
    assert (await old.code("GET", "/free"), await new.free()) == ("unauthorized", [])
    for (table,) in await world.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'engine'"):
        assert await world.sql(f"SELECT 1 FROM engine.{table} row WHERE strpos(row::text, 'domo_agent_') > 0") == []
    await asyncio.gather(old.http.aclose(), new.http.aclose())

    mistakes = {
        "projects: ": [{"harness": "remote", "projects": []}, {"harness": "claude", "projects": ["shop"]}],
        "model: ": [{"harness": "remote", "model": "large"}, {"harness": "acp", "preset": "hermes"}],
        "preset: ": [{"harness": "acp"}, {"harness": "codex", "preset": "gemini"}],
        "There is no project": [{"harness": "remote", "projects": ["nowhere"]}],
    }
    for start, bodies in mistakes.items():
        for body in bodies:
            assert (await op.refused("POST", "/agents", name="wrong", **body))["detail"].startswith(start), body
    await op.post("/agents", name="claude", harness="claude")
    assert (await op.refused("POST", "/agents/claude/token"))["code"] == "forbidden"


async def test_open_proposals_are_limited_per_queue_and_per_agent(world, remote_agent, monkeypatch):
    monkeypatch.setattr(limits, "PROPOSALS_PER_QUEUE", 3)
    monkeypatch.setattr(limits, "PROPOSALS_PER_AGENT", 5)
    op = world.operator
    await world.add_project()
    agent = await remote_agent("agent")
    queue = await op.start("Work.", role="free")
    booking = await agent.book_next()

    async def flood():
        replies = await asyncio.gather(*(agent.http.post("/proposals", json=PROPOSAL) for _ in range(8)))
        assert {reply.json()["code"] for reply in replies if reply.is_error} == {"limit_reached"}
        return [await op.queue(reply.json()["id"]) for reply in replies if reply.is_success]

    children = await flood()
    assert [(child["parent"], child["role"], child["agent"]) for child in children] == [(queue, "free", None)] * 3
    assert {child["step"] for child in (await op.queue(queue))["children"]} == {booking["step"]}
    await agent.post("/release")
    assert [(one["parent"], one["proposed_by"]) for one in await flood()] == [(None, "agent")] * 2
    await op.post(f"/queues/{children[0]['id']}/reject")
    await op.post(f"/queues/{children[1]['id']}/accept", steps_cap=1)
    assert len(await flood()) == 2


@pytest.mark.slow
async def test_a_free_agents_odd_input_is_never_our_fault(world, remote_agent):
    await world.add_project()
    agent = await remote_agent("agent")
    await world.operator.start("Work.", role="free")
    step = (await agent.book_next())["step"]
    bodies = {"Delivery": {"brief": "Done"}, "NewNote": {"text": "x"}, "AgentEdit": {"text": "x"}}
    await assert_odd_input_is_never_our_fault(agent.http, bodies | {"Proposal": PROPOSAL, "NewBooking": {"step": step}})
