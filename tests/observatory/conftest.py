import pytest

from tests.browser.conftest import browser, tab, tabs  # noqa: F401
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401


@pytest.fixture
async def remote(world):
    """The project `shop`, and the usual two agents."""
    for name in ("codex", "claude"):
        await world.operator.post("/agents", name=name, harness=name)
    return await world.add_project(files={"shop/tax.py": "RATE = 22\n" * 5}, check="make test")
