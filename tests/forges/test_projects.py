"""A project's forge, through the API, the command line and the pages."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.browser.conftest import browser, tab, tabs  # noqa: F401
from tests.browser.gestures import follow, open_everything, press, serious_violations, sticks_out
from tests.cli.stacks import Domo, environment
from tests.support.operator import PASSPHRASE


async def test_a_project_is_stored_only_if_work_could_land_on_its_forge(world, github):
    op = world.operator
    await op.put("/secrets/forge", value=f"domo:{github.token}\r\n")
    github.report(github.tip(), "test")
    github.protect(pulls=True)
    refusal = await op.refused("POST", "/projects", name="shop", **github.project)
    assert (refusal["code"], refusal["suggested_checks"]) == ("repository_unusable", ["test"])
    assert "Require branches to be up to date" in refusal["detail"]

    github.protect(checks=["test"], strict=True, reviews=2)
    project = await op.post("/projects", name="shop", **github.project)
    assert project == project | {"forge": "github", "base": "main", "batch_size": 16, "no_ci": False, "audit": False}
    assert ".github/workflows" in project["protected_paths"]
    report = await op.get("/projects/shop/forge")
    assert report == report | {"way": "merge", "required_checks": ["test"], "required_reviews": 2, "problems": []}

    github.protect()
    asked = len(github.urls)
    await op.patch("/projects/shop", retry_flaky=True, no_ci=False)
    assert len(github.urls) == asked
    assert "`no_ci`" in (await op.refused("PATCH", "/projects/shop", intake_label="domo"))["detail"]
    assert (await op.patch("/projects/shop", no_ci=True, repo=github.page))["forge"] == "github"

    await op.put("/secrets/api", value=github.token)
    await op.patch("/projects/shop", forge_credential="api")
    assert {secret["use"] for secret in await op.items("/secrets")} == {"repository"}
    github.limit_rate("secondary", 600)
    assert (await op.refused("GET", "/projects/shop/forge"))["retry_after"] == 600

    assert (await op.patch("/projects/shop", forge=None))["forge"] == "none"
    assert (await op.refused("GET", "/projects/shop/forge"))["code"] == "wrong_state"
    assert (await op.refused("PATCH", "/projects/shop", intake_label="domo"))["code"] == "invalid_input"
    assert github.pulls == {}


@pytest.mark.slow
async def test_the_form_suggests_checks_and_the_command_line_shows_the_forge(world, github, tab, tmp_path):  # noqa: F811
    for name in ("deploy", "test (3.11, linux)"):
        github.report(github.tip(), name)
    await tab.goto("/ui/new-project")
    await open_everything(tab)
    await tab.get_by_label("Repository", exact=True).fill(github.page)
    await tab.get_by_label("Name", exact=True).fill("shop")
    await tab.get_by_label("A new token").fill(github.token)
    await tab.locator("[name=forge]").select_option("GitHub")
    await press(tab, "Add project")
    await expect(tab.get_by_label("Required checks")).to_have_value("deploy\ntest (3.11, linux)")
    await tab.get_by_label("Required checks").fill("test (3.11, linux)")
    del github.permissions["actions"]
    await press(tab, "Add project")
    await expect(tab.get_by_text("You confirm each landing")).to_be_visible()
    await follow(tab, "By pull request")
    await expect(tab.get_by_text("Work can land")).to_be_visible()
    assert (await sticks_out(tab), await serious_violations(tab)) == ([], [])

    asked = len(github.urls)
    await world.operator.patch("/settings", stopped=True)
    await expect(tab.get_by_text("The stop switch is on")).to_be_visible()
    await expect(tab.get_by_text("but not its log")).to_be_visible()
    assert len(github.urls) == asked

    (passphrase := tmp_path / "passphrase").write_text(PASSPHRASE)
    domo = Domo(environment(tmp_path / "config", DOMO_URL=world.url))
    await asyncio.to_thread(domo, "login", DOMO_PASSPHRASE_FILE=str(passphrase))
    refused = await asyncio.to_thread(domo.run, "projects", "set", "shop", "--require", "")
    assert "--require deploy --require 'test (3.11, linux)'" in " ".join(refused.err.split())
    options = ("--require", "a, b", "--require", "deploy", "--protect", "", "--retry-flaky", "--auditors", "x,y")
    shown = await asyncio.to_thread(domo, "projects", "set", "shop", *options)
    assert "fast-forwards the base" in shown
    assert "'a, b'. Check the spelling" in shown
    project = await world.operator.get("/projects/shop")
    wanted = {"required_checks": ["a, b", "deploy"], "protected_paths": [], "retry_flaky": True, "auditors": ["x", "y"]}
    assert project == project | wanted | {"forge": "github", "no_ci": False}
