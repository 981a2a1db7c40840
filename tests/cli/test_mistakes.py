"""Each mistake gets one line that names it."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from domo_cli.addresses import address
from tests.cli.stacks import PASSPHRASE


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("projects", "show", "nowhere"), "nowhere"),
        (("queues", "show", "999999"), "999999"),
        (("queues", "add", "nowhere", "Title"), "nowhere"),
        (("queues", "add", "shop", "caf\udce9"), "not UTF-8"),
        (("queues", "list", "--search", "caf\udce9"), "not UTF-8"),
        (("agents", "add", "helper"), "--harness"),
        (("agents", "add", "helper", "--secret", "KEY", "--", "true"), "VAR=SECRET"),
        (("secrets", "set", "empty"), "nothing was given"),
        (("slots", "4"), "external=4"),
        (("login", "my passphrase"), "whole link"),
        (("inbox", "--url", "ftp://127.0.0.1"), "not the address"),
        (("inbox", "--url", "http://127.0.0.1:port"), "not the address"),
        (("inbox", "--url", "http://two words"), "not the address"),
    ],
)
def test_a_bad_argument(domo, args, cause):
    assert cause in domo.fails(*args)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), ("é".encode("utf-16"), "Save it as UTF-8"), (b"\n\n", "no step"), (b"x" * 2**23, "4 MiB")],
    ids=["missing", "utf-16", "blank", "huge"],
)
def test_a_bad_file(domo, tmp_path, content, cause):
    if content:
        (tmp_path / "steps").write_bytes(content)
    assert cause in domo.fails("queues", "add", "shop", "Title", "--steps-file", tmp_path / "steps")


def test_a_name_cannot_reach_another_route(domo):
    finished = domo.run("secrets", "remove", "../session")
    assert (finished.code, "a name is" in finished.err) == (2, True)


def test_a_damaged_log_in_file(domo, tmp_path):
    (tmp_path / "maggiordomo").mkdir()
    (tmp_path / "maggiordomo/logins.json").write_text("{")
    assert "logins.json is damaged" in domo.fails("inbox", XDG_CONFIG_HOME=str(tmp_path))


@pytest.mark.parametrize("typed", ["localhost:7806", " HTTP://LocalHost:7806/ ", "http://localhost:7806/ui/setup#x"])
def test_an_address_has_one_spelling(typed):
    assert address(typed) == "http://localhost:7806"


def test_a_post_whose_reply_is_lost_takes_effect_once(domo, project):
    posts = []

    class LossyProxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            reply = httpx.post(domo.env["DOMO_URL"] + self.path, content=body, headers=headers, trust_env=False)
            posts.append(reply.status_code)
            if len(posts) > 1:
                self.send_response_only(reply.status_code)
                self.end_headers()
                self.wfile.write(reply.content)

    token = domo("tokens", "--new", "A script", stdin=PASSPHRASE).strip()
    with HTTPServer(("127.0.0.1", 0), LossyProxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        url = f"127.0.0.1:{proxy.server_port}"
        domo("queues", "add", project, "Once", "--agent", project, "--url", url, DOMO_API_TOKEN=token)
        proxy.shutdown()
    assert posts == [201, 201]
    assert len(domo.json("queues", "list", "--project", project)) == 1


def test_client_commands_do_not_load_the_stack():
    probe = "import sys, domo_cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout.split()
    assert "domo_cli.commands.up" in loaded
    assert not {"sqlalchemy", "fastapi", "nats", "psycopg", "domo_sandbox"} & set(loaded)
