"""Behind a real nginx with TLS, configured as the manual says."""

import pytest
from playwright.async_api import expect

from tests.browser.gestures import press
from tests.support.nginx import behind_nginx


@pytest.fixture
async def proxy(world, tmp_path):
    async with behind_nginx("web.md", world.url, "domo.test", tmp_path / "nginx") as url:
        await world.restart("gateway", url=url)
        yield url


@pytest.mark.slow
async def test_log_in_forms_and_live_updates_work_behind_nginx(world, proxy, tabs):
    await world.add_project()
    await world.operator.post("/agents", name="claude", harness="claude")
    tab = await tabs(proxy, ignore_https_errors=True)
    assert [cookie["secure"] for cookie in await tab.context.cookies()] == [True]
    for title in ("First", "Second"):  # The second arrives on a stream that has been open for a while.
        queue = await world.operator.propose("Work.", title=title)
        await press(tab.get_by_role("article", name=title), "Accept")
        await expect(tab.get_by_role("article")).to_have_count(0)
        assert (await world.operator.queue(queue))["state"] == "open"
    await expect(tab.get_by_text("Connection lost")).to_be_hidden()
