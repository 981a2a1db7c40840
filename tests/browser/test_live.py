"""Live updates: what they change, what they leave alone, and what happens when they stop."""

import asyncio

import pytest
from playwright.async_api import expect

from domo_contracts.runs import EndCause
from tests.browser.gestures import DESKTOP, follow, press, serious_violations
from tests.support.operator import PASSPHRASE


@pytest.fixture
async def op(world):
    await world.add_project()
    await world.operator.post("/agents", name="claude", harness="claude")
    return world.operator


@pytest.mark.slow
async def test_an_update_takes_neither_the_focus_nor_the_scroll_position_nor_typed_text(op, sandbox, tab):
    above = [await op.propose("Work.", title=f"Proposal {number}") for number in range(4)]
    asking = await op.start("Work.", title="Payments")
    await (await sandbox.turn()).deliver("Cards or cash?", status="blocked")
    for number in range(4):
        await op.propose("Work.", title=f"Later {number}")
    await expect(tab.get_by_role("article")).to_have_count(9)
    await expect(tab).to_have_title("(9) Inbox · Maggiordomo")
    answer = tab.get_by_label("Your answer")
    await answer.press_sequentially("Only ca")
    place = await answer.bounding_box()

    await op.post(f"/queues/{above[0]}/reject")
    await op.patch(f"/queues/{above[1]}", title="A much longer title, which takes up several lines on a small phone")
    await op.patch(f"/queues/{asking}", title="Paying")
    await expect(tab.get_by_role("article", name="Paying")).to_be_visible()
    await expect(tab.get_by_role("article")).to_have_count(8)
    assert await answer.bounding_box() == pytest.approx(place, abs=1)
    await tab.keyboard.type("rds.")
    await expect(answer).to_have_value("Only cards.")

    # Even if the item is settled elsewhere meanwhile.
    await op.post(f"/queues/{asking}/cancel")
    await expect(tab).to_have_title("(7) Inbox · Maggiordomo")
    await expect(answer).to_have_value("Only cards.")
    await press(tab, "Answer")
    await expect(tab.get_by_text(f"Queue {asking} is closed")).to_be_visible()
    await answer.clear()
    await answer.blur()
    await expect(tab.get_by_role("article")).to_have_count(7)


@pytest.mark.slow
async def test_a_form_that_is_typed_into_stays_single_and_asks_before_it_repeats_a_step(op, sandbox, tab):
    queue = await op.propose("A long step. " * 100)
    await tab.goto(f"/ui/queues/{queue}")
    await tab.get_by_label("Step cap").fill("7")
    await op.patch(f"/queues/{queue}", steps=["First.", "Second."])
    await expect(tab.locator(".attention")).to_contain_text("Second.")
    await expect(tab.get_by_label("Step cap")).to_have_value("7")
    await press(tab, "Accept")

    await tab.get_by_text("Edit this queue").click()
    await tab.locator("[name=steps]").last.fill("Second, with care.")
    await sandbox.turn()
    await expect(tab.locator("#summary .badge")).to_have_text("Running")
    async with tab.expect_event("dialog") as asked:
        await press(tab, "Save")
    assert "would run again" in (await asked.value).message


async def test_a_button_that_takes_the_place_of_another_cannot_be_pressed_at_once(op, tab):
    first, _ = [await op.propose("Work.", title=title) for title in ("One", "Two")]
    await expect(tab.get_by_role("article")).to_have_count(2)
    # What a finger would hit in the very moment of the update.
    await tab.get_by_role("button", name="Accept").first.evaluate("""(button) => {
        const { x, y } = button.getBoundingClientRect();
        window.under = () => document.elementFromPoint(x + 20, y + 20).nodeName;
        document.addEventListener("refreshed", () => {
            if (button.isConnected || window.hit) return;
            window.hit = under();
            document.getAnimations().forEach((animation) => animation.pause());
        });
    }""")
    await op.post(f"/queues/{first}/reject")
    await expect(tab.get_by_role("article")).to_have_count(1)
    assert await tab.evaluate("hit") != "BUTTON"
    assert await serious_violations(tab) == []
    await tab.evaluate("document.getAnimations().forEach((animation) => animation.play())")
    await tab.wait_for_function("() => under() === 'BUTTON'")


@pytest.mark.slow
async def test_each_kind_of_item_is_settled_in_place(op, sandbox, tab):
    asking = await op.start("Work.", title="Asking")
    await (await sandbox.turn()).deliver("Cards or cash?", status="blocked")
    capped = await op.start("One.", "Two.", title="Capped", cap=1)
    await (await sandbox.turn()).deliver()
    failed = await op.start("Work.", title="Failing")
    await (await sandbox.turn()).finish(EndCause.SETUP_FAILED, detail="`make <all>` failed.")
    unwanted = await op.propose("Work.", title="Unwanted")
    await expect(tab.get_by_role("article", name="Failing").locator("code")).to_have_text("make <all>")

    await tab.get_by_label("Your answer").fill("Cards.")
    for button in ("Answer", "Raise", "Resume", "Reject"):
        await press(tab, button)
    await expect(tab.get_by_text("Nothing waits for you")).to_be_visible()
    states = [(await op.queue(queue))["state"] for queue in (asking, capped, failed, unwanted)]
    assert states == ["open", "open", "open", "closed"]


