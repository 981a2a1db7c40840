"""Behind a real nginx with TLS, configured as the manual says."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.async_api import expect

from domo_cli.stack.ports import free_port
from tests.browser.gestures import press
from tests.support.waiting import eventually

MANUAL = Path(__file__).parents[2] / "docs/web.md"


@pytest.fixture
async def proxy(world, tmp_path):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "nginx is not installed. `make test` installs it."
    port, folder = free_port(), tmp_path / "nginx"
    folder.mkdir()
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    here = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "domo.example.org": "domo.test",
        "/etc/ssl/domo": str(folder),
        "http://127.0.0.1:7806": world.url,
    }
    for documented, ours in here.items():
        assert documented in server
        server = server.replace(documented, ours)
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {temporary} {server} }}"
    )
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=domo.test"
    subprocess.run([*certify.split(), "-keyout", "privkey.pem", "-out", "fullchain.pem"], cwd=folder, check=True)  # noqa: ASYNC221

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    url = f"https://domo.test:{port}"
    await world.restart("gateway", url=url)
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as nginx:  # noqa: ASYNC220
        try:
            await eventually(listens, within=20)
            yield url
        finally:
            nginx.terminate()


async def test_log_in_forms_and_live_updates_work_behind_nginx(world, proxy, tabs):
    await world.add_project()
    await world.operator.post("/agents", name="claude", harness="claude")
    tab = await tabs(proxy, ignore_https_errors=True)
    assert [cookie["secure"] for cookie in await tab.context.cookies()] == [True]
    for title in ("First", "Second"):  # The second arrives on a stream that has been open for a while.
        queue = await world.operator.propose("Work.", title=title)
        await press(tab.get_by_role("article", name=title), "Accept")
        await expect(tab.get_by_role("article")).to_have_count(0)
        assert (await world.operator.queue(queue))["state"] == "open"
    await expect(tab.get_by_text("Connection lost")).to_be_hidden()
