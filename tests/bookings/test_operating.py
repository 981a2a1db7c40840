"""The operator's commands and pages for remote agents and bookings."""

import asyncio
import re
from functools import partial

import pytest
from playwright.async_api import expect

from tests.bookings.free_agents import FreeAgent
from tests.browser.conftest import browser, tab, tabs  # noqa: F401
from tests.browser.gestures import follow, open_everything, press, serious_violations, sticks_out
from tests.cli.stacks import Domo, environment


def agent_of(world, snippet):
    return FreeAgent(world, "laptop", re.search(r"^export DOMO_DOOR=\S+ DOMO_TOKEN=(\S+)$", snippet, re.MULTILINE)[1])


async def test_the_commands(world, tmp_path):
    token = world.operator.http.headers["Authorization"].split()[1]
    domo = partial(asyncio.to_thread, Domo(environment(tmp_path, DOMO_URL=world.url, DOMO_API_TOKEN=token)))
    await world.add_project()
    agent = agent_of(world, await domo("agents", "add", "laptop", "--projects", "shop"))
    assert "never seen" in await domo("agents", "list")
    await domo("queues", "add", "shop", "Add a CSV export", "--role", "free", "--cap", "3")
    booking = (await agent.book_next())["booking"]
    assert re.search(rf"{booking} +laptop +\d{{4}}-.* Add a CSV export", await domo("bookings"))
    await domo("bookings", "--end", booking)
    assert await domo("bookings") == "No step is booked.\n"

    assert re.search("projects +all", await domo("agents", "set", "laptop", "--projects", ""))
    await domo("agents", "revoke", "laptop")
    assert "revoked, seen" in await domo("agents", "show", "laptop")
    again = agent_of(world, await domo("agents", "token", "laptop"))
    assert (await agent.code("GET", "/free"), len(await again.free())) == ("unauthorized", 1)
    await asyncio.gather(agent.http.aclose(), again.http.aclose())
    assert "acp (hermes)" in await domo("agents", "add", "hermes", "--model", "large")


@pytest.mark.slow
async def test_the_pages(world, tab):  # noqa: F811
    for project in ("shop", "bank"):
        await world.add_project(project)
    await world.operator.start("Work.", title="Add a CSV export", role="free")
    await tab.goto("/ui/bookings")
    await follow(tab, "Add a remote agent")
    await tab.get_by_label("Name").fill("laptop")
    await press(tab, "Add agent")
    await expect(tab.locator("#add .outcome")).to_contain_text("at least one")
    await tab.get_by_label("shop").check()
    await press(tab, "Add agent")
    agent = agent_of(world, await tab.get_by_text("DOMO_TOKEN=").text_content())
    await open_everything(tab)
    assert (await sticks_out(tab), await serious_violations(tab)) == ([], [])
    assert (await world.operator.get("/agents/laptop"))["projects"] == ["shop"]

    await follow(tab, "Bookings")
    await expect(tab.get_by_text("never seen")).to_be_visible()
    await agent.book_next()
    await expect(tab.locator("#held li")).to_contain_text(
        re.compile(r"CSV export\s+laptop.*ends in 3\d min", re.DOTALL)
    )
    assert (await sticks_out(tab), await serious_violations(tab)) == ([], [])
    await press(tab, "Revoke")
    await expect(tab.get_by_text("No step is booked")).to_be_visible()
    assert await agent.code("GET", "/free") == "unauthorized"
    await agent.http.aclose()

    await tab.goto("/ui/settings/agents?harness=acp")
    await tab.locator("#new").get_by_label("Name").fill("open")
    await tab.get_by_label("Preset").select_option("OpenCode")
    await tab.get_by_label("Model", exact=True).fill("large")
    await press(tab, "Add agent")
    await expect(tab.get_by_text("OpenCode, large")).to_be_visible()
