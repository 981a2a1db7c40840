import os
from contextlib import closing

import pytest

from domo_contracts.agents import Harness
from domo_sandbox.cage.cages import Cages
from tests.doubles.model_server import KEY_VARIABLE, ModelServer, cli
from tests.harnesses.bench import Bench


@pytest.fixture(scope="session")
def cages(tmp_path_factory):
    with closing(Cages(tmp_path_factory.mktemp("cages"))) as cages:
        yield cages


@pytest.fixture
def bench(tmp_path, cages):
    umask = os.umask(0o022)
    yield Bench(tmp_path / "workspace", cages)
    os.umask(umask)


@pytest.fixture
def model():
    with ModelServer() as model:
        yield model


@pytest.fixture(params=[Harness.CLAUDE, Harness.CODEX])
def harness(request):
    return Harness(request.param)


@pytest.fixture
def agent(bench, model, harness):
    """The bench, with the real CLI as its agent, which talks to the scripted model."""
    secrets = {KEY_VARIABLE[harness]: model.key}
    bench.configure(harness=harness, command=[cli(harness)], base_url=model.url, secrets=secrets)
    return bench
