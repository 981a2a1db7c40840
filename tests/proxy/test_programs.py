"""Real programs in the real cage, whose only way out is the proxy. No name is looked up outside the process."""

import sys

import pytest

from tests.doubles.model_server import ModelServer, Run, cli
from tests.log_ins.test_pasting import TOKEN
from tests.log_ins.token_server import TokenServer
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("names")]


OWN_SERVER = """
import http.server, socketserver, threading, urllib.request
server = socketserver.TCPServer(("", 0), http.server.SimpleHTTPRequestHandler)
http.server.SimpleHTTPRequestHandler.log_message = lambda *_: None
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen("http://%s:%d" % server.server_address).status)
"""


@pytest.mark.parametrize("by", ["setup", "an agent that is not relayed"])
async def test_a_request_that_a_restart_of_egress_breaks_off_costs_nothing(world, pair, by):
    op, site = world.operator, pair[0]
    site.stalls, fetch = 1, f"curl --silent --fail --output /dev/null {site.url}"
    if by == "setup":
        await world.add_project(hosts=[site.url], setup=fetch)
        await op.post("/agents", name="script", harness="command", command=[sys.executable, "-c", OWN_SERVER])
    else:
        await world.add_project()
        command = ["sh", "-c", f"{fetch} && echo 200"]
        await op.post("/agents", name="script", harness="command", command=command, base_url=site.url)
    await op.patch("/settings", retry_seconds=1)
    await world.start("sandbox")
    queue = await op.start("Work.", agent="script")
    await eventually(lambda: site.requests)

    await world.restart("egress")

    done = await op.until(queue, outcome="done")
    assert (done["steps_used"], done["steps"][0]["brief"], done["refused"]) == (1, "200", [])
    assert [run["cause"] for run in await op.items("/runs", queue=queue)] == ["lost", "finished"]


@pytest.mark.exhaustive
async def test_a_signed_in_claude_code_asks_the_proxy_for_its_vendor_and_no_other_host(world, names):
    op = world.operator
    await world.add_project()
    await op.post("/agents", name="claude", harness="claude", command=[cli("claude")])
    await op.put("/agents/claude/log-in", token=TOKEN)
    await world.start("sandbox")
    queue = await op.start("Work.")

    async def ended():
        return [run for run in await op.items("/runs", queue=queue) if run["cause"]]

    run, *_ = await eventually(ended, within=180)
    assert (run["cause"], run["refused"], set(names.asked)) == ("model_unavailable", [], {"api.anthropic.com"})


@pytest.fixture
def issuer(monkeypatch):
    """Neither server is on 127.0.0.1, so neither is forwarded into the cage."""
    with ModelServer(host="127.0.0.2") as model, TokenServer(model, host="127.0.0.3") as issuer:
        monkeypatch.setenv("DOMO_CODEX_ISSUER", issuer.url)
        yield issuer


@pytest.mark.exhaustive
async def test_codex_signs_in_and_calls_its_model_through_the_proxy(issuer, world, pair):
    op = world.operator
    issuer.model.always(Run(f'domo-door deliver --brief "$(curl --silent {pair[0].url})"'))
    await world.add_project(hosts=[pair[0].url])
    await op.post("/agents", name="codex", harness="codex", base_url=issuer.model.url, command=[cli("codex")])
    await world.start("sandbox")

    await op.post("/agents/codex/log-in/device")
    issuer.codes.update(dict.fromkeys(issuer.codes, 200))

    async def signed_in():
        return (await op.get("/agents/codex/log-in"))["way"] == "log_in"

    await eventually(signed_in)
    done = await op.until(await op.start("Work."), outcome="done", within=180)
    assert (done["steps"][0]["brief"], done["refused"]) == ("This is 127.0.0.2.", [])
