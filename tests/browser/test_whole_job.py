"""From the first run to a landing, through the pages alone, with the real sandbox."""

import pytest
from playwright.async_api import expect

from tests.browser.gestures import DESKTOP, PHONE, follow, press, serious_violations, sticks_out
from tests.doubles.model_server import Hold, ModelServer, Run, Say, cli
from tests.support.operator import PASSPHRASE
from tests.support.repositories import bare_remote, git
from tests.support.world import TRUSTED, World


@pytest.fixture
async def new_world(wiring, tmp_path):
    world = World(wiring, tmp_path)
    for name in (*TRUSTED, "sandbox"):
        await world.start(name)
    yield world
    await world.close()


async def first_run(world, tabs, size):
    tab = await tabs(world.url, size, log_in=False, color_scheme="light" if size == PHONE else "dark")
    await tab.goto("/ui/setup#from-an-earlier-start")
    assert await sticks_out(tab) + await serious_violations(tab) == []
    await tab.get_by_label("New passphrase").fill(PASSPHRASE)
    await tab.get_by_label("Repeat it").fill(PASSPHRASE)
    await press(tab, "Begin")
    await expect(tab.get_by_text("use the latest")).to_be_visible()
    await tab.goto(f"/ui/setup#{world.services['vault'].setup_code}")
    await expect(tab.get_by_text("use the latest")).to_be_hidden()
    await press(tab, "Begin")
    await expect(tab.get_by_role("heading", name="Welcome")).to_be_visible()
    return tab


@pytest.mark.parametrize("size", [PHONE, pytest.param(DESKTOP, marks=pytest.mark.slow)], ids=["phone", "desktop"])
async def test_the_whole_job(new_world, tabs, size):
    remote = bare_remote(new_world.folder / "shop.git")
    documents = "for name in plan roadmap progress; do echo Text. | domo-door write $name; done"
    commit = "echo 'SHAPE = \"{}\"' > basket.py; git add basket.py; git commit -m Basket".format
    with ModelServer() as model:
        model.when("Make it round", Run(commit("round")), Run("domo-door deliver --brief 'It is round now.'"))
        hold = Hold(Run(f"{documents}; domo-door deliver --brief 'Added a basket.'"))
        model.when("Add a basket", start := Hold(Run(commit("square"))), hold, Say("All done."))
        tab = await first_run(new_world, tabs, size)

        await follow(tab, "Add an agent")
        await tab.get_by_label("API key").fill(model.key)
        await tab.get_by_text("More options").click()
        await tab.get_by_label("Model server").fill(model.url)
        await tab.get_by_label("Path of the CLI").fill(cli("claude"))
        await press(tab, "Add agent")

        await follow(tab, "Add a project")
        await tab.get_by_label("Repository", exact=True).fill(str(new_world.folder / "typo.git"))
        await tab.get_by_label("Name", exact=True).fill("shop")
        await tab.get_by_label("Check", exact=True).fill("test -f basket.py")
        await press(tab, "Add project")
        await expect(tab.locator(".outcome")).to_contain_text("typo.git")
        await tab.get_by_label("Repository", exact=True).fill(str(remote))
        await press(tab, "Add project")
        await expect(tab.get_by_role("button", name="Propose that queue")).to_be_visible()

        await follow(tab, "New queue")
        await tab.get_by_label("Title").fill("A basket")
        await tab.get_by_label("Step").fill("Add a basket.")
        await press(tab, "Propose")
        await expect(tab.get_by_role("heading", name="A basket")).to_be_visible()
        await follow(tab, "Inbox")
        await expect(tab.get_by_label("Step cap")).to_have_value("3")
        await press(tab, "Accept")
        await follow(tab.locator("#under-way"), "A basket")

        transcript = tab.get_by_role("region", name="Transcript")
        await expect(transcript).to_contain_text("Prompt")
        start.release()
        call = transcript.locator(".tool_call")
        await expect(call.locator("summary")).to_contain_text("shell")
        await expect(call.locator("pre")).to_be_hidden()
        await call.locator("summary").click()
        await expect(call.locator("pre")).to_contain_text("git commit")
        hold.release()

        await expect(tab.get_by_text("Ready to land")).to_be_visible()
        await follow(tab, "Diff")
        await expect(tab.locator(".line .string").nth(1)).to_have_text("square")
        await press(tab, "Comment on added line 1")
        await tab.keyboard.type("Make it round.")
        await tab.reload()  # As a phone does to a tab in the background.
        await expect(tab.get_by_role("button", name="Land")).to_be_hidden()
        await press(tab, "Send 1 comment")

        await expect(tab.locator("#timeline")).to_contain_text("It is round now.")
        await expect(tab.get_by_text("Ready to land")).to_be_visible()
        await expect(tab.locator("#summary")).to_contain_text("2 of 3 steps")
        await follow(tab, "Diff")
        await expect(tab.locator(".line code")).to_have_text('SHAPE = "round"')
        await press(tab, "Land")
        await expect(tab.locator("#closed")).to_contain_text("Landed as")

    await expect(tab.locator("#closed code")).to_have_text(git(remote, "rev-parse", "main")[:8])
    assert git(remote, "show", "main:basket.py") == 'SHAPE = "round"'
    assert 'line 1 of `basket.py`:\n```\nSHAPE = "square"\n```' in model.requests[-1].prompt
    assert len({request.session for request in model.requests}) == 1


@pytest.mark.slow
async def test_the_sample_lands_without_a_key(new_world, tabs):
    tab = await first_run(new_world, tabs, PHONE)
    for button in ("Try the sample", "Accept", "Land"):
        await press(tab, button)
    await expect(tab.get_by_text("Nothing waits for you")).to_be_visible()
    await expect(tab.locator("#first-things")).to_contain_text("Add an agent")
    await expect(tab.locator("#first-things .badge")).to_have_count(0)
    await follow(tab, "Queues")
    await expect(tab.locator(".rows .badge")).to_have_text("Landed")


@pytest.mark.slow
async def test_a_run_that_prints_100_mb_leaves_the_page_responsive(world, tab):
    op = world.operator
    await world.start("sandbox")
    await world.add_project()
    flood = "cat >/dev/null; yes $(seq -s ' ' 25) | head -c 100000000; echo; exec yes More."
    await op.post("/agents", name="flood", harness="command", command=["sh", "-c", flood])
    queue = await op.propose("Print.")
    await tab.goto(f"/ui/queues/{queue}")
    await press(tab, "Accept")
    transcript = tab.get_by_role("region", name="Transcript")
    await expect(transcript.locator(".entry").last).to_contain_text("More.", timeout=120_000)

    await tab.get_by_label("Message to the agent").press_sequentially("Still typing.")
    await expect(tab.get_by_label("Message to the agent")).to_have_value("Still typing.")
    await press(tab, "Cancel")  # While it is still printing.
    await expect(tab.locator("#summary .badge")).to_have_text("Cancelled")
    await expect(tab.locator("#transcript h2")).to_contain_text("stopped")
    assert len(await tab.content()) < 1_000_000
