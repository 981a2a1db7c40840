"""A stack's life, from its first start, as its operator sees it."""

import json
import re
import signal
import socket
import stat
import subprocess

import pytest

from tests.cli.stacks import DOMO, PASSPHRASE, Domo, Up, environment, read_until
from tests.support.repositories import bare_remote

pytestmark = pytest.mark.slow

# It waits to be killed the first time, and finishes the second.
SURVIVOR = "if [ -e ~/seen ]; then echo after the restart; else touch ~/seen; echo before the restart; sleep 600; fi"


def test_from_the_one_time_link_through_a_restart_to_a_new_passphrase(tmp_path):
    with Up(tmp_path) as up:
        domo = Domo(environment(tmp_path / "config", DOMO_URL=up.url))
        link = re.search(rf"^  ({up.url}/ui/setup#[\w-]+)$", up.banner, re.MULTILINE)[1]
        assert f"domo login '{link}'" in up.banner

        assert "not logged in" in domo.fails("inbox")
        assert "domo login LINK" in domo.fails("login", stdin=PASSPHRASE)
        assert "at least 8" in domo.fails("login", link, stdin="short")
        code, shown = domo.converse(["login", link], ("Choose a passphrase: ", PASSPHRASE), ("Once more: ", "a slip"))
        assert (code, "The two differ" in shown) == (1, True)
        code, shown = domo.converse(["login", link], ("Choose a passphrase: ", PASSPHRASE), ("Once more: ", PASSPHRASE))
        assert (code, PASSPHRASE in shown) == (0, False)
        saved = tmp_path / "config/maggiordomo/logins.json"
        assert stat.S_IMODE(saved.stat().st_mode) == 0o600
        assert json.loads(saved.read_text())["url"] == up.url

        domo("agents", "add", "survivor", "--", "sh", "-c", SURVIVOR)
        domo("projects", "add", bare_remote(tmp_path / "shop.git"), "--min-docs", "")
        domo("queues", "add", "shop", "Outlast a restart", "--cap", "1")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen([*DOMO, "follow", "1"], env=domo.env, **pipes) as following:
            try:
                followed = read_until(following.stdout.fileno(), "before the restart")
                assert up.stop(signal.SIGINT) == 0
                read_until(following.stderr.fileno(), "Waiting for it")
                assert "No stack answers" in domo.fails("inbox")
                assert f"domo login --url {up.url}" in up.start().banner
                followed += following.communicate(timeout=90)[0].decode()
            finally:
                following.kill()
        assert following.returncode == 0
        assert followed.count("before the restart") == 1
        assert "after the restart" in followed
        assert "Queue 1 is done" in followed

        assert domo.json("status")["vault"] == "locked"
        assert "passphrase" in domo.fails("login", stdin="not the passphrase")
        domo("login", DOMO_API_TOKEN="a-revoked-token", stdin=f"\ufeff{PASSPHRASE}\r\n")
        assert len(domo.json("tokens")) == 1

        other = domo("tokens", "--new", "A script", stdin=PASSPHRASE).strip()
        domo("inbox", DOMO_API_TOKEN=other, XDG_CONFIG_HOME=str(tmp_path / "empty"))
        domo("passphrase", stdin=f"{PASSPHRASE}\nanother passphrase\n")
        assert "not valid" in domo.fails("inbox", DOMO_API_TOKEN=other)
        token = json.loads(saved.read_text())["tokens"][up.url]
        domo("logout")
        assert "not logged in" in domo.fails("inbox")
        assert "not valid" in domo.fails("inbox", DOMO_API_TOKEN=token)
        assert up.stop(signal.SIGTERM) == 0


def test_a_port_in_use_is_named_without_a_traceback(tmp_path):
    up = Up(tmp_path)
    with socket.create_server(("127.0.0.1", up.port)):
        done = subprocess.run([*DOMO, "up"], env=up.env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert str(up.port) in line
    assert "--port" in line
