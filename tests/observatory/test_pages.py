"""The Observatory in a phone's browser. No page is loaded twice, so each has to be live."""

import pytest
from playwright.async_api import expect

from domo_contracts.reports import verified
from tests.browser.gestures import follow, open_everything, press, serious_violations, sticks_out
from tests.observatory.playing import found, play
from tests.observatory.test_views import MARKUP
from tests.support.repositories import git


async def saved(tab, link, path):
    async with tab.expect_download() as download:
        await follow(tab, link)
    await (await download.value).save_as(path)
    return path


@pytest.mark.slow
async def test_a_pipeline_and_a_gated_queue_are_decided_on_a_phone(world, sandbox, remote, tab, tmp_path):
    await tab.goto("/ui/pipelines")
    await follow(tab, "New pipeline")
    await tab.get_by_label("Task").fill("Refund part of an order")
    await press(tab, "Propose")
    await expect(tab.get_by_text("Triage is reading the task")).to_be_visible()
    await play(sandbox, 1)
    await expect(tab.get_by_role("heading", name="Triage picks standard")).to_be_visible()
    await tab.get_by_text("Choose the pipeline or the agents").click()
    assert await sticks_out(tab) + await serious_violations(tab) == []
    await tab.locator("select[name=kind]").select_option("max")
    await press(tab, "Choose")
    await expect(tab.get_by_role("heading", name="The pipeline is max")).to_be_visible()
    await tab.get_by_label("Step cap").fill("40")
    await press(tab, "Accept")
    await expect(tab.locator("#choice")).to_be_hidden()

    await play(sandbox, 1, plan=MARKUP, ratify={"ratify": False, "objections": [MARKUP]})
    await press(tab, "Accept the plan")
    await expect(tab.get_by_role("heading", name="Your decision")).to_be_hidden()
    await play(sandbox, 1)
    await press(tab, "Pick claude")
    await expect(tab.get_by_role("heading", name="Your decision")).to_be_hidden()
    outside = found("The tax is wrong.", file="shop/tax.py")
    await play(sandbox, 1, audit=lambda agent: found(MARKUP + "x" * 300) if agent == "claude" else outside)

    await follow(tab, "Inbox")
    await follow(tab, "Decide in the Observatory")
    await expect(tab.get_by_role("heading", name="Refused")).to_be_visible()
    await expect(tab.locator("#defect-1-A1 h3")).to_contain_text('<script src="//a.test/x">')
    await expect(tab.locator("#defect-1-A1 .marked").first).to_have_text("3 if cents > order.total:")
    await press(tab.locator("#defect-1-B1"), "Propose to mend it")
    await expect(tab.get_by_text("Proposed as queue 2")).to_be_visible()
    await expect(tab.get_by_label("1-B1: The tax is wrong.")).not_to_be_checked()
    await press(tab, "Fix")
    await expect(tab.get_by_role("heading", name="Pending")).to_be_visible()

    pipeline = await play(sandbox, 1)
    assert pipeline["decisions"][-1]["findings"] == ["1-A1"]
    await press(tab, f"Merge tree {pipeline['tree'][:8]}")
    await expect(tab.locator("#decisions")).to_contain_text("Merge")
    await play(sandbox, 1)
    await expect(tab.locator("#summary")).to_contain_text("Landed")
    assert git(remote, "rev-parse", "main^{tree}") == pipeline["tree"]
    await open_everything(tab)
    assert await sticks_out(tab) == []

    report = verified((await saved(tab, "Save as JSON", tmp_path / "report.json")).read_bytes())
    page = await saved(tab, "Save as HTML", tmp_path / "report.html")
    await follow(tab, "Observatory")
    await expect(tab.locator("#score-claude")).to_contain_text("1 caught in 2 audits")
    await expect(tab.locator("#score-codex")).to_contain_text("1 missed in 2 reviews")

    await world.operator.patch("/projects/shop", audit=True)
    gated = await world.operator.start("Refund more", agent="claude")
    await (await sandbox.turn()).deliver(files={"shop/refunds.py": "refund = None\n" * 5})
    await play(sandbox, gated, audit=found("It refunds nothing."))
    await tab.goto(f"/ui/queues/{gated}")
    await follow(tab, "Decide in the Observatory")
    await tab.get_by_text("Override the verdict").click()
    await tab.get_by_label("Why it may land").fill("Support needs it today.")
    await press(tab, "anyway")
    await expect(tab.locator("#decisions")).to_contain_text("Support needs it today.")

    await tab.goto("about:blank")
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    await tab.goto(page.as_uri())
    await expect(tab.get_by_text(report.sha256)).to_be_visible()
    await expect(tab.locator("#verdict")).to_have_css("display", "grid")
    assert requested == [page.as_uri()]
