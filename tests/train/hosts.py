"""Real git hosts on loopback: `git http-backend` behind TLS, and sshd."""

import asyncio
import base64
import getpass
import ipaddress
import json
import os
import socket
import ssl
import subprocess
import threading
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.repositories import http_backend
from tests.support.waiting import eventually


def certificate(path):
    """A file with a key, and a certificate for 127.0.0.1 that is its own CA."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Test CA")])
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


class _Backend(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _serve(self):
        host = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = base64.b64decode(self.headers.get("Authorization", "Basic ").removeprefix("Basic ")).decode()
        host.logins.add(login)
        if login != host.login and not (host.advertises_to_all and self.command == "GET"):
            return self._reply(401, {"WWW-Authenticate": 'Basic realm="git"'})
        if host.moved_to:
            return self._reply(301, {"Location": host.moved_to + self.path})
        if host.down:
            return self._reply(503, {})
        path = self.path.partition("?")[0]
        if "/info/lfs/" in path:
            return self._large_files(*path.split("/info/lfs/"), body)
        answer = http_backend(host.root, self, body)
        if path.endswith("git-receive-pack") and host.fails_after_push:
            host.down = True
            return self._reply(502, {})
        return self._reply(*answer)

    def _large_files(self, repository, path, body):
        """The Git LFS batch API, over the folder in which git-lfs itself would keep the files."""
        host = self.server

        def file(oid):
            return host.root / repository.lstrip("/") / "lfs/objects" / oid[:2] / oid[2:4] / oid

        if self.command == "GET":
            return self._reply(200, {}, file(path).read_bytes())
        if self.command == "PUT":
            file(path).parent.mkdir(parents=True, exist_ok=True)
            file(path).write_bytes(body)
            return self._reply(200, {})
        batch, kind = json.loads(body), {"Content-Type": "application/vnd.git-lfs+json"}
        if batch["operation"] == "upload" and not host.takes_large_files:
            return self._reply(403, kind, b'{"message": "Over the quota."}')
        for each in batch["objects"]:
            if batch["operation"] == "upload" or file(each["oid"]).exists():
                each["actions"] = {batch["operation"]: {"href": f"{host.url}{repository}/info/lfs/{each['oid']}"}}
            else:
                each["error"] = {"code": 404, "message": "Object does not exist"}
        return self._reply(200, kind, json.dumps({"objects": batch["objects"]}).encode())

    do_GET = do_POST = do_PUT = _serve  # noqa: N815


@contextmanager
def https_host(root, pem, login):
    """Serves the repositories in `root` to `user:password`. Its attributes make it misbehave."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Backend) as host:
        host.socket = context.wrap_socket(host.socket, server_side=True)
        host.root, host.login, host.logins = root, login, set()
        host.moved_to, host.down, host.fails_after_push = None, False, False
        host.advertises_to_all, host.takes_large_files = False, True
        host.url = f"https://127.0.0.1:{host.server_port}"
        threading.Thread(target=host.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield host
        finally:
            host.shutdown()


def ssh_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


@asynccontextmanager
async def ssh_host(port, host_key, client_key):
    """Yields the start of an ssh:// URL."""
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # As root it insists on this, which only its service would make.
    options = {"ListenAddress": f"127.0.0.1:{port}", "HostKey": host_key, "AuthorizedKeysFile": f"{client_key}.pub"}
    options |= {"StrictModes": "no", "PidFile": "none", "PasswordAuthentication": "no", "PermitUserRC": "no"}
    options |= {"KexAlgorithms": "curve25519-sha256", "SetEnv": f"HOME={host_key.parent}", "LogLevel": "ERROR"}
    words = [f"-o{name}={value}" for name, value in options.items()]
    sshd = await asyncio.create_subprocess_exec("/usr/sbin/sshd", "-D", "-e", "-f", os.devnull, *words)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        await eventually(listening, within=10)
        yield f"ssh://{getpass.getuser()}@127.0.0.1:{port}"
    finally:
        sshd.terminate()
        await sshd.wait()
