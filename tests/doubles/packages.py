"""PyPI, npm's registry, crates.io and Go's module proxy, in one HTTPS server. Each has a package `greeting`."""

import base64
import gzip
import hashlib
import http.server
import importlib.metadata
import io
import json
import ssl
import tarfile
import threading
import zipfile
from datetime import UTC, datetime

from domo_cli.stack.containers.certificates import Authority

HOST = "packages.test"
PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


def _zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _tgz(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(text), 10**9
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue())


def _pypi():
    """The wheels are made from what is installed here."""
    for name in PYTEST:
        installed = importlib.metadata.distribution(name)
        paths = [path for path in installed.files if path.parts[0] != ".." and path.suffix != ".pyc"]
        files = {
            str(path): path.read_binary() for path in paths if path.name not in ("INSTALLER", "REQUESTED", "RECORD")
        }
        record = next(str(path) for path in paths if path.name == "RECORD")
        files[record] = "".join(f"{path},,\n" for path in (*files, record))
        wheel, content = f"{name}-{installed.version}-py3-none-any.whl", _zip(files)
        link = f"/files/{wheel}#sha256={hashlib.sha256(content).hexdigest()}"
        yield f"/pypi/{name}/", f'<!DOCTYPE html><a href="{link}">{wheel}</a>'
        yield f"/files/{wheel}", content


def _npm(url):
    about = {"name": "greeting", "version": "1.0.0"}
    content = _tgz({"package/package.json": json.dumps(about), "package/index.js": "module.exports = 'hello'\n"})
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()
    version = about | {"dist": {"tarball": f"{url}/files/greeting.tgz", "integrity": integrity}}
    yield (
        "/npm/greeting",
        json.dumps({"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}),
    )
    yield "/files/greeting.tgz", content


def _crates(url):
    manifest = '[package]\nname = "greeting"\nversion = "1.0.0"\n'
    source = 'pub const WORD: &str = "hello";\n'
    content = _tgz({"greeting-1.0.0/Cargo.toml": manifest, "greeting-1.0.0/src/lib.rs": source})
    entry = {"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    yield "/crates/config.json", json.dumps({"dl": f"{url}/files/{{crate}}.crate"})
    yield "/crates/gr/ee/greeting", json.dumps(entry | {"cksum": hashlib.sha256(content).hexdigest()})
    yield "/files/greeting.crate", content


def _go():
    module, manifest = "example.test/greeting", "module example.test/greeting\n"
    files = {"go.mod": manifest, "greeting.go": 'package greeting\n\nconst Word = "hello"\n'}
    yield f"/go/{module}/@v/v1.0.0.info", json.dumps({"Version": "v1.0.0"})
    yield f"/go/{module}/@v/v1.0.0.mod", manifest
    yield f"/go/{module}/@v/v1.0.0.zip", _zip({f"{module}@v1.0.0/{name}": text for name, text in files.items()})


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path, b"")
        content = content.encode() if isinstance(content, str) else content
        self.send_response(200 if content else 404)
        self.send_header("Content-Type", "text/html" if self.path.startswith("/pypi/") else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "max-age=600")
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        if content and (self.path.startswith("/files/") or self.path.endswith(".zip")):
            self.server.downloads[self.path] = datetime.now(UTC)
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Packages(http.server.ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"{HOST}:{self.server_port}"
        self.url = f"https://{self.host}"
        self.files = dict((*_pypi(), *_npm(self.url), *_crates(self.url), *_go()))
        self.downloads = {}
        """When each package was last fetched."""
        authority = Authority(folder / "authority.pem")
        self.certificate = authority.certificate
        (folder / "server.pem").write_text(authority.issue([HOST]))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.pem")
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
