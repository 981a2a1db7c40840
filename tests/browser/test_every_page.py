"""Every page, with realistic data: width, accessibility and the keyboard."""

import os
from pathlib import Path

import pytest

from tests.browser.furnishing import furnish
from tests.browser.gestures import DESKTOP, PHONE, open_everything, serious_violations, sticks_out

UNREACHED = """() => [...document.querySelectorAll("a, button, input, select, textarea, summary")]
    .filter((element) => element.checkVisibility() && !element.matches(".line > button") && !element.wasFocused)
    .map((element) => element.outerHTML)"""


async def unreached_by_tab(tab):
    await tab.evaluate("addEventListener('focusin', ({ target }) => (target.wasFocused = true))")
    unreached = await tab.evaluate(UNREACHED)
    for _ in range(5):  # There are more stops than controls: hunks, and whatever scrolls.
        for _ in range(len(unreached) and len(unreached) + 3):
            await tab.keyboard.press("Tab")
        unreached = await tab.evaluate(UNREACHED)
    return unreached


@pytest.mark.parametrize(("size", "scheme"), [(PHONE, "light"), (DESKTOP, "dark")], ids=["phone", "desktop"])
@pytest.mark.slow
async def test_every_page_fits_and_is_accessible(world, sandbox, tabs, size, scheme):
    """With SCREENSHOTS set to a folder, it also saves a picture of each."""
    tab = await tabs(world.url, size, color_scheme=scheme, device_scale_factor=2 if "SCREENSHOTS" in os.environ else 1)
    faults = {"welcome": await sticks_out(tab) + await serious_violations(tab)}
    for name, address in (await furnish(world, sandbox)).items():
        assert (await tab.goto(address)).status == (404 if name == "error" else 200), name
        if folder := os.environ.get("SCREENSHOTS"):
            await tab.screenshot(path=Path(folder) / f"{name}-{size['width']}.png")
        await open_everything(tab)
        faults[name] = await sticks_out(tab) + await serious_violations(tab)
        if size == PHONE:
            faults[name] += await unreached_by_tab(tab)
    assert {name: found for name, found in faults.items() if found} == {}
