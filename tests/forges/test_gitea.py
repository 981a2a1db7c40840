"""What only Gitea does."""

from datetime import UTC, datetime

import httpx
import pytest

from domo_contracts.forges import LandingWay
from domo_train.forges.interface import CheckState
from tests.forges.desk import Desk
from tests.support.repositories import git
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

WORKFLOW = "name: ci\non: push\njobs:\n  test:\n    runs-on: played\n    steps:\n      - run: make test\n"


async def fail_a_job(gitea, lines):
    """Speaks as Gitea's runner does, and runs nothing."""
    async with httpx.AsyncClient(base_url=f"{gitea.server.url}/api/actions", trust_env=False, timeout=60) as http:

        async def call(verb, **body):
            return (await http.post(f"/runner.v1.RunnerService/{verb}", json=body)).raise_for_status().json()

        async def offered():
            return (await call("FetchTask")).get("task")

        invitation = gitea.ask("POST", "/actions/runners/registration-token")["token"]
        runner = (await call("Register", name="played", token=invitation, labels=["played"]))["runner"]
        http.headers.update({"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]})
        task, now = (await eventually(offered))["id"], datetime.now(UTC).isoformat()
        await call("UpdateLog", taskId=task, rows=[{"time": now, "content": line} for line in lines], noMore=True)
        await call("UpdateTask", state={"id": task, "result": "RESULT_FAILURE", "stoppedAt": now})


async def test_a_jobs_log_the_ways_to_land_and_a_token_that_only_reads(gitea, tmp_path):
    desk = Desk(gitea, tmp_path)
    head = desk.push("main", {".gitea/workflows/ci.yml": WORKFLOW})
    await fail_a_job(gitea, ["make test", "FAILED test_tea"])
    async with desk.connect() as forge:
        (check,) = await forge.checks(head)
        assert (check.name, check.state) == ("ci / test (push)", CheckState.FAILED)
        assert check.url.startswith(gitea.page)
        assert (await forge.log(check)).endswith(check.url)

        gitea.ask("PATCH", "", has_pull_requests=True, allow_fast_forward_only_merge=False)
        assert (await forge.rules("main")).way is LandingWay.PUSH
        assert "will show as closed" in (await desk.inspect(no_ci=True)).warnings[0]
        landed = desk.push("domo/1", {"tea": "green"})
        pull = await forge.open_pull("domo/1", "main", "Add tea", "")
        git(gitea.clone, "push", "--quiet", "origin", "HEAD:main")
        assert not await forge.mark_merged(pull.number, landed)
        gitea.ask("PATCH", "", has_pull_requests=True, allow_manual_merge=True)
        assert await forge.mark_merged(pull.number, landed)
        assert await forge.merged_as(pull.number) == landed

        gitea.protect(checks=["ci / *"])
        rules = await forge.rules("main")
        assert rules.reports(*rules.required_checks, [check]) == [check]

    desk.secrets["forge"] = gitea.server.new_token("read:repository")
    report = await desk.inspect(intake_label="domo")
    lacks = ("not push", "not open pull requests", "not read issues", "Fast-forward only")
    assert [words in problem for words, problem in zip(lacks, report.problems, strict=True)] == [True] * 4
    assert ["not its log" in warning for warning in report.warnings] == [True]

    desk.secrets["forge"] = gitea.server.new_token("read:repository", user="maintainer")
    async with desk.connect() as forge:
        assert await forge.log(check) == "make test\nFAILED test_tea"
