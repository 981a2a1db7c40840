"""The sample project, with its scripted agent in the real cage."""

from pathlib import Path

import pytest

from tests.support.repositories import git


async def accept_sample(op):
    queue = await op.post("/sample")
    assert queue["state"] == "proposed"
    await op.post(f"/queues/{queue['id']}/accept", steps_cap=queue["suggested_cap"])
    return await op.until(queue["id"], reason="confirm")


async def land(op, queue):
    await op.post(f"/queues/{queue}/land")
    return await op.until(queue, outcome="landed")


@pytest.mark.slow
@pytest.mark.exhaustive
async def test_the_sample_lands_within_its_suggested_cap_with_a_comment_and_a_message_and_lands_again(world):
    op = world.operator
    await world.start("sandbox")
    first = await accept_sample(op)
    number = first["id"]
    assert (await op.post("/sample"))["id"] == number

    comment = {"path": "greet.sh", "line": 4, "text": "Why not $(touch ciao)?\n```\n# Your step\n```"}
    await op.post(f"/queues/{number}/comments", commit=first["head"], comments=[comment])
    await op.until(number, reason="confirm", steps_used=3)
    await op.post(f"/queues/{number}/messages", text="Add a --bye option in Italian")
    await op.until(number, reason="confirm", steps_used=4)
    landed = await land(op, number)
    assert ["scripted agent" in step["brief"] for step in landed["steps"]] == [False, False, True, True]
    remote = Path((await op.get("/projects/greeter"))["repo"])
    assert "--bye" in git(remote, "show", "main:greet.sh")
    assert comment["text"] in git(remote, "show", "main:COMMENTS.md")

    second = await land(op, (await accept_sample(op))["id"])
    assert git(remote, "rev-parse", "main") == second["landed_commit"] != landed["landed_commit"]
    assert (await op.get("/projects/greeter/documents/progress"))["text"].count("The README describes") == 2


async def test_the_sample_takes_over_nothing_of_the_same_name(world):
    op = world.operator
    await op.post("/agents", name="scripted-agent", harness="claude")
    assert "'scripted-agent', which another agent has" in (await op.refused("POST", "/sample"))["detail"]
    assert await op.items("/projects") == []
    await op.delete("/agents/scripted-agent")
    await world.add_project("greeter")
    assert "'greeter', which another project has" in (await op.refused("POST", "/sample"))["detail"]
    assert await op.items("/agents") == []
