"""The room on a phone, with a bad connection."""

import pytest
from playwright.async_api import expect

from tests.browser.gestures import follow, press
from tests.hub.members import room  # noqa: F401

pytestmark = pytest.mark.slow


async def test_talking_in_the_room(world, room, tab):  # noqa: F811
    await world.add_project()
    await world.operator.patch("/room", turn_limit=1)
    for number in range(42):
        await room.post(f"Old message {number}")
    ada = await room.join("ada")
    await tab.goto("/ui/room")
    thread, composer = tab.get_by_role("list", name="Messages"), tab.get_by_label("Message", exact=True)
    await ada.put("status", state="thinking")
    await expect(tab.locator("#presence")).to_contain_text("ada Thinking")
    await composer.press_sequentially("Half a")
    await ada.send("Add an **index** <img src=x>")
    await expect(thread.locator("strong")).to_be_in_viewport()
    await expect(thread).to_contain_text("<img src=x>")
    await expect(tab.locator("#paused")).to_be_visible()
    await expect(composer).to_have_value("Half a")
    await ada.send("And a cache")
    await press(tab, "Release")
    await expect(thread).to_contain_text("And a cache")

    # The first is posted, but its reply is lost. The second never leaves. Both outlast the tab.
    async def lose_the_reply(route):
        await route.fetch()
        await route.abort()

    await tab.route("**/api/v1/room/messages", lose_the_reply)
    for text in ("First", "Second"):
        await composer.fill(text)
        await press(tab, "Send")
        await expect(composer).to_have_value("")
    await expect(tab.get_by_text("Not sent yet. Trying again.")).to_have_count(2)
    await tab.goto("/ui/room/members")
    await tab.unroute_all(behavior="ignoreErrors")
    await tab.goto("/ui/room")
    assert await ada.texts(2) == ["First", "Second"]
    await expect(tab.locator("#outbox li, #paused")).to_have_count(0)
    assert (await world.operator.get("/room"))["head"] == 46

    await composer.fill("[SILENT]")
    await press(tab, "Send")
    await expect(tab.get_by_text("is never published")).to_be_visible()
    await expect(composer).to_have_value("[SILENT]")

    await follow(tab, "Earlier messages")
    await expect(thread.get_by_text("Old message 0")).to_be_visible()
    await follow(tab, "Search")
    await tab.get_by_role("searchbox").fill("indexes")
    await press(tab, "Search")
    await follow(tab, "In context")
    await follow(tab, "Propose message 43")
    await press(tab, "Propose")
    await tab.wait_for_url("**/ui/queues/1")
    assert (await world.operator.queue(1))["steps"][0]["prompt"] == "Add an **index** <img src=x>"

    await ada.send("That makes one turn")
    await ada.put("request", client_id="rm", kind="approval", text="rm -rf *build*")
    await tab.goto("/ui")
    await expect(tab.locator("pre")).to_have_text("rm -rf *build*")
    await press(tab, "deny")
    assert (await ada.next("answer"))["text"] == "deny"
    await press(tab, "Resume")
    await room.inbox_is("proposal")
