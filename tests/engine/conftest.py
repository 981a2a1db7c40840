import pytest

from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401


@pytest.fixture
async def op(world):
    """The operator, with the project `shop` and the agent `claude`."""
    await world.add_project()
    await world.operator.post("/agents", name="claude", harness="claude")
    return world.operator
