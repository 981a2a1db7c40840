"""Naming supplied files at the command line and on the project's page."""

import asyncio
import subprocess
import sys

import pytest
from playwright.async_api import expect

from domo_contracts.projects import Project
from tests.browser.conftest import browser, tab, tabs  # noqa: F401
from tests.browser.gestures import open_everything, press, sticks_out
from tests.cli.stacks import environment
from tests.support.operator import PASSPHRASE
from tests.support.repositories import checkout


@pytest.mark.slow
async def test_files_are_named_at_the_command_line_and_on_the_page(world, tab):  # noqa: F811
    folder = checkout(world.folder / "shop")
    (folder / ".env").write_bytes(b"\xef\xbb\xbfA=1\r\nB=2\r\n")
    (world.folder / "passphrase").write_text(PASSPHRASE)
    env = environment(world.folder, DOMO_URL=world.url, DOMO_PASSPHRASE_FILE=str(world.folder / "passphrase"))

    async def domo(*args, code=0):
        options = {"cwd": folder, "env": env, "capture_output": True, "text": True}
        done = await asyncio.to_thread(subprocess.run, [sys.executable, "-m", "domo_cli", *args], **options)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    async def texts():
        return await world.services["train"].supplied_files(Project(**await world.operator.get("/projects/shop")))

    await domo("login")
    await world.operator.put("/secrets/local", value="local: true")
    await domo("projects", "add", "--file", "./.env", "--file", "old.yml=local")
    assert "new.yml=local" in await domo("projects", "set", "shop", "--file", "old.yml=", "--file", "new.yml=local")
    assert "from the repository's root" in await domo("projects", "set", "shop", "--file", "../.env", code=1)
    assert await texts() == {".env": "A=1\nB=2", "new.yml": "local: true"}

    await tab.goto("/ui/projects/shop/settings")
    await open_everything(tab)
    field = tab.get_by_role("textbox", name="Files")
    assert "new.yml=local" in await field.input_value()
    assert await sticks_out(tab) == []
    await field.fill("config/local.yml = local\n")
    await press(tab, "Save")
    await expect(tab.get_by_text("Supplied with config/local.yml")).to_be_visible()
    assert await texts() == {"config/local.yml": "local: true"}
