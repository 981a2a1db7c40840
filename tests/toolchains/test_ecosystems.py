"""Real toolchains, through the real sandbox and egress."""

import socket
from datetime import datetime

import pytest

from tests.doubles.packages import HOST, Packages
from tests.support.repositories import git
from tests.toolchains.recipes import RECIPES

pytestmark = pytest.mark.slow


@pytest.fixture(params=["this kernel", pytest.param("ABI 4 and no namespace", marks=pytest.mark.exhaustive)])
def kernel(request, monkeypatch):
    if request.param != "this kernel":
        monkeypatch.setenv("DOMO_LANDLOCK_ABI", "4")
        monkeypatch.setenv("DOMO_PRIVATE_NETWORK", "false")


@pytest.fixture
def packages(tmp_path, monkeypatch):
    """Only this process, which has egress, knows the server's name. So a worker gets there by the proxy alone."""
    real = socket.getaddrinfo

    def resolve(host, *more, **named):
        return real("127.0.0.1" if host == HOST else host, *more, **named)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    with Packages(tmp_path) as packages:
        (public := tmp_path / "public").mkdir()
        (public / "ca.pem").write_text(packages.certificate)
        for variable in ("SSL_CERT_FILE", "CARGO_HTTP_CAINFO"):
            monkeypatch.setenv(variable, str(public / "ca.pem"))
        yield packages


async def test_real_projects_build_test_and_commit_in_the_cage(kernel, packages, world, shop, tmp_path):
    operator, started = world.operator, []
    await operator.patch("/agents/script", command=["bash", "-e", "work.sh"])
    for make in RECIPES:
        name, recipe = make.__name__, make(packages.url)
        work = f"{recipe.change}{recipe.settings['check']}\ngit add -A\ngit commit -qm 'Add a test'\n"
        remote = await world.add_project(
            name,
            recipe.files | {"work.sh": work, "ca.pem": packages.certificate},
            landing="auto",
            hosts=[packages.host, f"127.0.0.1:{packages.server_port}"],
            read_paths=[str(tmp_path / "public"), *recipe.read_paths()],
            **recipe.settings,
        )
        started.append((recipe, remote, await operator.start("Add a test.", project=name, cap=1)))

    for recipe, remote, number in started:
        queue = await shop.rested(number)
        assert queue["outcome"] == "landed", queue["printed"]
        assert git(remote, "rev-parse", "main") == queue["landed_commit"]
        step, check = queue["runs"]
        for run in (step, check):
            entries = await operator.items(f"/runs/{run['id']}/transcript")
            assert recipe.passed in "".join(entry["text"] for entry in entries if entry["kind"] == "output")
        # The check's workspace installed the same packages, and downloaded none.
        downloads = [at for path, at in packages.downloads.items() if path.endswith(recipe.packages)]
        assert len(downloads) == recipe.downloads
        assert all(at < datetime.fromisoformat(check["started_at"]) for at in downloads)
