"""Hosts under `domo up`, from the operator's terminal to the worker's socket. Both sites are the test's own."""

import json
import sys

import pytest

from tests.cli.stacks import Domo, environment
from tests.support.repositories import bare_remote
from tests.support.sites import sites

AGENT = """
import json, os, subprocess, sys
def attempt(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    return done.stdout if done.returncode == 0 else f"exit {done.returncode}"
subprocess.run("date > work && git add work && git commit -qm Work", shell=True, check=True)
print(json.dumps({name: attempt(command) for name, command in json.loads(sys.argv[1]).items()}))
"""


@pytest.mark.slow
async def test_an_allowed_host_is_reached_and_another_on_its_port_is_not(stack):
    op, curl = stack.operator, "curl --silent --max-time 30"
    await stack.up()
    domo = Domo(environment(stack.folder / "config", DOMO_URL=stack.url))
    domo("login", DOMO_PASSPHRASE_FILE=str(stack.passphrase_file))
    with sites("127.0.0.2", "127.0.0.3") as (allowed, other):
        remote = bare_remote(stack.folder / "shop.git", {"uv.lock": ""})
        commands = ("--setup", f"{curl} --fail {allowed.url}/setup", "--check", f"{curl} --fail {allowed.url}/check")
        added = domo("projects", "add", remote, "--min-docs", "", *commands)
        assert "pypi, for uv.lock: pypi.org, files.pythonhosted.org\n  $ domo hosts allow shop pypi\n" in added
        attempts = {
            "allowed": f"{curl} {allowed.url}",
            "allowed, by a tunnel": f"{curl} --proxytunnel {allowed.url}",
            "allowed, by git": f"git ls-remote {allowed.url}/git > /dev/null 2>&1; echo asked",
            "other": f"{curl} --output /dev/null --write-out '%{{http_code}}' {other.url}",
            "other, by a tunnel": f"{curl} --proxytunnel --write-out '%{{http_connect}}' {other.url} || true",
            "other, directly": f"{curl} --noproxy '*' {other.url}",
            "allowed, directly": f"{curl} --noproxy '*' {allowed.url}",
            "the password": "echo $HTTPS_PROXY",
        }
        command = [sys.executable, "-c", AGENT, json.dumps(attempts)]
        await op.post("/agents", name="worker", harness="command", command=command)

        queue = await op.start("Work.", agent="worker")
        await op.until(queue, reason="failed")
        assert f"$ domo hosts allow shop {allowed.authority}\n" in domo("inbox")
        assert allowed.connections == 0
        assert "usual form" in domo.fails("hosts", "allow", "shop", "127.2")
        assert domo("hosts", "allow", "shop", f"{allowed.url}/simple/").endswith(f"  {allowed.authority}\n")
        domo("queues", "resume", queue)
        found = await op.until(queue, reason="confirm")

        results = json.loads(found["steps"][0]["brief"])
        assert "domo_proxy_" not in results.pop("the password") + json.dumps(await op.transcript(queue))
        assert results == {
            "allowed": "This is 127.0.0.2.",
            "allowed, by a tunnel": "This is 127.0.0.2.",
            "allowed, by git": "asked\n",
            "other": "403",
            "other, by a tunnel": "403",
            "other, directly": "exit 7",
            "allowed, directly": "exit 7",
        }
        assert {"/setup", "/check", "/git/info/refs"} <= {path.partition("?")[0] for _, path, _ in allowed.requests}
        assert other.connections == 0
        for shown in (domo("queues", "show", queue), domo("hosts", "list", "shop")):
            assert f"The proxy refused {other.authority} " in shown
            assert f"allow shop {allowed.authority}" not in shown
        assert "only their agent's vendor" in domo("hosts", "remove", "shop", allowed.authority)
        assert domo.json("hosts", "presets")["go"] == ["proxy.golang.org", "sum.golang.org"]
