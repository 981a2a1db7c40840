import os
import re
import shutil
import subprocess

import pytest

from tests.compose.machines import Server, bridge_address
from tests.doubles.model_server import ModelServer
from tests.support.containers import ROOT, require_docker
from tests.support.operator import PASSPHRASE, Operator
from tests.support.repositories import git


@pytest.fixture(scope="package")
def docker_compose():
    require_docker()
    found = subprocess.run([ROOT / "scripts/docker-compose"], stdout=subprocess.PIPE, text=True, check=True)
    with pytest.MonkeyPatch.context() as patch:
        # They would win over a test's `.env`, and could point it at a real stack.
        for name in [name for name in os.environ if name.startswith(("DOMO_", "COMPOSE_"))]:
            patch.delenv(name)
        patch.setenv("DOCKER_CONFIG", found.stdout.strip())
        yield


@pytest.fixture(scope="package")
def source(docker_compose, tmp_path_factory):
    """The checkout as it is now, with a toolchain of the operator's."""
    copy = tmp_path_factory.mktemp("source")
    for name in git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]:
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    (copy / "deploy/toolchains/greet.sh").write_text(
        "printf '#!/bin/sh\\necho Hello.\\n' > /usr/local/bin/greet && chmod 755 /usr/local/bin/greet\n"
    )
    return copy


@pytest.fixture(scope="package")
def shared_server(source, tmp_path_factory):
    """After a newcomer's first `make up`, and the log-in that it suggests."""
    server = Server(tmp_path_factory.mktemp("server"), source)
    server.build()
    try:
        server.write_settings(repos="")
        server.greeting = server.make("up")
        server.link = re.search(r"deploy/domo login '(.+)'", server.greeting)[1]
        server.domo("login", server.link, typed=PASSPHRASE)
        yield server
    finally:
        server.compose.stop()


@pytest.fixture
async def server(shared_server):
    """A test begins with `await server.configure(...)`."""
    shared_server.operator = Operator(shared_server.url)  # A client belongs to one event loop.
    yield shared_server
    await shared_server.operator.http.aclose()
    print(shared_server.run("docker", "compose", "logs", "--tail", "25"))


@pytest.fixture
def model(docker_compose):
    with ModelServer(host=bridge_address()) as model:
        yield model
