"""Other people's text, and other people's sites."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.async_api import expect

from tests.browser.gestures import open_everything, sticks_out
from tests.support.operator import PASSPHRASE
from tests.support.waiting import eventually

HTML = "\"'></textarea><script>window.pwned=1</script><img src=x onerror=window.pwned=1>"
ESCAPES = "\x1b[2J\u202eevil"
ACTIVE = (
    "main :is(script, img, iframe, [onerror], [style], a:not([href^='/ui'], [href^='http'], [href^='#'], [href^='?']))"
)


@pytest.fixture
def stranger():
    """Another site, on this machine. It serves an empty page, and notes what it is asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.mark.slow
async def test_text_stays_text(world, sandbox, tab, stranger):
    url, asked = stranger
    op = world.operator
    links = f"[tap](javascript:window.pwned=1) <javascript:pwned=1> ![pixel]({url}/pixel)"
    text = f"{HTML} {ESCAPES} &#x202e; {links} {'W' * 300}"
    name = f"{HTML.replace('/', '')}{ESCAPES}.py"
    await world.add_project(check=None, setup=text)
    await op.post("/agents", name="claude", harness="claude", model=text)
    await op.put("/projects/shop/documents/plan", text=text)
    queue = await op.start(text, title=f"{HTML} {ESCAPES} {'W' * 80}")
    turn = await sandbox.turn()
    await turn.write(*({"kind": kind, "text": text, "tool": text} for kind in ("text", "output", "tool_call")))
    await turn.door.post("/notes", text=text)
    await turn.deliver(text, {name: f"x = '''{text}\n{HTML}'''\n"}, report=text, artifacts=[name])
    await op.until(queue, reason="confirm")
    await op.propose(text, title=HTML + ESCAPES)
    chat = await op.propose(text, title=HTML + ESCAPES, kind="conversation")
    await (await sandbox.turn()).end(last_words=text)
    job = await op.post("/cron", project="shop", name="job", schedule="@yearly", timezone="UTC", command=text)

    for path in (
        *("", "/queues?q=pwned", f"/queues/{queue}", f"/queues/{queue}/diff", f"/runs/{turn.lease.run}"),
        *(f"/chat/{chat}", f"/cron/{job['id']}", "/projects/shop/documents/plan"),
    ):
        reply = await tab.goto(f"/ui{path}")
        assert "default-src 'none'; script-src 'self'; style-src 'self'" in reply.headers["content-security-policy"]
        await open_everything(tab)
        shown = await tab.locator("main").inner_text()
        assert "<img src=x onerror=window.pwned=1>" in shown, path
        assert "␛[2J\\u202eevil" in shown, path
        assert not {"\x1b", "\u202e"} & set(shown), path
        assert (await tab.locator(ACTIVE).count(), await sticks_out(tab)) == (0, []), path
    await expect(tab.get_by_role("link", name="Image: pixel")).to_have_attribute("href", f"{url}/pixel")

    for path, field in (("/projects/shop/settings", "setup"), ("/settings/agents", "model")):
        await tab.goto(f"/ui{path}")
        await expect(tab.locator(f"[name={field}]").first).to_have_value(text)
        assert await tab.locator(ACTIVE).count() == 0
    assert asked == []


async def test_another_site_cannot_use_the_operators_cookie(world, tab, stranger, caplog):
    """Another port of the same host is the hardest case: the browser sends it the cookie."""
    await world.add_project()
    await world.operator.post("/agents", name="claude", harness="claude")
    queue = await world.operator.propose("Work.")
    page = await tab.context.new_page()
    await page.goto(stranger[0])
    attempts = {
        f"/api/v1/queues/{queue}/accept": {"method": "POST", "body": '{"steps_cap": 9}'},
        "/ui/session": {"method": "POST", "body": f'{{"passphrase": "{PASSPHRASE}"}}'},
        "/api/v1/inbox": {},
        "/ui/live": {},
        "/ui": {},
    }
    # The browser hides the answers from the page, so they are read from the log. Without the cookie they would be 401.
    caplog.set_level("DEBUG", "domo_runtime.web.frame")
    for path, options in attempts.items():
        request = {"mode": "no-cors", "credentials": "include", **options}
        await page.evaluate("([url, request]) => fetch(url, request).catch(() => {})", [world.url + path, request])

    def refused():
        return {record.msg["path"] for record in caplog.records if record.msg.get("status") == 403} == set(attempts)

    await eventually(refused, within=10)
    assert (await world.operator.queue(queue))["state"] == "proposed"
