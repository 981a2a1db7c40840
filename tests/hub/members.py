"""Agents at the room's socket."""

import asyncio
import itertools
import json

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.waiting import eventually

WAIT_SECONDS = 60
_ids = itertools.count()


def dial(door_url, token, **options):
    url = f"{door_url.replace('http', 'ws', 1)}/api/v1/room/ws"
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return connect(url, additional_headers=headers, proxy=None, open_timeout=WAIT_SECONDS, **options)


async def refusal(door_url, token, **options):
    with pytest.raises(InvalidStatus) as refused:
        await dial(door_url, token, **options)
    return refused.value.response.status_code


class Member:
    """One connection. `next` reads by type, and keeps the frames that it passes over."""

    def __init__(self, socket):
        self.socket = socket
        self.welcome = None
        self.passed = []

    async def put(self, frame_type, /, **fields):
        await self.socket.send(json.dumps({"type": frame_type, **fields}))

    async def next(self, *types):
        found = next((frame for frame in self.passed if frame["type"] in types), None)
        async with asyncio.timeout(WAIT_SECONDS):
            while found is None:
                self.passed.append(frame := json.loads(await self.socket.recv()))
                found = frame if frame["type"] in types else None
        self.passed.remove(found)
        return found

    async def send(self, text, client_id=None):
        """The reply: `sent`, or an error."""
        await self.put("send", client_id=client_id or f"id-{next(_ids)}", text=text)
        return await self.next("sent", "error")

    async def texts(self, count):
        return [(await self.next("message"))["text"] for _ in range(count)]

    async def close_code(self):
        with pytest.raises(ConnectionClosed) as closed:
            await self.next()
        return closed.value.rcvd.code

    async def vanish(self):
        self.socket.transport.abort()
        await self.socket.wait_closed()


class Room:
    def __init__(self, world):
        self.world = world
        self.operator = world.operator
        self.tokens = {}
        self._members = []

    async def add(self, name):
        self.tokens[name] = (await self.operator.post("/agents", name=name, harness="remote"))["token"]
        return self.tokens[name]

    async def join(self, name, door_url=None, **options):
        token = self.tokens.get(name) or await self.add(name)
        member = Member(await dial(door_url or self.world.door_url, token, **options))
        self._members.append(member)
        member.welcome = await member.next("welcome")
        assert member.passed == []
        return member

    async def post(self, text, client_id=None):
        return (await self.operator.post("/room/messages", client_id=client_id or f"id-{next(_ids)}", text=text))["seq"]

    async def shows(self, name, **wanted):
        """The member, once these fields have these values."""

        async def matches():
            (member,) = (member for member in await self.operator.items("/room/members") if member["name"] == name)
            assert {field: member[field] for field in wanted} == wanted
            return member

        return await eventually(matches)

    async def inbox_is(self, *kinds):
        async def matches():
            assert [item["kind"] for item in await self.operator.items("/inbox")] == list(kinds)
            return True

        await eventually(matches)

    async def close(self):
        for member in self._members:
            await member.vanish()


@pytest.fixture
async def room(world):
    room = Room(world)
    yield room
    await room.close()
