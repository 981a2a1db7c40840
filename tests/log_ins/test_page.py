"""The log-in's page, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.browser.conftest import browser, tabs  # noqa: F401
from tests.browser.gestures import press
from tests.log_ins.test_pasting import HEAD, TAIL
from tests.log_ins.token_server import EMAIL


@pytest.mark.slow
async def test_both_agents_sign_in_and_out_on_their_pages(issuer, world, tabs):  # noqa: F811
    await world.start("sandbox")
    for harness in ("claude", "codex"):
        await world.operator.post("/agents", name=harness, harness=harness, command=issuer.watched(harness))
    tab = await tabs(world.url)
    way = tab.locator("#way h2")

    await tab.goto("/ui/settings/agents/claude/log-in")
    await tab.get_by_label("Token").fill(HEAD)
    await press(tab, "Sign in")
    await expect(tab.get_by_text("Token: is cut short")).to_be_visible()
    await tab.get_by_label("Token").fill(f" {HEAD}\n {TAIL}\n")
    await press(tab, "Sign in")
    await expect(way).to_have_text("Signed in")
    await expect(tab.get_by_label("Token")).to_have_value("")

    await tab.goto("/ui/settings/agents/codex/log-in")
    await press(tab, "Get a code")
    issuer.codes[await tab.locator("#code").inner_text()] = 410
    await expect(tab.get_by_text("The code expired")).to_be_visible()
    await press(tab, "Get a code")
    link = tab.get_by_role("link", name="Open the sign-in page")
    await expect(link).to_have_attribute("href", f"{issuer.url}/codex/device")
    issuer.codes[await tab.locator("#code").inner_text()] = 200
    await expect(way).to_have_text(f"Signed in as {EMAIL}")
    await press(tab, "Sign out")
    await expect(way).to_have_text("Not signed in")
