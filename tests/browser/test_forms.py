"""The forms that the whole job does not use."""

import re

import pytest
from playwright.async_api import expect

from tests.browser.gestures import follow, open_everything, press
from tests.support.operator import PASSPHRASE, Operator

pytestmark = pytest.mark.slow


async def test_an_edit_of_a_stale_version_is_refused_and_its_text_is_kept(world, tab):
    op, plan = world.operator, "/projects/shop/documents/plan"
    await world.add_project()
    await op.put(plan, text="\n# One \x1b\n")
    await tab.goto(f"/ui{plan}")
    await follow(tab, "Edit")
    text = tab.get_by_label("Markdown")
    await expect(text).to_have_value("\n# One \x1b\n")
    await op.put(plan, text="Theirs.")
    await text.fill("# Mine")
    await press(tab, "Save")
    await expect(tab.locator("#newer pre")).to_have_text("Theirs.")
    await expect(text).to_have_value("# Mine")
    assert (await op.get(plan))["text"] == "Theirs."

    await press(tab, "Save")
    await expect(tab.get_by_role("heading", name="Mine")).to_be_visible()
    for link in ("History", "Version 2"):
        await follow(tab, link)
    await press(tab, "Restore")
    await expect(tab.locator("#summary")).to_contain_text("version 4")
    await tab.goto("/ui/queues")
    await tab.get_by_label("Search titles").fill("theirs")
    await press(tab, "Search")
    await expect(tab.get_by_role("link", name="shop / plan")).to_be_visible()

    # Back must not bring an old edit into an editor that holds the newest version.
    await tab.goto("/ui/projects/shop/edit?name=plan")
    await text.fill("Abandoned.")
    await tab.goto("/ui")
    await op.put(plan, text="Newest.")
    await tab.go_back()
    await tab.wait_for_function("() => performance.getEntriesByType('navigation')[0].loadEventEnd")
    await expect(text).to_have_value("Newest.")


async def test_a_queue_is_drafted_edited_paused_and_written_to(world, tab):
    op = world.operator
    await world.add_project(min_docs=["plan"])
    await tab.goto("/ui/projects/shop")
    await press(tab, "Propose that queue")
    await expect(tab.get_by_role("link", name="Add an agent first")).to_be_visible()
    await op.post("/agents", name="claude", harness="claude")
    await press(tab, "Accept")
    await press(tab, "Pause")
    await expect(tab.locator("#summary .badge")).to_have_text("Paused")

    await tab.get_by_text("Edit this queue").click()
    await press(tab, "Add a step")
    await tab.keyboard.type("Then rest.")
    await op.patch("/queues/1", title="Renamed elsewhere")
    await press(tab, "Save")
    await expect(tab.get_by_text("Saved.")).to_be_visible()
    await tab.get_by_label("Message to the agent").fill("Be brief.")
    await press(tab, "Send")
    await expect(tab.get_by_label("Message to the agent")).to_have_value("")
    await press(tab, "Resume")
    await expect(tab.locator("#summary .badge")).to_have_text("Waiting")

    queue = await op.queue(1)
    drafting, rest = (step["prompt"] for step in queue["steps"])
    assert "`domo-door write`: plan." in drafting
    assert (queue["title"], rest, queue["messages"][0]["text"]) == ("Renamed elsewhere", "Then rest.", "Be brief.")