@pytest.mark.slow
async def test_a_transcript_follows_only_a_reader_who_is_at_its_end(op, sandbox, tab):
    queue = await op.start("Work.")
    turn = await sandbox.turn()
    await tab.goto(f"/ui/queues/{queue}")
    await turn.write(*({"kind": "output", "text": f"Line {number}."} for number in range(60)))
    box = tab.get_by_role("region", name="Transcript")
    await box.scroll_into_view_if_needed()
    await expect(box.get_by_text("Line 59.")).to_be_in_viewport()
    await expect(box.get_by_role("link", name="20 earlier")).to_be_attached()

    await box.evaluate("(box) => (box.scrollTop = 40)")
    await turn.write({"kind": "output", "text": "Another."})
    await turn.door.post("/notes", text="Halfway.")
    await expect(box).to_contain_text("Another.")
    await expect(tab.locator("#timeline")).to_contain_text("Halfway.")
    assert await box.evaluate("(box) => box.scrollTop") == 40


@pytest.mark.slow
async def test_the_count_of_workers_is_right_after_a_restart_of_any_service(world, op, sandbox, tabs):
    tab = await tabs(world.url, DESKTOP)
    await follow(tab, "Overview")
    count, lost = tab.locator("#running h2"), tab.get_by_text("Connection lost")
    await op.patch("/settings", external_slots=9)
    for workers, service in enumerate(("gateway", "engine", "vault", "train", "door"), start=1):
        await world.stop(service)
        if service == "gateway":
            await expect(lost).to_be_visible()
        await world.start(service)
        await op.start("Work.")
        await sandbox.turn()
        await expect(count).to_have_text(f"{workers} worker{'s' * (workers > 1)} running")
        await expect(lost).to_be_hidden()
    await sandbox.join()  # The sandbox's restart, which ends its runs.
    await expect(count).to_have_text("0 workers running")

    # The vault's restart locked it.
    await expect(tab.get_by_text("Vault locked")).to_be_visible()
    await tab.get_by_label("The vault is locked").fill(PASSPHRASE)
    await press(tab, "Unlock")
    await expect(tab.get_by_text("Vault unlocked")).to_be_visible()
    assert len(await op.items("/tokens")) == 2


async def test_a_tab_that_was_offline_says_so_and_catches_up_from_its_cursor(op, tab):
    await tab.context.set_offline(True)
    await expect(tab.get_by_text("Connection lost")).to_be_visible()
    seen = await tab.locator("body").get_attribute("data-seq")
    await op.propose("Work.", title="Missed")
    async with tab.expect_request(lambda request: request.url.endswith(f"/ui/live?after={seen}")):
        await tab.context.set_offline(False)
    await expect(tab.get_by_role("article", name="Missed")).to_be_visible()
    await expect(tab.get_by_text("Connection lost")).to_be_hidden()


@pytest.mark.slow
async def test_changing_the_passphrase_logs_another_browser_out_and_closes_its_stream(world, tab, tabs):
    other = await tabs(world.url)
    cookies = "; ".join(f"{cookie['name']}={cookie['value']}" for cookie in await other.context.cookies())
    await tab.goto("/ui/settings/access")
    await tab.get_by_label("Current passphrase").fill(PASSPHRASE)
    for label in ("New passphrase", "Repeat it"):
        await tab.get_by_label(label).fill("another one entirely")
    async with world.operator.http.stream("GET", f"{world.url}/ui/live", headers={"Cookie": cookies}) as stream:
        await press(tab, "Change it")
        # Sooner than the heartbeat could.
        events = (await asyncio.wait_for(stream.aread(), 8)).decode().strip().split("\n\n")
    assert len(events) > 1
    assert "event: logout" in events[-1]
    for page in (other, tab):
        await expect(page.get_by_role("heading", name="Log in")).to_be_visible()


@pytest.mark.slow
async def test_a_diff_stays_as_it_was_read_and_only_that_commit_can_be_confirmed(op, sandbox, tab):
    queue = await op.start("Work.")
    lock = "".join(f"line {number}\n" for number in range(400))
    await (await sandbox.turn()).deliver(files={"a.txt": "first\nmore\n", "big.txt": lock, "logo.png": b"\0"})
    shown = (await op.until(queue, reason="confirm"))["landing_status"]["candidate"]
    await tab.goto(f"/ui/queues/{queue}/diff")
    await expect(tab.locator(".file[open] .path")).to_have_text(["a.txt"])
    await tab.get_by_text("big.txt").click()
    await expect(tab.get_by_text("line 399", exact=True)).to_be_attached()
    await tab.get_by_role("button", name="Comment on added line 1", exact=True).first.focus()
    for key in ("ArrowDown", "Enter"):
        await tab.keyboard.press(key)
    await expect(tab.get_by_label("Comment on line 2")).to_be_focused()

    await tab.route("**/around*", lambda route: route.abort())  # The page does not hear of what follows.
    await op.post(f"/queues/{queue}/messages", text="Again.")
    await (await sandbox.turn()).deliver(files={"a.txt": "second\n"})
    await op.until(queue, reason="confirm")
    await press(tab, f"Land {shown[:8]}")
    await expect(tab.get_by_text("Read its diff again")).to_be_visible()

    await tab.unroute("**/around*")
    await expect(tab.get_by_text("The queue has a newer commit")).to_be_visible()
    await expect(tab.get_by_role("button", name="Land")).to_have_count(0)
    await expect(tab.locator(".line code").first).to_have_text("first")
    assert (await op.queue(queue))["reason"] == "confirm"
