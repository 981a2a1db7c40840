"""The real Hermes, which scripts/hermes installs, and a proxy that keeps it off the internet."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest


@pytest.fixture
def hermes():
    program = Path(__file__).parents[2] / ".tools/hermes/bin/hermes"
    assert program.exists(), "Hermes is not installed. Run scripts/hermes."
    return str(program)


class Refusing(BaseHTTPRequestHandler):
    def refuse(self):
        self.server.asked.append(self.path)
        self.send_error(403)

    do_CONNECT = do_GET = do_HEAD = do_POST = refuse  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy():
    """Stands between Hermes and the internet, lets nothing through, and notes what was `asked`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
