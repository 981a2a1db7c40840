"""A real nginx with TLS, configured as a page of the manual says."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from domo_cli.stack.ports import free_port
from tests.support.waiting import eventually

DOCS = Path(__file__).parents[2] / "docs"


@asynccontextmanager
async def behind_nginx(page, upstream, host, folder):
    """Yields the public URL. The certificate, for `host`, is `folder / "fullchain.pem"`."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "nginx is not installed. `make test` installs it."
    port = free_port()
    folder.mkdir()
    server = re.search(r"```nginx\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]
    here = {
        "listen 443": f"listen 127.0.0.1:{port}",
        r"\w+\.example\.org": host,
        "/etc/ssl/domo": str(folder),
        r"http://127\.0\.0\.1:780[67]": upstream,
    }
    for documented, ours in here.items():
        server, found = re.subn(documented, ours, server)
        assert found, documented
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {temporary} {server} }}"
    )
    certify = (
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={host} "
        f"-addext subjectAltName=DNS:{host} -keyout privkey.pem -out fullchain.pem"
    )
    subprocess.run(certify.split(), cwd=folder, check=True)  # noqa: ASYNC221

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as nginx:  # noqa: ASYNC220
        try:
            await eventually(listens, within=20)
            yield f"https://{host}:{port}"
        finally:
            nginx.terminate()
