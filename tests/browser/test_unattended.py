"""What the operator sets up for the night, and finds in the morning."""

import pytest
from playwright.async_api import expect

from domo_contracts.runs import EndCause, Usage
from tests.browser.gestures import follow, open_everything, press

pytestmark = pytest.mark.slow


async def test_a_job_is_declared_fails_and_is_changed_and_removed(world, sandbox, tabs):
    op = world.operator
    await world.add_project()
    await op.post("/agents", name="claude", harness="claude")
    tab = await tabs(world.url, timezone_id="Asia/Tokyo")
    for link in ("Queues", "Cron", "New job"):
        await follow(tab, link)
    for label, text in {"Name": "nightly", "Command": "make test", "Schedule": "61 2 * * *"}.items():
        await tab.get_by_label(label).fill(text)
    await press(tab, "Add job")
    await expect(tab.locator("#add .outcome")).to_contain_text("Schedule: Bad minute")
    await tab.get_by_label("Schedule").fill("30 2 1 1 *")
    await press(tab, "Add job")
    await expect(tab.locator("#next")).to_contain_text("in Asia/Tokyo")
    await expect(tab.locator("#next li").last).to_contain_text("02:30 JST")

    await press(tab, "Run now")
    turn = await sandbox.turn()
    await turn.write({"kind": "output", "text": "No rule to make target"})
    await turn.end(EndCause.FAILED, detail="It exited with 2.", last_words="No rule to make target")
    await expect(tab.locator("#document")).to_contain_text("No rule to make target")
    await expect(tab.get_by_role("article", name="Mend the failing job")).to_be_visible()
    await tab.locator("#history").get_by_role("link").click()
    await expect(tab.get_by_role("region", name="Transcript")).to_contain_text("No rule to make target")
    await follow(tab, "Its job")

    await press(tab, "Disable")
    await expect(tab.locator("#next")).to_have_count(0)
    await tab.get_by_text("Edit this job").click()
    await tab.get_by_label("Command").fill("make check")
    await press(tab, "Save")
    await expect(tab.locator("#summary pre")).to_have_text("make check")
    assert [(job["enabled"], job["timezone"]) for job in await op.items("/cron")] == [(False, "Asia/Tokyo")]
    await press(tab, "Remove")
    await expect(tab.get_by_text("No jobs yet")).to_be_visible()


async def test_budgets_are_raised_and_a_queue_is_handed_over_and_contested(world, sandbox, tab):
    op = world.operator
    await world.add_project()
    for name in ("claude", "codex"):
        await op.post("/agents", name=name, harness=name)
    queue = await op.propose("One.", "Two.", title="Costly", agent="claude")
    await tab.get_by_text("Budget").click()
    await tab.get_by_label("Dollars").fill("0.5")
    await tab.get_by_label("Minutes").fill("90")
    await press(tab, "Accept")
    await (await sandbox.turn()).deliver(usage=Usage(cost_usd=0.7))
    await expect(tab.get_by_text("$0.70 of $0.50").last).to_be_visible()
    await op.patch("/settings", daily_budget={"usd": 0.6})
    await press(tab, "Raise the budget")
    await follow(tab, "Raise the daily budget")
    await tab.get_by_label("Dollars").clear()
    await press(tab.locator("#daily-budget"), "Save")
    assert (await op.until(queue, state="open"))["budget"] == {"tokens": None, "usd": 1, "seconds": 5400}

    await tab.goto(f"/ui/queues/{queue}")
    await tab.get_by_label("Message to the agent").fill("Be brief.")
    await press(tab, "Send")
    await expect(tab.locator("#arrival")).to_contain_text("1 message will reach the agent")
    await open_everything(tab)
    await tab.locator("#change [name=agent]").select_option("codex")
    await press(tab, "Save")
    await op.until(queue, agent="codex")
    await sandbox.turn()
    await expect(tab.locator("#arrival")).to_contain_text("have reached the agent")

    await press(tab, "Cancel")
    await tab.get_by_text("Contest this queue").click()
    await tab.get_by_label("What is wrong").fill("It is half done.")
    await press(tab, "Contest")
    await expect(tab.locator("#summary")).to_contain_text(f"contests #{queue}")
    await tab.locator("#summary").get_by_role("link", name=f"#{queue}").click()
    await expect(tab.locator("#children")).to_contain_text(f"Contested by #{queue + 1}")

    await op.post("/agents", name="laptop", harness="remote")
    await tab.goto("/ui/queues/new")
    await tab.locator("[name=agent]").select_option(label="Any free agent")
    await tab.get_by_label("Title").fill("By hand")
    await tab.get_by_label("Step", exact=True).fill("Try it.")
    for button in ("Propose", "Accept"):
        await press(tab, button)
    await expect(tab.locator("#summary .badge")).to_have_text("On offer")


async def test_a_sandbox_that_is_short_of_space_is_drained_and_removed(world, sandbox, tab):
    sandbox.free_mb = 512
    await sandbox.claim()
    await follow(tab.get_by_role("article", name="short of disk space"), "Disk settings")
    await tab.get_by_label("Least free space").fill("0")
    await press(tab.locator("#disk"), "Save")
    await expect(tab.get_by_text("Saved.")).to_be_visible()
    await expect(tab.get_by_label("Least free space")).to_have_value("0")
    await sandbox.claim()
    await follow(tab, "Sandboxes")
    card = tab.locator("#sandbox-one")
    await expect(card).to_contain_text("512.0 MiB free")
    for button, state in (("Drain", "Drained"), ("Resume", "Online")):
        await press(card, button)
        await expect(card.locator(".badge").first).to_have_text(state)
    await press(card, "Remove")
    await expect(tab.get_by_text("No sandbox has joined")).to_be_visible()
