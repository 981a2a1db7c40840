"""The plugin's side of the room, without Hermes."""

import asyncio
from contextlib import suppress

from plugins.hermes.room.client import Client
from plugins.hermes.room.store import Store
from tests.support.waiting import eventually


class Member:
    def __init__(self, door, token, path):
        self.door, self.token, self.path = door, token, path
        self.task = None
        self.load()

    def load(self):
        self.store = Store(self.path)
        self.client = Client(self.door, self.token, self.store)

    async def join(self):
        self.task = asyncio.create_task(self.client.run())
        await eventually(self.client.welcomed.is_set)

    async def die(self):
        if self.task and self.task.cancel():
            with suppress(asyncio.CancelledError):
                await self.task
        self.store.close()

    async def reload(self):
        """As a new process, which has only the file, and has not joined yet."""
        await self.die()
        self.load()

    def say(self, text):
        self.client.finish([], text)

    @property
    def inbox(self):
        return [(entry.message.name, entry.message.text) for entry in self.store.unfinished()]
