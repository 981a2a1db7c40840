"""The real services in the test's own process, each of which a test can stop and start."""

import asyncio
import importlib
from contextlib import AsyncExitStack
from functools import partial

import psycopg
import pytest

from domo_cli.stack.children import supervised
from domo_cli.stack.wiring import local_url
from domo_vault import passphrase
from tests.support.operator import PASSPHRASE, Operator
from tests.support.repositories import bare_remote

TRUSTED = ("vault", "train", "agora", "hub", "engine", "door", "egress", "gateway")


class World:
    def __init__(self, wiring, folder):
        self.wiring = wiring
        self.folder = folder
        self.url = local_url(wiring.options.host, wiring.options.port)
        self.door_url = local_url(wiring.options.door_host, wiring.options.door_port)
        self.operator = Operator(self.url)
        self.services = {}
        self._running = {}

    async def start(self, name, **settings):
        """`settings` override what `domo up` would give. The sandbox is a process of its own, as it is there."""
        if name == "sandbox":
            part = supervised(self.wiring.sandbox(), self.wiring.home, self._is_ready)
        else:
            running = importlib.import_module(f"domo_{name}.main").running
            part = running(getattr(self.wiring, name)().model_copy(update=settings))
        stack = AsyncExitStack()
        self.services[name] = await stack.enter_async_context(part)
        self._running[name] = stack

    async def stop(self, name):
        await self._running.pop(name).aclose()

    async def restart(self, name, **settings):
        await self.stop(name)
        await self.start(name, **settings)

    async def _is_ready(self):
        return (await self.operator.http.get(f"{self.url}/readyz")).is_success

    async def close(self):
        await self.operator.http.aclose()
        for name in reversed(list(self._running)):
            await self.stop(name)

    async def add_project(self, name="shop", files=None, **fields):
        """A project on a new bare remote, whose path it returns. It needs no documents unless `min_docs` says so."""
        remote = await asyncio.to_thread(bare_remote, self.folder / f"{name}.git", files)
        await self.operator.post("/projects", **{"name": name, "repo": str(remote), "min_docs": [], **fields})
        return remote

    async def sql(self, statement, *values):
        """As the database's administrator. Name the schema: `engine.runs`."""
        async with await psycopg.AsyncConnection.connect(self.wiring.admin_url, autocommit=True) as connection:
            cursor = await connection.execute(statement, values or None)
            return await cursor.fetchall() if cursor.description else None


@pytest.fixture
async def world(wiring, tmp_path):
    """Every service but the sandbox, with the vault unlocked and the operator logged in."""
    world = World(wiring, tmp_path)
    try:
        for name in TRUSTED:
            await world.start(name)
        code = world.services["vault"].setup_code
        with pytest.MonkeyPatch.context() as patch:  # The vault's own tests pay the full price of a key.
            patch.setattr(passphrase, "Recipe", partial(passphrase.Recipe, passes=1, memory_kib=64))
            token = (await world.operator.post("/vault/setup", code=code, passphrase=PASSPHRASE))["token"]
        world.operator.http.headers["Authorization"] = f"Bearer {token}"
        yield world
    finally:
        await world.close()
