import asyncio
from contextlib import AsyncExitStack

import pytest

from tests.doubles.model_server import ModelServer
from tests.hub import members as hub
from tests.plugin.gateways import Gateway, publish
from tests.plugin.members import Member
from tests.support.hermes import hermes, proxy  # noqa: F401
from tests.support.waiting import eventually


class Room(hub.Room):
    async def chat(self, after=0):
        messages = await self.operator.items("/room/messages")
        return [(message["sender"]["name"], message["text"]) for message in messages if message["seq"] > after]

    async def until_said(self, name, text):
        async def said():
            assert (name, text) in await self.chat()
            return True

        await eventually(said)

    async def until_online(self, name):
        async def online():
            return name in [member["name"] for member in await self.operator.items("/room/members") if member["online"]]

        await eventually(online)

    async def forget_acks(self, name):
        """As a crash may: the hub will send everything again."""
        await self.shows(name, online=False)
        await self.world.sql("UPDATE hub.members SET acked = 0 WHERE name = %s", name)

    async def listed(self, path, count):
        """Once there are this many."""

        async def found():
            items = await self.operator.items(path)
            assert len(items) == count
            return (items,)

        return (await eventually(found))[0]

    async def answer(self, request, text):
        await self.operator.post(f"/room/requests/{request['id']}/answer", text=text)


@pytest.fixture
def room(world):
    return Room(world)


@pytest.fixture
async def members(room, tmp_path):
    async with AsyncExitStack() as stack:

        async def add(name, token=None):
            member = Member(room.world.door_url, token or await room.add(name), tmp_path / f"{name}.db")
            stack.push_async_callback(member.die)
            await member.join()
            return member

        yield add


@pytest.fixture
async def gateways(room, tmp_path, hermes, proxy):  # noqa: F811
    source = await asyncio.to_thread(publish, tmp_path / "repository")
    async with AsyncExitStack() as stack:

        async def add(name, token=None, **settings):
            gateway = Gateway(hermes, tmp_path / name, stack.enter_context(ModelServer()), proxy)
            stack.callback(lambda: print(f"--- {name}\n{gateway.output[-6000:]}"))  # Shown if the test fails.
            stack.push_async_callback(gateway.kill)
            gateway.configure(**settings)
            await gateway.install(source, room.world.door_url, token or await room.add(name))
            return gateway

        yield add
    assert proxy.asked == []
