"""The least of a sandbox: it joins and claims orders, on the real bus. What becomes of them is up to the test."""

from domo_contracts import orders
from tests.support.waiting import eventually

_ANY_CAGE = orders.Cage(landlock_abi=1, problem=None, protections=[])


class Claimant:
    """All are the same sandbox, unless given another identity."""

    def __init__(self, bus):
        self.bus = bus
        self.identity = orders.Identity(name="here", boot="first")
        self.free_mb = None

    def cage(self):
        return _ANY_CAGE

    async def join(self):
        await self.bus.call(orders.JOIN, orders.Joining(sandbox=self.identity, cage=self.cage()))

    async def claim(self):
        return await self.bus.call(orders.CLAIM, orders.Asking(**dict(self.identity), free_mb=self.free_mb))

    async def order(self):
        """Waits for the next run."""

        async def offered():
            return (await self.claim()).execute

        return await eventually(offered)
