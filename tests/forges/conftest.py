import pytest

from tests.doubles.github import GitHub
from tests.forges.desk import Desk
from tests.support.gitea import gitea, gitea_server  # noqa: F401


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path) as github:
        yield github


@pytest.fixture
def desk(github, tmp_path):
    return Desk(github, tmp_path)


@pytest.fixture(params=["github", pytest.param("gitea", marks=pytest.mark.slow)])
def either(request, tmp_path):
    """A desk at the GitHub double, or at a real Gitea."""
    return Desk(request.getfixturevalue(request.param), tmp_path)
