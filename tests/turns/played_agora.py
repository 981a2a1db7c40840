"""A test can play Agora itself, on the real bus, so that it chooses each turn."""

from domo_contracts import turns
from domo_contracts.values import ById, Nothing
from tests.support.waiting import eventually


class Agora:
    def __init__(self, bus):
        self.bus = bus

    async def cases(self):
        return (await self.bus.call(turns.LIST_CASES, Nothing())).items

    async def case(self, queue):
        return await self.bus.call(turns.GET_CASE, ById[Nothing](id=queue, body=Nothing()))

    async def round(self, queue, number):
        """Once it has begun."""

        async def begun():
            case = await self.case(queue)
            return case.with_agora and case.round == number and Round(self.bus, case)

        return await eventually(begun)


class Round:
    def __init__(self, bus, case):
        self.bus = bus
        self.case = case
        self._asked = {}

    async def call(self, call, **fields):
        return await self.bus.call(call, call.request(queue=self.case.queue, round=self.case.round, **fields))

    async def ask(self, key, view, agent="claude", **fields):
        """In a workspace named after the key, unless another is given."""
        usual = {"title": key.title(), "prompt": f"Do {key}.", "workspace": key}
        self._asked[key] = {"key": key, "view": view, "agent": agent, **usual, **fields}
        return await self.read(key)

    async def read(self, key):
        return await self.call(turns.ASK_TURN, **self._asked[key])

    async def done(self, key):
        async def is_done():
            turn = await self.read(key)
            case = await self.bus.call(turns.GET_CASE, ById[Nothing](id=self.case.queue, body=Nothing()))
            if "failed" in case.holds:
                raise RuntimeError(f"The queue has failed: {turn.cause}")
            return turn.state == "done" and turn

        return await eventually(is_done)

    async def release(self, work, confirmed=True):
        await self.call(turns.RELEASE, commit=work.commit, tree=work.tree, confirmed=confirmed)
