import itertools

import pytest

from tests.cli.stacks import PASSPHRASE, Domo, Up, environment
from tests.support.repositories import bare_remote

_names = itertools.count()


@pytest.fixture(scope="session")
def domo(tmp_path_factory):
    """Logged in to a stack that these tests share, so each uses names of its own."""
    folder = tmp_path_factory.mktemp("cli")
    (folder / "passphrase").write_text(PASSPHRASE)
    with Up(folder, DOMO_PASSPHRASE_FILE=str(folder / "passphrase")) as up:
        domo = Domo(environment(folder / "config", DOMO_URL=up.url))
        domo("login", DOMO_PASSPHRASE_FILE=str(folder / "passphrase"))
        yield domo


@pytest.fixture
def name():
    return f"name{next(_names)}"


@pytest.fixture
def project(domo, name, tmp_path):
    """A project, with its remote at `tmp_path / "remote.git"`, and an agent of the same name that only says so."""
    domo("projects", "add", bare_remote(tmp_path / "remote.git"), "--name", name, "--min-docs", "", "--check", "true")
    domo("agents", "add", name, "--", "echo", "Nothing to do.")
    return name
