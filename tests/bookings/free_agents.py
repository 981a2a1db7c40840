"""A free agent, played by a test: the door's API, and real git."""

import asyncio
import subprocess

import pytest

from tests.support.operator import Operator
from tests.support.repositories import GIT_ENV, commit


class FreeAgent(Operator):
    def __init__(self, world, name, token):
        super().__init__(world.door_url)
        self.world, self.token = world, token
        self.folder = world.folder / f"agent-{name}"
        self.http.headers["Authorization"] = f"Bearer {token}"

    def git_url(self, project="shop"):
        return self.world.door_url.replace("://", f"://agent:{self.token}@") + f"/git/{project}.git"

    async def free(self, **query):
        return [item["step"] for item in await self.items("/free", **query)]

    async def book_next(self):
        return await self.post("/book", step=(await self.free())[0])

    async def code(self, method, path, /, **body):
        return (await self.refused(method, path, **body))["code"]

    async def git(self, *args, fails=False):
        """What it printed, or if it must fail what it complained of."""
        self.folder.mkdir(exist_ok=True)
        options = {"cwd": self.folder, "env": GIT_ENV, "capture_output": True, "text": True}
        done = await asyncio.to_thread(subprocess.run, ["git", *args], **options)
        assert bool(done.returncode) == fails, done.stderr
        return (done.stderr if fails else done.stdout).strip()

    async def clone(self, booking):
        await self.git("clone", self.git_url(booking["project"]), ".")
        await self.git("switch", booking["branch"])

    async def push(self, files):
        head = commit(self.folder, files)
        await self.git("push")
        return head


async def expire(world, booking):
    await world.sql("UPDATE engine.runs SET lease_until = now() WHERE id = %s", booking["booking"])


@pytest.fixture
async def remote_agent(world):
    """Adds one of that name."""
    made = []

    async def add(name, **fields):
        added = await world.operator.post("/agents", name=name, harness="remote", **fields)
        made.append(FreeAgent(world, name, added["token"]))
        return made[-1]

    yield add
    for agent in made:
        await agent.http.aclose()
