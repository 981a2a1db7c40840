"""The pages say where the cage is weaker than it could be."""

import pytest
from playwright.async_api import expect

from domo_contracts.orders import JOIN, Identity, Joining
from domo_sandbox.cage.facts import inspect
from domo_sandbox.settings import CageSettings
from tests.browser.gestures import follow

pytestmark = pytest.mark.slow


async def test_open_hosts_a_cap_and_unix_sockets_are_shown(world, sandboxes, tab):
    await world.add_project(unix_sockets=True)
    await sandboxes("sound")
    weak, cage = await sandboxes("weak"), inspect(CageSettings(landlock_abi=4, private_network=False))
    await weak.bus.call(JOIN, Joining(sandbox=Identity(name="weak", boot="restarted"), cage=cage))

    await tab.goto(f"{world.url}/ui/projects/shop")
    await expect(tab.locator("#summary")).to_contain_text("Unix sockets allowed")
    await follow(tab, "No hosts allowed")
    await expect(tab.get_by_text("Hosts are not enforced on")).to_contain_text("sandbox weak")
    await follow(tab, "sandbox weak")
    await expect(tab.locator("#sandbox-weak .meta .badge")).to_have_text(
        ["Hosts not enforced", "Capped at Landlock ABI 4"]
    )
    await expect(tab.locator("#sandbox-sound .meta .badge")).to_have_count(0)
