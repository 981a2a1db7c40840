import pytest

from domo_contracts.calls import AGORA
from tests.bookings.free_agents import remote_agent  # noqa: F401
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401
from tests.support.servers import bus_as
from tests.turns.played_agora import Agora


@pytest.fixture
async def agora(world):
    await world.stop("agora")
    async with bus_as(world.wiring, AGORA) as bus:
        yield Agora(bus)
