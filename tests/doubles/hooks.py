"""A service on loopback that takes notifications, as Apprise's `json://` sends them."""

import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        hooks, path = self.server, self.path.strip("/")
        hooks.got[path].append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if path == "silent":
            hooks.closing.wait()
            return
        self.send_response(hooks.statuses.get(path, 200))
        self.end_headers()

    def log_message(self, *_):
        pass


class Hooks(ThreadingHTTPServer):
    """`got` and `statuses` go by path. `/silent` never answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Hook)
        self.host = f"127.0.0.1:{self.server_port}"
        self.got = defaultdict(list)
        self.statuses = {}
        self.closing = threading.Event()

    def url(self, path):
        return f"json://{self.host}/{path}?rto=60"

    def titles(self, path):
        return [each["title"] for each in self.got[path]]


@pytest.fixture
def hooks(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Hooks() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
