"""Real toolchains, through the real sandbox and egress."""

import socket

import pytest

from tests.doubles.packages import HOST, Packages
from tests.support.repositories import git
from tests.toolchains.recipes import RECIPES

pytestmark = pytest.mark.slow


@pytest.fixture
def packages(tmp_path, monkeypatch):
    """Only this process, which has egress, knows the server's name. So a worker gets there by the proxy alone."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *more, **named: resolve("127.0.0.1" if host == HOST else host, *more, **named),
    )
    with Packages(tmp_path) as packages:
        (public := tmp_path / "public").mkdir()
        (public / "ca.pem").write_text(packages.certificate)
        for variable in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"):
            monkeypatch.setenv(variable, str(public / "ca.pem"))
        yield packages


@pytest.mark.parametrize("recipe", RECIPES)
async def test_a_project_builds_tests_and_commits_in_the_cage(packages, world, shop, tmp_path, recipe):
    recipe = recipe(packages.url)
    remote = await world.add_project(
        files=recipe.files,
        landing="auto",
        hosts=[packages.host, f"127.0.0.1:{packages.server_port}"],
        read_paths=[str(tmp_path / "public"), *recipe.read_paths()],
        **recipe.settings,
    )
    queue = await shop.work(f"{recipe.change}{recipe.settings['check']}\ngit add -A; git commit -qm 'Add a test'")

    assert queue["outcome"] == "landed", (queue["printed"], [run["detail"] for run in queue["runs"]])
    assert git(remote, "rev-parse", "main") == queue["landed_commit"]
    assert [(run["kind"], run["cause"]) for run in queue["runs"]] == [("step", "finished"), ("check", "finished")]
    for run in queue["runs"]:
        assert recipe.passed in "".join(
            one["text"] for one in await shop.operator.items(f"/runs/{run['id']}/transcript")
        )
    # The check's workspace installed the same packages, and downloaded none.
    assert len(packages.downloads) == len(set(packages.downloads)) == recipe.downloads
