import pytest

from tests.support.waiting import eventually


class Shop:
    """The project `shop`, in a world with a sandbox. Its agent runs each step as a shell script."""

    def __init__(self, world):
        self.world, self.operator = world, world.operator

    async def trial(self):
        """Its one run, once it has ended, and all that it printed."""
        queue = (await self.operator.post("/projects/shop/trials"))["id"]
        outcome = (await self.operator.until(queue, state="closed", within=120))["outcome"]
        [run] = await self.operator.items("/runs", queue=queue)
        assert outcome == ("done" if run["cause"] == "finished" else "failed")
        return run | {"printed": await self.printed(queue)}

    async def work(self, script):
        await self.operator.patch("/agents/script", command=["bash", "-ec", script])
        return await self.rested(await self.operator.start("Do it.", cap=1))

    async def rested(self, queue):
        """The queue, once it has closed or waits for the operator."""

        async def rests():
            found = await self.operator.queue(queue)
            return found if found["state"] in ("closed", "paused") else None

        found = await eventually(rests, within=400)
        return found | {"printed": await self.printed(queue), "runs": await self.operator.items("/runs", queue=queue)}

    async def printed(self, queue):
        entries = await self.operator.transcript(queue)
        return "".join(one["text"] + "\n" * (one["kind"] != "output") for one in entries if one["kind"] != "prompt")

    async def change(self, **settings):
        return await self.operator.patch("/projects/shop", **settings)


@pytest.fixture
async def shop(world):
    await world.start("sandbox")
    await world.operator.post("/agents", name="script", harness="command", command=["true"])
    return Shop(world)
