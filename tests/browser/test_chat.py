"""A conversation on a phone, from its first message to its end."""

import asyncio

import pytest
from playwright.async_api import expect

from domo_contracts.runs import EndCause
from tests.browser.gestures import follow, press

pytestmark = pytest.mark.slow


async def test_a_conversation_is_streamed_interrupted_held_and_ended(world, sandbox, tab):
    op = world.operator
    await world.add_project()
    await op.post("/agents", name="claude", harness="claude")
    await follow(tab, "Chat")
    await tab.get_by_label("New conversation").fill("Why is the *orders* page slow?\nIt takes 2 s.")
    await press(tab, "Send")
    await expect(tab.get_by_role("heading", name="Why is the *orders* page slow?")).to_be_visible()
    thread, composer = tab.get_by_role("list", name="Messages"), tab.get_by_label("Message", exact=True)
    await expect(thread).to_contain_text("Has not reached the agent yet")

    turn = await sandbox.turn()
    await composer.press_sequentially("And the sea")
    await turn.write(*({"kind": "text", "text": f"Reading file {number}."} for number in range(30)))
    await turn.write({"kind": "tool_call", "tool": "read", "text": "shop/orders.py"})
    await expect(thread.get_by_text("shop/orders.py").first).to_be_in_viewport()
    for title in ("Add an index", "Rewrite it all"):
        await turn.door.post("/proposals", title=title, steps=["Do it."])
    await turn.end(last_words="It has **no index**.")
    await expect(thread.locator("strong")).to_have_text("no index")
    await tab.keyboard.type("rch?")
    await expect(composer).to_have_value("And the search?")

    # The text outlives a message that cannot be sent, and the tab itself.
    await tab.context.set_offline(True)
    await press(tab, "Send")
    await expect(tab.get_by_text("The server did not answer")).to_be_visible()
    await tab.context.set_offline(False)
    await tab.reload()
    await expect(composer).to_have_value("And the search?")
    slow = asyncio.Queue()
    await tab.route("**/messages", lambda route: slow.put_nowait(route), times=1)
    await press(tab, "Send")
    await composer.fill("And the search? No, the basket.")
    await (await slow.get()).continue_()
    await expect(composer).to_have_value("No, the basket.")

    turn = await sandbox.turn()
    await press(tab, "Interrupt with this")
    await expect(composer).to_have_value("")
    assert (await sandbox.renew(turn.lease)).stop == [turn.lease]
    await turn.end(EndCause.STOPPED)
    await (await sandbox.turn()).end(EndCause.SIGN_IN, detail="The key was refused.")
    await expect(tab.get_by_role("link", name="Sign in")).to_be_in_viewport()
    await press(tab, "Try again now")
    turn = await sandbox.turn()
    await turn.end(last_words="The basket is fine.")
    await expect(thread.get_by_text("The basket is fine.")).to_be_in_viewport()

    card = tab.get_by_role("article", name="Add an index")
    await card.get_by_text("Budget").click()
    await card.get_by_label("Million tokens").fill("1.5")
    await press(card, "Accept")
    await expect(thread.get_by_text("Accepted")).to_be_visible()
    await press(tab, "Reject")
    await expect(thread.get_by_text("Rejected")).to_be_visible()
    accepted = await op.queue((await op.queue(turn.queue))["children"][0]["id"])
    assert (accepted["state"], accepted["budget"]) == ("open", {"tokens": 1_500_000, "usd": None, "seconds": None})

    await tab.reload()
    await expect(composer).to_have_value("")
    await tab.get_by_role("button", name="End", exact=True).click()
    await expect(composer).to_have_count(0)
    assert [step["prompt"] for step in (await op.until(turn.queue, outcome="done"))["steps"]][1:] == [
        "And the search?",
        "No, the basket.",
    ]
