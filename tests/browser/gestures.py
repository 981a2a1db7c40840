"""What a person does to a page, and on what."""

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
