"""Two gateways, two doors and two engines on one database and one bus."""

import asyncio
from contextlib import AsyncExitStack, aclosing

import pytest

import domo_door.main
import domo_engine.main
import domo_gateway.main
from domo_cli.stack.ports import free_port
from domo_engine.runs.reaper import Reaper
from domo_vault.attempts import PER_ADDRESS
from tests.support.operator import PASSPHRASE, Operator
from tests.support.played_sandbox import Turn, sandbox, sandboxes  # noqa: F401
from tests.support.waiting import eventually

QUICK = {"notify_seconds": 0.05}
PROXIED = {"url": "https://domo.example"}


class Twins:
    """`op` and `agent` go to the second gateway and the second door."""

    def __init__(self, world):
        self.port, self.door_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.op, self.agent = Operator(self.url), Operator(f"http://127.0.0.1:{self.door_port}")
        self.op.http.headers = world.operator.http.headers


@pytest.fixture
async def twins(world):
    twins, wiring = Twins(world), world.wiring
    await world.restart("engine", **QUICK)
    await world.restart("gateway", **PROXIED)
    async with AsyncExitStack() as stack:
        engine = await stack.enter_async_context(domo_engine.main.running(wiring.engine().model_copy(update=QUICK)))
        twins.engines = world.services["engine"], engine
        for part in (
            domo_door.main.running(wiring.door().model_copy(update={"door_port": twins.door_port})),
            domo_gateway.main.running(wiring.gateway().model_copy(update={"port": twins.port, **PROXIED})),
            aclosing(twins.op.http),
            aclosing(twins.agent.http),
        ):
            await stack.enter_async_context(part)
        yield twins


@pytest.mark.slow
async def test_two_of_each_do_everything_once_and_one_of_each_may_go(world, twins, sandbox, hooks):  # noqa: F811
    first, second = both = world.operator, twins.op
    await world.add_project()
    await first.post("/agents", name="claude", harness="claude")
    await second.put("/notifications/phone", url=hooks.url("phone"))

    # A request that is repeated at the other gateway takes effect once, and is told of once.
    body, key = {"project": "shop", "title": "Once", "steps": ["One"]}, {"Idempotency-Key": "k"}
    replies = await asyncio.gather(*(op.http.post("/queues", json=body, headers=key) for op in both * 3))
    (queue,) = {reply.json()["id"] for reply in replies}
    await eventually(lambda: hooks.got["phone"])

    # Racing claims fill each slot once.
    await first.patch("/settings", external_slots=2)
    await asyncio.gather(*(op.start("Work") for op in both * 2))
    claims = await asyncio.gather(*(sandbox.claim() for _ in range(8)))
    orders = [claim.execute for claim in claims if claim.execute]
    assert len({order.lease.run for order in orders}) == len(orders) == 2

    # Both reapers find one lease expired. A token works at either door until then.
    lost = Turn(sandbox, orders[0])
    twins.agent.http.headers = lost.door.http.headers
    assert (await twins.agent.get("/assignment")) == (await lost.door.get("/assignment"))
    await world.sql("UPDATE engine.runs SET lease_until = now() WHERE id = %s", lost.lease.run)
    await asyncio.gather(*(Reaper(engine)._take_back(lost.queue, lost.lease.run) for engine in twins.engines))
    assert (await first.event_types(lost.queue)).count("run.ended") == 1
    assert (await twins.agent.refused("GET", "/assignment"))["status"] == 401

    # The vault's events reach the feed once each and in order, though the engines share one consumer.
    await asyncio.gather(*(op.put(f"/secrets/s{n}", value=f"value-{n}") for n, op in enumerate(both * 5)))

    async def feed_is_whole():
        copied = await world.sql("SELECT type, data FROM engine.events WHERE source = 'vault' ORDER BY seq")
        return copied == await world.sql("SELECT type, data FROM vault.events ORDER BY seq")

    await eventually(feed_is_whole)

    cookie = (await first.http.post(f"{world.url}/ui/session", json={"passphrase": PASSPHRASE})).headers["Set-Cookie"]
    cookie = cookie.partition(";")[0]
    first.http.cookies.clear()

    # Guesses at both gateways count against one limit.
    guesses = [await op.refused("POST", "/session", passphrase="a guess") for op in both * (PER_ADDRESS // 2 + 1)]
    assert [guess["code"] for guess in guesses] == ["wrong_passphrase"] * PER_ADDRESS + ["rate_limited"] * 2

    # A page that follows the second gateway hears of what is done at the first, and goes on when the firsts are gone.
    async with second.http.stream("GET", f"{twins.url}/ui/live", headers={"Cookie": cookie}) as stream:
        lines = stream.aiter_lines()

        async def hears_of_the_latest():
            ((head,),) = await world.sql("SELECT max(seq) FROM engine.events")
            while not (line := await anext(lines)).startswith("data:") or int(line.split()[1]) < head:
                assert line != "event: logout"

        await first.post(f"/queues/{queue}/reject")
        await hears_of_the_latest()
        for name in ("gateway", "door", "engine"):
            await world.stop(name)
        last = await second.propose("After the others have gone")
        await hears_of_the_latest()
        await lines.aclose()
    await eventually(lambda: f"Queue {last} is proposed" in hooks.titles("phone"))
    assert hooks.titles("phone").count(f"Queue {queue} is proposed") == 1
    assert (await second.http.get(f"{twins.url}/readyz")).json()["missing"] == ["sandbox"]
