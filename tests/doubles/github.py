"""GitHub on loopback, laid out as an Enterprise Server: its REST API, and real git over smart HTTP.

    with GitHub(tmp_path, {"menu.txt": "tea"}) as github:
        github.protect(checks=["test"], strict=True, pulls=True)
        github.ci = lambda commit: github.report(commit, "test")
        await operator.put("/secrets/forge", value=github.token)
        await operator.post("/projects", name="shop", **github.project)

`github_repository.py` has what people and CI do. A test scripts a fault by the name of an operation: a handler of
`github_api.py`, or `fetch`, `push_branch`, `delete_branch` or `push_base`. A push to `github.remote` by its path is an
administrator's.
"""

import base64
import hashlib
import json
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.doubles.github_api import Reply, Request, error, route_for
from tests.doubles.github_repository import Repository
from tests.support.repositories import http_backend
from tests.support.waiting import eventually

APP = "4242"
_NO_COMMIT = "0" * 40
_HOOK = """#!/bin/sh
while read old new ref; do
    if [ "$ref" = refs/heads/main ] && [ -n "$PROTECTED" ]; then
        git merge-base --is-ancestor "$old" "$new" || OBJECTION="Cannot force-push to this branch"
        [ -z "$OBJECTION" ] || { echo "error: GH006: Protected branch update failed for $ref. $OBJECTION"; exit 1; }
    fi
done
"""


@cache
def _app_key():
    return rsa.generate_private_key(65537, 2048)


def app_key():
    """As the .pem file that GitHub hands out."""
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return _app_key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


@dataclass
class Fault:
    operation: str | None
    """None for any of the API's."""
    times: float = 1
    after: bool = False
    """The operation takes effect first."""
    reply: Reply | None = None
    lost: bool = False
    met: threading.Event = field(default_factory=threading.Event)
    released: threading.Event | None = None

    async def reached(self):
        await eventually(self.met.is_set)

    def release(self, *, lose=False):
        """With `lose`, there is no reply, and an effect that is still to come does not."""
        self.lost = lose
        self.released.set()

    def end(self):
        self.times = 0


