import asyncio

import pytest

from tests.cli.stacks import Domo, environment
from tests.doubles.github import GitHub
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401


@pytest.fixture
def domo(world):
    """The command, in a thread, since the services answer from this loop. It returns what it printed, on one line."""
    token = world.operator.http.headers["Authorization"].removeprefix("Bearer ")
    command = Domo(environment(world.folder / "config", DOMO_URL=world.url, DOMO_API_TOKEN=token))

    async def run(*args, code=0):
        finished = await asyncio.to_thread(command.run, *args)
        assert finished.code == code, finished
        return " ".join((finished.err if code else finished.out).split())

    return run


@pytest.fixture
async def github(world):
    """With the project `shop` on it, and an agent."""
    with GitHub(world.folder) as github:
        await world.operator.put("/secrets/forge", value=github.token)
        await world.operator.post("/projects", name="shop", min_docs=[], required_checks=["test"], **github.project)
        await world.operator.post("/agents", name="claude", harness="claude")
        yield github
