"""A cron job on a real sandbox, and the sandbox's care for its disk."""

import pytest

from tests.support.repositories import git
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

BUILD = """
echo changed > cart.c && git add cart.c && git commit -qm 'From the job'
git push origin HEAD:main 2>/dev/null
echo "cart.c:7: no member named $(cat member)" >&2
exit 2
"""


async def test_a_job_that_fails_three_times_leaves_one_proposal_its_error_and_the_base_as_it_was(world):
    op = world.operator
    remote = await world.add_project(files={"member": "total"})
    base = git(remote, "rev-parse", "main")
    await world.start("sandbox")
    job = await op.post(
        "/cron", project="shop", name="build", schedule="@yearly", timezone="UTC", command=BUILD, document="BUILD.md"
    )
    await world.sql("UPDATE engine.cron_jobs SET next_at = now()")
    await world.restart("engine")

    async def fired():
        return (await op.get(f"/cron/{job['id']}"))["last"]

    await op.until((await eventually(fired))["queue"], outcome="failed")
    for _ in range(2):
        await op.until((await op.post(f"/cron/{job['id']}/run"))["queue"], outcome="failed")

    [item] = await op.items("/inbox")
    assert (item["kind"], item["title"]) == ("proposal", "Mend the failing job 'build'")
    text = (await op.get("/projects/shop/documents/BUILD.md"))["text"]
    assert "cart.c:7: no member named total" in text
    assert base[:12] in text
    assert git(remote, "for-each-ref", "--format=%(objectname)") == base
    assert not list((world.wiring.home.path / "sandbox").rglob("cart.c"))


async def test_the_workspace_of_a_closed_queue_goes_after_the_retention_time_and_its_commits_stay(world):
    op, work = world.operator, world.wiring.home.path / "sandbox" / "work"
    await world.add_project()
    await op.post(
        "/agents", name="script", harness="command", command=["sh", "-ec", "touch a; git add a; git commit -m a"]
    )
    await world.start("sandbox")
    closed, unclosed = await op.start("Work."), await op.start("Work.")
    for queue in (closed, unclosed):
        await op.until(queue, reason="confirm")
    await op.post(f"/queues/{closed}/cancel")
    await op.patch("/settings", retention_days=0)
    await world.restart("sandbox")
    await eventually(lambda: [path.name for path in work.iterdir()] == [str(unclosed)])
    assert [file["path"] for file in (await op.get(f"/queues/{closed}/diff"))["items"]] == ["a"]

    await op.patch("/settings", min_free_mb=10**9)

    async def short():
        return [item["sandbox"] for item in await op.items("/inbox") if item["kind"] == "disk"]

    assert await eventually(short) == ["local"]