class GitHub(Repository):
    token = "ghp_dummy0token0of0the0double"

    def __init__(self, folder, files=None):
        super().__init__(folder, files)
        (hook := self.remote / "hooks" / "pre-receive").write_text(_HOOK)
        hook.chmod(0o755)
        self.permissions = dict.fromkeys(("contents", "pull_requests", "actions", "workflows"), "write")
        self.permissions |= dict.fromkeys(("metadata", "checks", "statuses", "issues", "administration"), "read")
        self.installed, self.app_tokens = True, []
        self.ci = lambda commit: None
        """Called with each commit that is pushed to a branch other than the base."""
        self.page_size = 100
        self.links_to = None
        self.undecided = 0
        """For this many reads of a pull request, `mergeable` is null."""
        self.asked, self.unchanged = Counter(), Counter()
        """Operations that were asked for, and those that were answered with 304."""
        self.too_soon = 0
        """Requests that came while a rate limit held."""
        self.urls, self.storage_logins = [], []
        self._faults, self._crashes, self._limit = [], [], (0, None)
        self._stack = ExitStack()

    def __enter__(self):
        self.url, self.storage_url = self._listen(self._serve), self._listen(self._serve_log)
        self.page = f"{self.url}/team/shop"
        self.project = {"repo": f"{self.page}.git", "forge": "github", "credential": "forge"}
        return self

    def __exit__(self, *_):
        for fault in self._faults:
            if fault.released:
                fault.release(lose=True)
        self._stack.close()
        if self._crashes:
            raise self._crashes[0]

    def fail(self, operation, status, message="Server Error", *, times=1, after=False, **headers):
        return self._script(Fault(operation, times, after, reply=error(status, message, **headers)))

    def lose(self, operation, *, after, times=1):
        """The connection closes without a reply, before the operation's effect or after it."""
        return self._script(Fault(operation, times, after, lost=True))

    def hold(self, operation, *, after):
        """The next one waits, before its effect or after it, from `await fault.reached()` to `fault.release()`."""
        return self._script(Fault(operation, 1, after, released=threading.Event()))

    def limit_rate(self, kind, seconds=1):
        """`primary` or `secondary`, for that long from the API's next request."""
        self._limit = (None, (kind, seconds))

    def may(self, permission):
        name, _, level = permission.partition(":")
        return self.permissions.get(name) in ("write", level or "read")

    def _script(self, fault):
        self._faults.append(fault)
        return fault

    def _listen(self, serve):
        server = self._stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        server.serve, server.crashes = serve, self._crashes
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self._stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def _serve_log(self, http, body):
        """Another origin, as GitHub's storage is."""
        self.storage_logins.append(http.headers["Authorization"])
        logs = {f"/{run['id']}": run["log"] for run in self.runs}
        if http.path not in logs:
            return Reply(404, b"")
        lines = "".join(f"2026-01-01T00:00:00.0000000Z {line}\r\n" for line in logs[http.path].splitlines())
        return Reply(200, lines.encode("utf-8-sig"))

    def _serve(self, http, body):
        self.urls.append(http.path)
        path, _, query = http.path.partition("?")
        if not path.startswith("/api/v3/"):
            return self._serve_git(http, body)
        handler, needs, arguments = route_for(http.command, path.removeprefix("/api/v3"))
        if not self._knows(http.headers.get("Authorization", "").removeprefix("Bearer "), as_app=needs == "app"):
            return error(401, "Bad credentials")
        if limited := self._limited():
            return limited
        if needs != "app" and not self.may(needs):
            return error(403, "Resource not accessible by integration")
        request = Request(self.url + path, dict(parse_qsl(query)), json.loads(body or "{}"))
        reply = self._perform(handler.__name__, lambda: handler(self, request, *arguments), in_api=True)
        if reply and reply.status == 200 and http.command == "GET":
            reply.headers["ETag"] = tag = f'W/"{hashlib.sha256(json.dumps(reply.body).encode()).hexdigest()}"'
            if http.headers["If-None-Match"] == tag:
                self.unchanged[handler.__name__] += 1
                return Reply(304, b"", {"ETag": tag})
        return reply

    def _knows(self, token, *, as_app=False):
        if not as_app:
            return token in (self.token, *self.app_tokens)
        with suppress(jwt.PyJWTError):
            claims = jwt.decode(token, _app_key().public_key(), ["RS256"], issuer=APP)
            return claims["exp"] - time.time() <= 600
        return False

    def _limited(self):
        with self.lock:
            until, limit = self._limit
            if until is None:
                until = int(time.time()) + limit[1] + 1 if limit[0] == "primary" else time.time() + limit[1]
                self._limit = (until, limit)
            elif time.time() < until:
                self.too_soon += 1
            else:
                return None
        if limit[0] == "primary":
            spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": until}
            return error(403, "API rate limit exceeded for user ID 1.", **spent)
        return error(429, "You have exceeded a secondary rate limit.", **{"Retry-After": limit[1]})

    def _serve_git(self, http, body):
        login = base64.b64decode(http.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if not self._knows(login.partition(":")[2]):
            return Reply(401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        if "git-receive-pack" in http.path and not self.may("contents:write"):
            return Reply(403, b"Write access to repository not granted.", {"Content-Type": "text/plain"})
        operation, commit = "fetch", None
        if http.path.endswith("/git-receive-pack") and len(body) > 4:
            _, commit, ref = body[4 : body.index(b"\0")].decode().split()
            other = "delete_branch" if commit == _NO_COMMIT else "push_branch"
            operation = "push_base" if ref == "refs/heads/main" else other

        def run():
            objection = self.objection_to_push(commit) if operation == "push_base" else None
            env = {"PROTECTED": "yes" if self.protection else "", "OBJECTION": objection or ""}
            status, headers, answer = http_backend(self.remote.parent.parent, http, body, **env)
            if operation == "push_branch" and self.tip(ref.removeprefix("refs/heads/")) == commit:
                self.ci(commit)
            return Reply(status, answer, headers)

        return self._perform(operation, run, in_api=False)

    def _perform(self, operation, effect, *, in_api):
        """None for a reply that is lost."""

        def take_effect():
            with self.lock:
                self.notice_pushes()
                return effect()

        with self.lock:
            self.asked[operation] += 1
            names = (operation, None) if in_api else (operation,)
            if fault := next((fault for fault in self._faults if fault.times and fault.operation in names), None):
                fault.times -= 1
        if not fault:
            return take_effect()
        reply = take_effect() if fault.after else None
        fault.met.set()
        if fault.released:
            fault.released.wait()
        return None if fault.lost else fault.reply or reply or take_effect()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def _serve(self):
        try:
            reply = self.server.serve(self, self._body())
        except Exception as crash:  # Such as a reply that breaks the schema. It fails the test when the double closes.
            self.server.crashes.append(crash)
            raise
        if reply is None:
            return
        headers, body = reply.headers, reply.body
        if not isinstance(body, bytes):
            headers, body = headers | {"Content-Type": "application/json"}, json.dumps(body).encode()
        with suppress(ConnectionError):  # The client may have been killed.
            self.send_response(reply.status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = _serve  # noqa: N815
