"""Web sites of a test's own, each on an address of loopback. 127.0.0.1 would not do: workers go there directly."""

import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.headers["Transfer-Encoding"]:
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append((self.command, self.path, dict(self.headers)))
        if self.server.stalls:
            self.server.stalls -= 1
            self.close_connection = not self.rfile.read()
            return
        if self.path == "/nonsense":
            self.close_connection = True
            self.wfile.write(b"SSH-2.0\r\n\r\n")
            return
        answer = body or f"This is {self.server.host}.".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.send_header("Keep-Alive", "timeout=5")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(answer)

    do_POST = do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """It answers with the request's body, or else with its own address."""

    def __init__(self, host, port):
        super().__init__((host, port), _Handler)
        self.host, self.port = self.server_address
        self.authority = f"{self.host}:{self.port}"
        self.url = f"http://{self.authority}"
        self.requests = []
        self.connections = 0
        self.stalls = 0
        """So many requests get no answer, until the other side hangs up."""

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        """A connection that the proxy cuts is no error."""


@contextmanager
def sites(*hosts):
    """All on one port."""
    with ExitStack() as stack:
        made = []
        for host in hosts:
            site = stack.enter_context(Site(host, made[0].port if made else 0))
            threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(site.shutdown)
            made.append(site)
        yield made
