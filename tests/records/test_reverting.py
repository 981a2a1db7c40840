"""A revert is a proposal, and lands by the same train."""

import asyncio

import pytest

from tests.support.repositories import git
from tests.train.shop import push_from_outside


async def test_a_clean_revert_waits_for_acceptance_and_lands_checked_without_an_agent(world, sandbox, domo):
    op = world.operator
    remote = await world.add_project(files={"menu.txt": "Soup\n"}, check="make test", landing="auto", caches=[".npm"])
    await op.post("/agents", name="claude", harness="claude")
    queue = await op.start("Add a hat.", "Drop the soup.", title="Hats")
    await (await sandbox.turn()).deliver(files={"hat.txt": "A hat\n"})
    assert "has not landed" in await domo("revert", queue, code=1)
    await (await sandbox.turn()).deliver(files={"menu.txt": "Hats\n"})
    await (await sandbox.turn()).end()
    await op.until(queue, outcome="landed")
    before = push_from_outside(remote, {"later.txt": "Kept\n"})
    await op.put("/projects/shop/documents/progress", text="By somebody else.")
    await op.patch("/projects/shop", min_docs=["plan", "progress"], audit=True)

    replies = await asyncio.gather(*(op.http.post(f"/queues/{queue}/revert") for _ in range(2)))
    assert sorted(reply.status_code for reply in replies) == [201, 409]
    await op.post(f"/queues/{next(reply for reply in replies if reply.is_success).json()['id']}/reject")
    said = await domo("revert", queue, "--reason", "Nobody buys hats.")
    [item] = await op.items("/inbox")
    revert = item["queue"]
    assert f"domo queues accept {revert} --cap 2" in said
    assert (item["kind"], item["title"]) == ("proposal", "Revert: Hats")
    diff = await op.get(f"/queues/{revert}/diff")
    assert [(file["path"], file["change"]) for file in diff["items"]] == [
        ("hat.txt", "deleted"),
        ("menu.txt", "modified"),
    ]
    assert await op.items("/landings") == []
    assert git(remote, "rev-parse", "main") == before
    git(remote, "branch", "release", "main")
    assert f"Queue {revert} " in (await op.refused("PATCH", "/projects/shop", base="release"))["detail"]

    await op.post(f"/queues/{revert}/accept", steps_cap=1)
    check = await sandbox.turn()
    await check.end()
    landed = await op.until(revert, outcome="landed")

    assert check.task.commit == landed["landed_commit"] == git(remote, "rev-parse", "main")
    assert (landed["steps_used"], landed["origin"], landed["parent"]) == (0, "revert", queue)
    assert [run["kind"] for run in await op.items("/runs", queue=revert)] == ["check"]
    assert git(remote, "ls-tree", "--name-only", "main").split() == ["later.txt", "menu.txt"]
    assert git(remote, "show", "main:menu.txt") == "Soup"
    assert "Nobody buys hats." in git(remote, "log", "-1", "--format=%B", "main")
    assert f"to undo queue {queue}" in await domo("why", landed["landed_commit"])
    assert f"queue {revert} (landed): Revert: Hats" in await domo("queues", "show", queue)
    assert f"queue {revert} has undone it" in await domo("revert", queue, code=1)

    # The code that was undone may have filled the caches.
    await op.post("/projects/shop/trials")
    assert (check.order.terms.cache_generation, (await sandbox.turn()).order.terms.cache_generation) == (0, 1)


AGENT = """
if git log -1 --format=%s | grep -q '^Revert'; then
    ! git rebase origin/main
    printf 'Soup\\nand bread\\n' >menu.txt; git add menu.txt; GIT_EDITOR=true git rebase --continue
else
    echo Hats >menu.txt; echo 'A hat' >hat.txt; git add --all; git commit --message 'Sell hats'
fi
"""


@pytest.mark.slow
async def test_a_revert_that_conflicts_goes_to_the_agent_with_the_undoing_in_its_workspace(world):
    op = world.operator
    await world.start("sandbox")
    remote = await world.add_project(files={"menu.txt": "Soup\n"}, check="true", landing="auto")
    await op.post("/agents", name="author", harness="command", command=["sh", "-ec", AGENT])
    await op.post("/agents", name="other", harness="command", command=["false"])
    queue = await op.start("Sell hats.", agent="author")
    await op.until(queue, outcome="landed")
    push_from_outside(remote, {"menu.txt": "Hats and bread\n"})

    revert = (await op.post(f"/queues/{queue}/revert"))["id"]
    await op.post(f"/queues/{revert}/accept", steps_cap=1)
    landed = await op.until(revert, outcome="landed")

    assert (landed["agent"], landed["steps_used"], landed["steps"][-1]["origin"]) == ("author", 1, "repair")
    assert "menu.txt" in landed["steps"][-1]["prompt"]
    assert git(remote, "ls-tree", "--name-only", "main") == "menu.txt"
    assert git(remote, "show", "main:menu.txt") == "Soup\nand bread"
