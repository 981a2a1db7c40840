import pytest

from tests.doubles.model_server import ModelServer
from tests.log_ins.token_server import TokenServer
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401


@pytest.fixture
def model():
    with ModelServer() as model:
        yield model


@pytest.fixture
def issuer(model, monkeypatch):
    """Ask for it before `world`, whose vault then signs in here."""
    with TokenServer(model) as issuer:
        monkeypatch.setenv("DOMO_CODEX_ISSUER", issuer.url)
        yield issuer
    assert issuer.strays == []
    assert issuer.reused == []
