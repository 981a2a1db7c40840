"""Chromium from PATH. Any script error or refusal by the page's policy fails the test."""

import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.browser.gestures import PHONE, press
from tests.support.operator import PASSPHRASE
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401

# The first is the same engine without the browser's own interface, and takes a third of the processor time.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")

expect.set_options(timeout=60_000)


@pytest.fixture
async def browser():
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    assert program, "Chromium is not on PATH. `make test` installs it."
    # No name resolves, so the browser can reach nothing but loopback.
    options = ["--host-resolver-rules=MAP domo.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=[*options, "--disable-gpu"])
        yield browser
        await browser.close()


@pytest.fixture
async def tabs(browser):
    """Opens a tab with cookies of its own, as another browser would have."""
    faults = []

    def note(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    async def open_tab(url, size=PHONE, log_in=True, **options):
        context = await browser.new_context(base_url=url, viewport=size, **options)
        context.set_default_timeout(90_000)
        tab = await context.new_page()
        tab.on("console", note)
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("dialog", lambda dialog: dialog.accept())
        if log_in:
            await tab.goto("/ui")
            await tab.get_by_label("Passphrase").fill(PASSPHRASE)
            await press(tab, "Log in")
            await expect(tab.get_by_text("Vault unlocked")).to_be_visible()
        return tab

    yield open_tab
    assert faults == []


@pytest.fixture
async def tab(world, tabs):
    return await tabs(world.url)
