"""Trying a project in the cage, from its page."""

import pytest
from playwright.async_api import expect

from tests.browser.gestures import follow, open_everything, press, serious_violations, sticks_out

pytestmark = pytest.mark.slow


async def test_a_failed_trial_is_explained_mended_and_tried_again(world, tab, tmp_path):
    await world.start("sandbox")
    (data := tmp_path / "data").mkdir()
    (data / "answer").write_text("forty-two")
    await world.add_project(check=f"echo '<b>bold</b>'; cat {data}/answer", caches=[".npm"])

    await tab.goto("/ui/projects/shop")
    await press(tab, "Try it in the cage")
    await expect(tab.locator("#detail")).to_contain_text(f"Add {data} to the project's read paths.")
    await expect(tab.locator("#detail")).to_contain_text("<b>bold</b>")
    await expect(tab.locator(".transcript li").first).to_have_text("Making a workspace for shop.")
    assert (await sticks_out(tab), await serious_violations(tab)) == ([], [])

    await follow(tab, "Project settings")
    await press(tab, "Clear its caches")
    await expect(tab.get_by_text("Cleared.")).to_be_visible()
    await open_everything(tab)
    await tab.get_by_label("Readable folders").fill(str(data))
    await press(tab, "Save")
    await expect(tab.locator("#trial")).to_contain_text("Failed")
    await press(tab, "Try it in the cage")
    await expect(tab.locator("#closed")).to_contain_text("Passed")
