import pytest

from domo_contracts.calls import SANDBOX
from domo_train.landings import dispatcher
from domo_train.repositories.store import Repositories
from tests.doubles.github import GitHub
from tests.support.gitea import gitea, gitea_server  # noqa: F401
from tests.support.repositories import bare_remote, checkout
from tests.support.servers import bus_as
from tests.train.hosts import certificate, https_host
from tests.train.shop import Shop
from tests.train.yard import LINES, Yard


@pytest.fixture
async def yard(tmp_path):
    """Its remote is an ordinary checkout, with `main` checked out."""
    remote = checkout(tmp_path / "shop", {"menu.txt": LINES, ".gitignore": "*.env\n"})
    yard = Yard(tmp_path, await Repositories(tmp_path).of(1), remote)
    yard.base = await yard.fetch()
    return yard


@pytest.fixture
def remote(tmp_path):
    return bare_remote(tmp_path / "shop.git", {"menu.txt": LINES})


@pytest.fixture
async def shop(world):
    async with bus_as(world.wiring, SANDBOX) as bus:
        shop = Shop(world, bus)
        await shop.join()
        yield shop


@pytest.fixture
def github(tmp_path, monkeypatch):
    """It is polled more often than a real one would like."""
    monkeypatch.setattr(dispatcher, "_FIRST_POLL_SECONDS", 0.1)
    monkeypatch.setattr(dispatcher, "_LAST_POLL_SECONDS", 0.4)
    with GitHub(tmp_path, {"menu.txt": LINES}) as github:
        yield github


@pytest.fixture
def pem(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_SSL_CAINFO", str(certificate(tmp_path / "ca.pem")))
    return tmp_path / "ca.pem"


@pytest.fixture
def https(tmp_path, remote, pem):
    with https_host(tmp_path, pem, "x-access-token:tok-3n$'x") as host:
        yield host