async def test_settings(world, tab):
    op = world.operator

    async def save(form, button="Save", **fields):
        await open_everything(tab)
        for name, value in fields.items():
            await tab.locator(f"#{form} [name='{name}']").last.fill(value)
        async with tab.expect_response(
            lambda reply: "/api/" in reply.url and not re.search(r"/secrets(/agent|\?)", reply.url)
        ) as sent:
            await press(tab.locator(f"#{form}"), button)
        assert (await sent.value).ok, await (await sent.value).text()

    await tab.goto("/ui/settings")
    await save("slots", external_slots="5")
    await press(tab, "Stop everything")
    await expect(tab.get_by_text("The stop switch is on")).to_be_visible()
    settings = await op.get("/settings")
    assert (settings["stopped"], settings["external_slots"]) == (True, 5)
    await press(tab, "Turn off")
    await expect(tab.get_by_text("The stop switch is on")).to_be_hidden()

    await follow(tab, "Roles")
    role = tab.locator("#add")
    await role.get_by_label("Name").fill("a/b")
    await expect(role.locator(":invalid")).to_have_attribute("name", "name")
    await role.get_by_label("Name").fill("rust")
    await role.get_by_label("Readable folders").fill("opt")
    await press(role, "Add role")
    await expect(role.locator(".outcome")).to_have_text("Readable folders: must be an absolute path.")
    await role.get_by_label("edit").uncheck()
    await save("add", "Add role", name="rust", read_paths="/opt/rust\n\n", ports="3000, 8080")
    tools = ["shell", "read", "skills"]
    role = {"name": "rust", "lane": "external", "tools": tools, "read_paths": ["/opt/rust"], "ports": [3000, 8080]}
    assert role in await op.items("/roles")

    await follow(tab, "Secrets")
    await save("save", "Store", name="npm", value="dummy-token")
    await op.post("/agents", name="codex", harness="codex", model="small", secrets={"NPM_TOKEN": "npm"})
    await follow(tab, "Agents")
    server = tab.locator("#add").get_by_label("Model server")
    await server.evaluate("(field) => (field.value = 'no address')")
    await press(tab, "Add agent")
    await expect(server).to_be_focused()  # Although it was folded away.
    change = tab.locator("#change-codex")
    for key in ("dummy-key", "dummy-key-2"):  # A refused form neither stores a new key nor replaces an old one.
        stored = await op.items("/secrets")
        await open_everything(tab)
        await change.get_by_label("New API key").fill(key)
        await change.get_by_label("Model server").fill("ftp://models")
        await press(change, "Save")
        await expect(change.locator(".outcome")).to_contain_text("Model server: must be")
        assert await op.items("/secrets") == stored
        await change.get_by_label("Model server").clear()
        await press(change, "Save")
        await expect(change.locator(".outcome")).to_have_text("Saved.")
        assert await op.items("/secrets") != stored
    assert [secret["name"] for secret in await op.items("/secrets")] == ["agent-codex-key", "npm"]
    agent = await op.get("/agents/codex")
    assert (agent["model"], agent["secrets"]) == ("small", {"NPM_TOKEN": "npm", "OPENAI_API_KEY": "agent-codex-key"})

    await follow(tab, "Notifications")
    await save("add", "Add channel", name="phone", url=world.door_url.replace("http", "json") + "/nothing-here")
    await press(tab, "Send a test")
    await expect(tab.locator("#test-phone .outcome")).to_contain_text("404")

    await follow(tab, "Access")
    await save("new-token", "Make a token", label="Backups", passphrase=PASSPHRASE)
    outcome = tab.locator("#new-token .outcome")
    await expect(outcome).to_contain_text("domo_")
    script = Operator(world.url)
    async with script.http:
        script.http.headers["Authorization"] = f"Bearer {(await outcome.inner_text()).split()[-1]}"
        await script.get("/settings")
        await press(tab.locator("#tokens"), "Revoke")
        await expect(tab.get_by_text("Backups")).to_be_hidden()
        assert (await script.refused("GET", "/settings"))["status"] == 401
    await press(tab, "Log out")
    await expect(tab.get_by_role("heading", name="Log in")).to_be_visible()


async def test_a_form_sends_any_script_whole_and_keeps_a_text_that_is_refused(world, tab):
    words = "Crème 👩\u200d🔬 日本語 مرحبا"
    await world.add_project()
    await tab.goto("/ui/queues/new")
    step = tab.locator("#propose textarea").first
    await tab.get_by_label("Title").fill(words)
    await step.evaluate(r"field => field.value = 'Half an emoji: \ud83e'")
    await press(tab, "Propose")
    await expect(tab.locator("#propose")).to_contain_text("not JSON in UTF-8")
    await expect(tab.get_by_label("Title")).to_have_value(words)

    await step.fill(f"{words}\n\u00a0{words}")
    await press(tab, "Propose")
    await expect(tab.get_by_role("heading", name=words)).to_be_visible()
    assert (await world.operator.queue(1))["steps"][0]["prompt"] == f"{words}\n\u00a0{words}"
