"""What a person does to a page, and on what."""

from axe_playwright_python.async_playwright import Axe

_AXE = Axe()
PHONE, DESKTOP = {"width": 320, "height": 568}, {"width": 1280, "height": 800}


async def press(scope, name):
    await scope.get_by_role("button", name=name).click()


async def follow(scope, name):
    await scope.get_by_role("link", name=name).first.click()


async def open_everything(tab):
    """All that is folded, but a diff's files."""
    await tab.evaluate("document.querySelectorAll('details:not(.file)').forEach((details) => (details.open = true))")


async def sticks_out(tab):
    """What makes the page scroll sideways, if it does."""
    return await tab.evaluate("""() => {
        const { scrollWidth, clientWidth } = document.documentElement;
        const wide = [...document.querySelectorAll("*")].filter((e) => e.getBoundingClientRect().right > clientWidth);
        return scrollWidth > clientWidth ? [scrollWidth, ...wide.map((e) => e.outerHTML.slice(0, 100))] : [];
    }""")


async def serious_violations(tab):
    found = (await _AXE.run(tab)).response["violations"]
    return [(v["id"], [node["html"] for node in v["nodes"]]) for v in found if v["impact"] in ("serious", "critical")]
