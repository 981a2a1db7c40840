"""The train's page and a commit's record, on a phone, with a forge behind them."""

import os
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.browser.conftest import browser, tab, tabs  # noqa: F401
from tests.browser.gestures import DESKTOP, PHONE, follow, open_everything, press, serious_violations, sticks_out
from tests.browser.test_hostile import ACTIVE, HTML
from tests.support.repositories import git


async def inspect(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        for size in (DESKTOP, PHONE):
            await page.set_viewport_size(size)
            await page.screenshot(path=Path(folder) / f"{name}-{size['width']}.png", full_page=True, caret="initial")
    await open_everything(page)
    assert await sticks_out(page) + await serious_violations(page) == []
    assert await page.locator(ACTIVE).count() == 0


@pytest.mark.slow
async def test_an_issue_is_steered_through_the_train_traced_and_reverted(world, github, sandbox, tab, domo):  # noqa: F811
    op = world.operator
    github.protect(strict=True, pulls=True, reviews=1, checks=["test"])
    github.ci = lambda commit: github.report(commit, "test")
    github.file_issue("Build on every push", f"{HTML}\n[tap](https://forge.example/trap)", labels=["domo"])
    await op.patch("/projects/shop", required_checks=["lint"], checks_seconds=1, landing="auto", intake_label="domo")

    await expect(tab.get_by_role("link", name="Issue 1 on the forge")).to_be_visible()
    await inspect(tab, "inbox-issue")
    await expect(tab.get_by_text("[tap](https://forge.example/trap)")).to_be_visible()
    await press(tab, "Accept")
    await (await sandbox.turn()).deliver("Added the workflow.", {".github/workflows/ci.yml": "on: push\n"})
    other = await op.start("Add a hat.", title="Hats")
    await (await sandbox.turn()).deliver(files={"hat.txt": "A hat\n"})
    await op.until(other, reason="waiver")
    await expect(tab.get_by_role("button", name="Waive")).to_be_visible()
    await inspect(tab, "inbox-waiver")

    await follow(tab, "Queues")
    await follow(tab, "Train")
    first, second = tab.locator("#landing-1"), tab.locator(f"#landing-{other}")
    await expect(first).to_contain_text(".github/workflows/ci.yml")
    await expect(second).to_contain_text("not reported")
    await inspect(tab, "train")
    await press(second, "Hold")
    await expect(second).to_contain_text("You hold it.")
    await press(second, "Release")
    await expect(second.get_by_role("button", name="Hold")).to_be_visible()
    assert f"Checks: lint: missing, test: passed $ domo queues waive {other} " in await domo("train")
    await domo("queues", "waive", other, "It has no code.")
    await expect(second).to_contain_text("waived")
    await press(second, "Remove")
    await expect(tab.locator("#recent")).to_contain_text("Removed")

    await press(first, "Land")
    await first.get_by_label("Reason to waive").fill("The linter is down.")
    await press(first, "Waive")
    pull = (await op.until(1, reason="review"))["landing_status"]["pull"]
    await expect(first.get_by_role("link", name="Review")).to_have_attribute("href", pull["url"])
    await inspect(tab, "train-review")
    github.review(pull["number"])
    await press(first, "Look again")
    await expect(tab.locator("#ended-1")).to_contain_text("Landed")

    await follow(tab, "Build on every push")
    record = tab.locator("#record")
    for fact in ("issue 1", "by Chrome on Linux", "Waived lint", "The linter is down.", "Protected paths"):
        await expect(record).to_contain_text(fact)
    await expect(record).to_contain_text(f"Landed as {git(github.remote, 'rev-parse', 'main')[:8]}")
    await inspect(tab, "why")
    assert "(session 2): The linter is down." in await domo("why", github.tip())
    await press(tab, "Propose the revert")
    await expect(tab.get_by_role("heading", name="Revert: Build on every push")).to_be_visible()
    await inspect(tab, "revert")
    await follow(tab, "What it would change")
    await expect(tab.locator(".line.removed")).to_contain_text("on: push")

    await tab.goto("/ui/train")
    await tab.get_by_label("Why did this commit land?").fill(" 0000 ")
    await press(tab, "Look up")
    await expect(tab.get_by_text("No landing has a commit 0000.")).to_be_visible()
