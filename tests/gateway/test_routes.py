"""Each route reaches its owner with what was sent. The owners' rules have tests of their own."""

import asyncio

import pytest

from tests.support.edge import api_client, assert_odd_input_is_never_our_fault, live_run, log_in, ok, problem
from tests.support.operator import PASSPHRASE
from tests.support.repositories import bare_remote

QUEUE = {"project": "shop", "title": "Some work", "steps": ["First"]}
AGENT = {"name": "worker", "harness": "command", "command": ["true"]}


async def test_projects_documents_agents_and_roles(world, tmp_path):
    http = world.operator.http
    repo = str(bare_remote(tmp_path / "shop.git"))
    ok(await http.post("/projects", json={"name": "shop", "repo": repo, "check": "make", "setup": "true"}), 201)
    ok(await http.patch("/projects/shop", json={"setup": None}))
    project = ok(await http.get("/projects/shop"))
    assert (project["check"], project["setup"]) == ("make", None)
    assert ok(await http.get("/projects")) == {"items": [project], "next": None}

    plan = "/projects/shop/documents/plan"
    for text in ("one", "two"):
        ok(await http.put(plan, json={"text": text}))
    stale = await http.put(plan, json={"text": "three", "version": 1})
    problem(stale, 409, "stale_document")
    assert stale.json()["text"] == ok(await http.get(plan))["text"] == "two"
    assert ok(await http.get(plan, params={"version": 1}))["text"] == "one"
    assert [item["version"] for item in await world.operator.items(f"{plan}/versions", limit=1)] == [2, 1]
    assert [item["name"] for item in await world.operator.items("/projects/shop/documents")] == ["plan"]

    ok(await http.post("/agents", json=AGENT), 201)
    agent = ok(await http.patch("/agents/worker", json={"model": "small"}))
    assert (agent["model"], agent["command"]) == ("small", ["true"])
    assert await world.operator.items("/agents") == [ok(await http.get("/agents/worker"))] == [agent]
    role = ok(await http.put("/roles/reader", json={"lane": "internal", "tools": ["read"]}))
    assert role in await world.operator.items("/roles")

    for path in ("/agents/worker", "/projects/shop"):
        assert ok(await http.delete(path), 204) is None
        problem(await http.get(path), 404, "not_found")


@pytest.mark.slow
async def test_queues_runs_and_the_overview(world):
    operator, http = world.operator, world.operator.http
    order = await live_run(world)
    first, run = order.checkout.queue, order.lease.run
    assert await operator.items("/runs", queue=first, state="running") == [await operator.get(f"/runs/{run}")]
    assert (await operator.get(f"/runs/{run}/transcript"))["next"] is None
    assert [sandbox["name"] for sandbox in await operator.items("/sandboxes")] == ["here"]
    assert (await operator.patch("/settings", external_slots=0)) == await operator.get("/settings")

    queue = ok(await http.post("/queues", json=QUEUE), 201)["id"]
    path = f"/queues/{queue}"
    assert (await operator.patch(path, title="Renamed"))["title"] == "Renamed"
    assert [item["id"] for item in await operator.items("/queues", project="shop", state="proposed")] == [queue]
    assert [item["queue"] for item in await operator.items("/inbox")] == [queue]
    assert "no diff yet" in problem(await http.get(f"{path}/diff"), 404, "not_found")
    assert "steps_cap: Field required" in problem(await http.post(f"{path}/accept"), 422, "invalid_input")
    assert (await operator.post(f"{path}/accept", steps_cap=3))["state"] == "open"
    assert "why: Unknown field" in problem(await http.post(f"{path}/pause", json={"why": "x"}), 422, "invalid_input")
    assert "stat: Unknown field" in problem(await http.get("/queues?stat=open"), 422, "invalid_input")
    assert ok(await http.post(f"{path}/pause"))["state"] == "paused"
    assert ok(await http.post(f"{path}/resume"))["state"] == "open"
    assert (await operator.post(f"{path}/messages", text="Mind the tests"))["messages"][0]["text"] == "Mind the tests"
    problem(await http.post(f"{path}/land"), 409, "wrong_state")
    assert ok(await http.post(f"{path}/cancel"))["outcome"] == "cancelled"
    assert {event["queue"] for event in await operator.items("/events", queue=queue)} == {queue}
    assert ok(await http.post(f"/queues/{await operator.propose('Unwanted')}/reject"))["outcome"] == "rejected"


async def test_an_idempotency_key_belongs_to_one_caller_and_one_route(world):
    http, key = world.operator.http, {"Idempotency-Key": "any text: ü \t".encode() + b"x" * 2000}
    await world.add_project()
    ok(await http.post("/agents", json=AGENT, headers=key), 201)

    twins = await asyncio.gather(*(http.post("/queues", json=QUEUE, headers=key) for _ in range(3)))
    (first,) = {ok(reply, 201)["id"] for reply in twins}
    problem(await http.post("/queues", json={**QUEUE, "title": "Other"}, headers=key), 422, "idempotency_key_reused")
    async with api_client(world.wiring.options.port) as other:
        other.headers.update(key)
        assert await log_in(other) != await log_in(other)
        second = ok(await other.post("/queues", json=QUEUE), 201)["id"]

    assert [queue["id"] for queue in await world.operator.items("/queues")] == [second, first]
    for queue in (first, second):
        assert ok(await http.post(f"/queues/{queue}/reject", headers=key))["id"] == queue


@pytest.mark.slow
async def test_odd_input_is_never_our_fault(world):
    await live_run(world)
    await world.operator.put("/projects/shop/documents/shop", text="A document")
    await world.operator.post("/agents", **{**AGENT, "name": "shop"})

    await assert_odd_input_is_never_our_fault(
        world.operator.http,
        {
            "SetUp": {"code": "code", "passphrase": PASSPHRASE},
            "LogIn": {"passphrase": PASSPHRASE},
            "PassphraseChange": {"old": PASSPHRASE, "new": PASSPHRASE},
            "SecretValue": {"value": "value"},
            "NewProject": {"name": "new", "repo": str(world.folder / "shop.git")},
            "DocumentEdit": {"text": "text"},
            "NewAgent": {**AGENT, "name": "new"},
            "NewQueue": QUEUE,
            "Contest": {"queue": 1, "reason": "text"},
            "NewJob": {"project": "shop", "name": "job", "schedule": "@yearly", "timezone": "UTC", "command": "true"},
            "PipelineRequest": {"project": "shop", "title": "Some work", "task": "text", "kind": "fast"},
            "NewDecision": {"action": "retry"},
            "OfFinding": {"finding": "1-A1"},
            "Acceptance": {"steps_cap": 10},
            "Waiver": {"reason": "text"},
            "NewRoomMessage": {"client_id": "one", "text": "text"},
            "RoomAnswer": {"text": "text"},
            "NewMessage": {"text": "text"},
            "NewToken": {"label": "label", "passphrase": PASSPHRASE},
            "Comments": {"commit": "0" * 40, "comments": [{"path": "file", "line": 1, "text": "text"}]},
            "ClaudeToken": {"token": "sk-ant-oat01-" + "a" * 95},
            "ChannelSettings": {"url": "unknown://nowhere"},
        },
    )
