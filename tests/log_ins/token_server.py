"""OpenAI's log-in server on loopback: device codes, and refresh tokens that work once.

It is also a proxy that lets nothing through, so a CLI that is pointed at it shows whom else it tried to reach.
"""

import base64
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.doubles.model_server import cli

ACCOUNT, EMAIL = "account-1", "operator@example.com"
DAY = 24 * 3600


def _jwt(**claims):
    # Codex goes on after a refresh only if both tokens name the same user.
    owner = {"chatgpt_account_id": ACCOUNT, "chatgpt_user_id": "user-1", "chatgpt_plan_type": "plus"}
    claims["https://api.openai.com/auth"] = owner
    parts = (
        json.dumps(part).encode() for part in ({"alg": "none"}, {"jti": secrets.token_hex(8), **claims}, "unsigned")
    )
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class TokenServer:
    def __init__(self, model=None, host="127.0.0.1"):
        self.model = model
        """It accepts the latest access token, and no other key."""
        self.issued = []
        self.refreshes = 0
        """Requests, whatever came of them."""
        self.reused, self.strays = [], []
        self.codes = {}
        """The status that each device code is answered with. 403 means "not yet"."""
        self.lifetime = 10 * DAY
        self.failure = None
        """A status and a body for every refresh, or `"lose"` to rotate the token and then hang up."""
        self.may_answer = threading.Event()
        self.may_answer.set()
        self._unspent, self._lock = None, threading.Lock()
        self._server = ThreadingHTTPServer((host, 0), _Handler)
        self._server.tokens = self
        self.url = f"http://{host}:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self._server.shutdown()
        self._server.server_close()

    def watched(self, harness):
        """An agent's command, whose calls to anything but loopback end up in `strays`."""
        proxies = (
            f"{name}={self.url}" for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy")
        )
        return ["/usr/bin/env", *proxies, "NO_PROXY=127.0.0.1", cli(harness)]

    def issue(self):
        self._unspent = f"rt_{secrets.token_hex(16)}"
        access = _jwt(exp=int(time.time()) + self.lifetime)
        self.issued.append({"id_token": _jwt(email=EMAIL), "access_token": access, "refresh_token": self._unspent})
        if self.model:
            self.model.key = access
        return self.issued[-1]

    def expire_access(self):
        self.model.key = "no token so far"

    def leaked(self, text, *kinds):
        return [token for tokens in self.issued for kind in kinds or tokens if (token := tokens[kind]) in text]

    def answer(self, path, body):
        if path == "/api/accounts/deviceauth/usercode":
            code = f"CODE-{len(self.codes):05}"
            self.codes[code] = 403
            return 200, {"device_auth_id": "device", "user_code": code, "interval": "1"}
        if path == "/api/accounts/deviceauth/token":
            grant = {"authorization_code": "granted", "code_challenge": "challenge", "code_verifier": "verifier"}
            return self.codes[json.loads(body)["user_code"]], grant
        if path == "/oauth/token":
            return (200, self.issue()) if b"code=granted" in body else self._refresh(json.loads(body))
        self.strays.append(path)
        return 403, {}

    def _refresh(self, request):
        with self._lock:
            self.refreshes += 1
            if isinstance(self.failure, tuple):
                return self.failure
            if request["refresh_token"] != self._unspent:
                self.reused.append(request["refresh_token"])
                self._unspent = None
                return 401, {"error": {"message": "This token was used before.", "code": "refresh_token_reused"}}
            tokens = self.issue()
        self.may_answer.wait()
        return None if self.failure == "lose" else (200, tokens)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if answer := self.server.tokens.answer(self.path, body):
            content = json.dumps(answer[1]).encode()
            self.send_response(answer[0])
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_CONNECT = do_POST  # noqa: N815

    def log_message(self, *_):
        pass
