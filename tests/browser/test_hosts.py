"""Allowing hosts, on a phone."""

import pytest
from playwright.async_api import expect

from domo_contracts.runs import EndCause
from tests.browser.gestures import follow, press
from tests.proxy.workers import Worker
from tests.support.sites import sites


@pytest.mark.slow
async def test_one_tap_allows_a_refused_host_or_a_preset(world, sandbox, tab):
    op = world.operator
    await world.add_project(files={"go.sum": ""})
    await op.post("/agents", name="claude", harness="claude")
    queue = await op.start("Build it.", agent="claude")
    worker = Worker(world, await sandbox.turn())
    with sites("127.0.0.2", "127.0.0.3") as (first, second):
        await tab.goto(f"/ui/queues/{queue}")
        assert (await worker.request(first.url)).status_code == 403
        await expect(tab.locator("#refused")).to_contain_text("a loopback address")
        await press(tab.locator("#refused"), "Allow")
        await expect(tab.locator("#refused")).to_have_count(0)
        assert (await worker.request(first.url)).is_success
        assert (await worker.request(second.url)).status_code == 403

    await worker.turn.finish(EndCause.SETUP_FAILED, detail="It failed.")
    await tab.goto("/ui")
    await press(tab, "Allow")
    await expect(tab.get_by_text(second.authority)).to_have_count(0)
    await tab.goto(f"/ui/runs/{worker.turn.lease.run}")
    await expect(tab.get_by_text("Allowed")).to_have_count(2)

    await tab.goto("/ui/projects/shop")
    await press(tab.locator("#preset-go"), "Allow")
    await follow(tab, "4 hosts allowed")
    await tab.get_by_label("More hosts").fill("https://Docs.example.test/guide\n\n")
    await press(tab, "Allow these")
    await expect(tab.locator("#rules li")).to_have_count(5)
    await press(tab.locator("#rules li").first, "Remove")
    await expect(tab.locator("#rules li")).to_have_count(4)
    hosts = (await op.get("/projects/shop"))["hosts"]
    assert hosts == [second.authority, "proxy.golang.org", "sum.golang.org", "docs.example.test"]
