"""A scripted model on loopback, for the real Claude Code and Codex.

    with ModelServer() as model:
        model.when("Add a greeting", Run("echo hi > hi.txt && git add . && git commit -m Hi"), Say("Added."))
        model.when("Think hard", hold := Hold(Say("Thought.")))
        ...  # an agent with base_url=model.url, command=[cli(harness)], and KEY_VARIABLE[harness] set to model.key
        assert "Added." in model.requests[-1]

A rule keeps no state: its nth reply answers the request that holds n tool results since the latest prompt. So it
plays from the top whenever the prompt is sent again, as it is after a restart.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from domo_contracts.agents import Harness
from domo_sandbox.harnesses.programs import packaged_cli
from tests.doubles import anthropic, chat, openai
from tests.doubles.script import Fail, Hold, Mcp, OutOfQuota, Request, Run, Say, TooLong, Use

__all__ = [
    "KEY_VARIABLE",
    "Fail",
    "Hold",
    "Mcp",
    "ModelServer",
    "OutOfQuota",
    "Request",
    "Run",
    "Say",
    "TooLong",
    "Use",
    "cli",
]

KEY_VARIABLE = {Harness.CLAUDE: "ANTHROPIC_API_KEY", Harness.CODEX: "OPENAI_API_KEY"}

_VENDORS = {vendor.PATH: vendor for vendor in (anthropic, chat, openai)}


def cli(harness):
    """The path of the binary in this project's own environment, whatever else is installed."""
    found = packaged_cli(Harness(harness))
    assert found, f"The PyPI package with the {harness} binary is not installed. Run `make setup`."
    return str(found)


class ModelServer:
    def __init__(self, key="sk-scripted-model-key", host="127.0.0.1"):
        self.key = key
        """Any other key gets 401. With None, no key is asked for."""
        self.requests = []
        """Every `Request` so far, the refused ones too."""
        self._rules = []
        self._script = []
        self._holds = []
        self._server = _Server((host, 0), _Handler)
        self._server.model = self
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True)
        self.port = self._server.server_port
        self.url = f"http://{host}:{self.port}"

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        for hold in self._holds:
            hold.release()
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def when(self, match, *replies):
        """Answer with these in turn if the latest prompt contains `match`, or if `match(request)` is true.

        The first rule that matches is used. A reply may be a function of the request. When the replies run out, the
        model says "Done.".
        """
        self._rules.append((match if callable(match) else lambda request: match in request.prompt, replies))

    def always(self, *replies):
        """A rule for any prompt."""
        self.when("", *replies)

    def next(self, *replies):
        """Answer the next requests with these, once each, whatever they ask. They go before any rule."""
        self._script.extend(replies)

    def _reply(self, request):
        reply = self._scripted(request)
        while callable(reply) or isinstance(reply, Hold):
            reply = reply(request) if callable(reply) else self._after(reply)
        return reply

    def _scripted(self, request):
        if self._script:
            return self._script.pop(0)
        for matches, replies in self._rules:
            if matches(request):
                return replies[len(request.results)] if len(request.results) < len(replies) else Say("Done.")
        return Fail(400, f"The scripted model has no rule for this prompt: {request.prompt[:300]}")

    def _after(self, hold):
        self._holds.append(hold)
        hold.reached.set()
        hold.released.wait()
        return hold.then


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Tests kill CLIs in mid-request.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        if not (vendor := _VENDORS.get(urlsplit(self.path).path)):
            self.send_error(404)
            return
        model = self.server.model
        request = vendor.parse(json.loads(content), {name.lower(): value for name, value in self.headers.items()})
        model.requests.append(request)
        reply = model._reply(request) if model.key in (None, request.key) else vendor.WRONG_KEY
        if isinstance(reply, OutOfQuota):
            reply = vendor.out_of_quota(reply)
        if isinstance(reply, TooLong):
            reply = vendor.TOO_LONG
        if isinstance(reply, Fail):
            self._send(reply.status, json.dumps(vendor.error(reply)), "application/json", reply.headers)
        else:
            frames = (
                f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in vendor.events(reply, request)
            )
            self._send(200, "".join(frames), "text/event-stream", {})

    def _send(self, status, text, content_type, headers):
        content = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": content_type, "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
