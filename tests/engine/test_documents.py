"""Versions, and writes over what the writer has not seen."""

import asyncio

from domo_contracts import limits

PLAN = "/projects/shop/documents/plan"


async def test_each_version_is_kept_with_its_author_and_queue(op, sandbox):
    await op.put(PLAN, text="\ufeffOne.\r\n")
    queue = await op.start("Work.")
    turn = await sandbox.turn()
    assert (await turn.door.get("/documents/plan"))["text"] == "One.\n"
    await turn.door.put("/documents/plan", text="Two.")
    versions = await op.items(f"{PLAN}/versions", limit=1)
    assert [(v["version"], v["author"], v["queue"]) for v in versions] == [(2, "claude", queue), (1, "operator", None)]
    assert [(await op.get(PLAN, **query))["text"] for query in ({"version": 1}, {})] == ["One.\n", "Two."]


async def test_of_many_edits_of_one_version_exactly_one_wins(op):
    await op.put(PLAN, text="First.", version=0)
    replies = await asyncio.gather(*(op.http.put(PLAN, json={"text": f"Edit {n}", "version": 1}) for n in range(6)))
    assert sorted(reply.status_code for reply in replies) == [200, *[409] * 5]
    assert {reply.json()["text"] for reply in replies} == {(await op.get(PLAN))["text"]}


async def test_an_agents_write_over_an_unread_version_is_refused_with_the_current_text(op, sandbox):
    queue = await op.start("Work.")
    turn = await sandbox.turn()
    await op.put(PLAN, text="The operator's.")
    delivery = {"brief": "Done.", "documents": {"notes": "New.", "plan": "The agent's."}}
    refusal = await turn.door.refused("POST", "/deliver", **delivery)
    assert (refusal["code"], refusal["document"], refusal["text"]) == ("stale_document", "plan", "The operator's.")
    assert [document["name"] for document in await op.items("/projects/shop/documents")] == ["plan"]
    assert (await op.queue(queue))["steps"][0]["brief"] is None

    await turn.door.post("/deliver", **delivery)  # It has been shown the current text now.
    assert (await op.get(PLAN))["text"] == "The agent's."


async def test_a_session_is_shown_a_minimum_document_again_only_when_it_has_changed(op, sandbox):
    await op.patch("/projects/shop", min_docs=["plan", "roadmap"])
    await op.put(PLAN, text="Sell baskets.")
    await op.put("/projects/shop/documents/roadmap", text="Wicker first.")
    await op.start("First.", "Second.")
    turn = await sandbox.turn()
    assert "Sell baskets." in turn.task.prompt
    await op.put(PLAN, text="Sell hats.")
    await turn.deliver()
    prompt = (await sandbox.turn()).task.prompt
    assert "Sell hats." in prompt
    assert "Wicker first." not in prompt


async def test_an_agent_in_a_loop_cannot_write_versions_for_ever(op, sandbox, monkeypatch):
    monkeypatch.setattr(limits, "VERSIONS_PER_QUEUE", 2)
    await op.start("Work.")
    turn = await sandbox.turn()
    for text in ("One.", "Two.", "Two."):
        await turn.door.put("/documents/plan", text=text)
    assert (await turn.door.refused("PUT", "/documents/other", text="Three."))["code"] == "limit_reached"
    assert (await op.put(PLAN, text="The operator's."))["version"] == 3
