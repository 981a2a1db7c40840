"""What only GitHub does, against its double."""

import asyncio
import dataclasses
import time

import pytest

from domo_contracts.errors import RateLimited, RepositoryUnusable
from domo_contracts.forges import LandingWay
from domo_train.forges.addresses import Location, locate
from domo_train.forges.github import write_gap
from domo_train.forges.interface import CheckState, Merge, Reviews
from domo_train.repositories.store import Repositories
from tests.doubles.github import APP, app_key
from tests.doubles.github_schema import shaped
from tests.support.waiting import eventually


def test_the_double_cannot_say_what_the_schema_does_not_allow():
    assert len(shaped("PullRequest", mergeable=None)) >= 40
    with pytest.raises(AssertionError, match="merge_commit_sha"):
        shaped("PullRequest", merge_commit_sha="abc")
    for wrong in ({"number": "1"}, {"state": "merged"}, {"head": {"sha": None}}):
        with pytest.raises(ValueError, match="validation error"):
            shaped("PullRequest", **wrong)


async def test_checks_come_late_in_pages_and_from_both_places(github, desk):
    commit, github.page_size = github.tip(), 2
    github.links_to = f"{github.storage_url}/elsewhere"

    async def states():
        async with desk.connect() as forge:
            return [(check.name, check.state) for check in await forge.checks(commit)]

    assert await states() == await states() == []
    assert github.unchanged == {"list_check_runs": 1, "list_statuses": 1}
    passing, failing = ("success", "neutral", "skipped"), ("failure", "cancelled", "timed_out", "action_required")
    for conclusion in (*passing, *failing, None):
        github.report(commit, str(conclusion), conclusion)
    github.report(commit, "again", "cancelled", app=1)
    github.report(commit, "again")
    github.report("f" * 40, "of another commit", "failure")
    github.set_status(commit, "success", "pending")
    assert await states() == [
        *((name, CheckState.PASSED) for name in passing),
        *((name, CheckState.FAILED) for name in failing),
        *[("None", CheckState.PENDING), ("again", CheckState.PASSED), ("success", CheckState.PENDING)],
    ]
    assert github.storage_logins == []


async def test_a_failed_job_gives_the_end_of_its_log_and_runs_again(github, desk):
    commit, log = github.tip(), "noise\n" * 20_000 + f"\x1b[31mFAILED\x1b[0m tè \0 {github.token}"
    github.report(commit, "test", "failure", log=log)
    github.report(commit, "style", "failure", log="Line too long.", app=1)
    async with desk.connect() as forge:
        job, other = await forge.checks(commit)
        text = await forge.log(job)
        assert text.endswith("noise\nnoise\nFAILED tè \ufffd [redacted]")
        assert 10_000 < len(text) < 64_000
        assert github.storage_logins == [None]
        assert await forge.log(other) == f"Line too long.\n{other.url}"
        assert await forge.log(dataclasses.replace(job, job=1)) == f"failure\n{job.url}"

        assert [await forge.rerun(job), await forge.rerun(other)] == [True, False]
        again = (await forge.checks(commit))[-1]
        assert (again.name, again.state, again.id > job.id) == ("test", CheckState.PENDING, True)
        github.permissions["actions"] = "read"
        assert not await forge.rerun(again)


async def test_each_answer_to_a_merge_and_each_lost_one(github, desk):
    github.protect(checks=["test"], strict=True, reviews=1, ruleset=True)
    github.methods.remove("rebase")
    github.report(head := desk.push("domo/1", {"tea": "green"}), "test")
    by_hand, github.undecided = github.open_pull("domo/1"), 1
    async with desk.connect() as forge:
        rules, pull = await forge.rules("main"), await forge.open_pull("domo/1", "main", "Add tea", "")
        assert (rules.way, rules.method, pull.number) == (LandingWay.MERGE, "merge", by_hand.number)
        assert [(await forge.pull(pull.number)).mergeable for _ in range(2)] == [None, True]

        async def merge():
            return await forge.merge(pull.number, head, rules, "Add tea")

        github.review(pull.number, by="visitor")
        assert await forge.reviews(pull.number) == Reviews()
        assert "approving review" in (await merge()).said
        github.review(pull.number)
        github.fail("merge", 405, "Base branch was modified. Review and try the merge again.")
        assert (await merge()).outcome is Merge.NOT_YET
        github.lose("merge", after=False)
        assert (await merge()).outcome is Merge.UNKNOWN
        github.fail("merge", 502)
        assert (await merge()).outcome is Merge.UNKNOWN
        assert github.merges == []

        held = github.hold("merge", after=True)
        merging = asyncio.create_task(merge())
        await held.reached()
        held.release(lose=True)
        assert (await merging).outcome is Merge.MERGED
        assert (github.merges, github.asked["merge"]) == ([pull.number], 5)


async def test_writes_are_spaced_and_nothing_is_sent_while_a_rate_limit_holds(github, desk, monkeypatch):
    async def read():
        try:
            async with desk.connect() as forge:
                return await forge.repository()
        except RateLimited as error:
            waits.append(error.members["retry_after"])

    assert (
        write_gap(Location("https://api.github.com", "team", "shop")),
        write_gap(locate(desk.project.forge_access)),
    ) == (1, 0)
    monkeypatch.setattr("domo_train.forges.github.write_gap", lambda _: 0.3)
    began, waits = time.monotonic(), []
    for _ in range(2):
        async with desk.connect() as forge:
            await forge.may_open_pulls("main")
    assert time.monotonic() - began >= 0.3

    github.limit_rate("secondary", 1)
    await eventually(read)
    assert (waits[0], github.too_soon, len(github.urls)) == (1, 0, 4)


async def test_the_token_follows_a_redirect_only_within_the_forge_and_is_never_quoted(github, desk):
    async with desk.connect() as forge:
        github.fail("get_repository", 301, "Moved", Location=f"{github.url}/api/v3/repos/team/shop?moved")
        assert (await forge.repository())["html_url"] == github.page
        github.fail("get_repository", 307, "Moved", Location=f"{github.storage_url}/api/v3/repos/team/shop")
        with pytest.raises(RepositoryUnusable, match="the token does not follow"):
            await forge.repository()
        github.fail("get_repository", 200, "Welcome to some other server")
        with pytest.raises(RepositoryUnusable, match="does not answer as a forge"):
            await forge.repository()
        github.fail("get_repository", 400, f"Who is {github.token}?")
        with pytest.raises(RepositoryUnusable, match=r"Who is \[redacted\]"):
            await forge.repository()
    assert github.storage_logins == []
    assert not any(github.token in url for url in github.urls)

    for secret, words in {"two\nlines": "not a token", "tökén": "not a token", app_key(): "`forge_app`"}.items():
        desk.secrets["forge"] = secret
        with pytest.raises(RepositoryUnusable, match=words):
            await desk.inspect()


async def test_an_apps_token_serves_the_api_and_git_and_is_renewed(github, desk, tmp_path, monkeypatch):
    desk.settings["forge_app"] = APP
    with pytest.raises(RepositoryUnusable, match="not an RSA private key"):
        await desk.inspect()
    desk.secrets["forge"], github.token, github.installed = app_key(), "no token works", False
    with pytest.raises(RepositoryUnusable, match="not installed on team/shop"):
        await desk.inspect()
    github.installed = True
    del github.permissions["workflows"]
    report = await desk.inspect(no_ci=True)
    assert (report.problems, ["Workflows" in warning for warning in report.warnings]) == ([], [True])

    repository = await Repositories(tmp_path).of(1)

    async def fetch():
        async with desk.remotes.connect(desk.project, repository) as remote:
            assert await remote.fetch(repository, "main") == github.tip()

    await fetch()
    (first,) = github.app_tokens
    assert not any(first.encode() in path.read_bytes() for path in repository.folder.rglob("*") if path.is_file())

    monkeypatch.setattr("domo_train.forges.apps._USED_FOR_SECONDS", -1)
    github.app_tokens.clear()  # Revoked.
    with pytest.raises(RepositoryUnusable, match="refuses the credential"):
        async with desk.connect() as forge:
            await forge.repository()
    await fetch()
    await fetch()
    assert len(github.app_tokens) == 2


async def test_inspecting_names_all_that_the_token_lacks(github, desk):
    github.protect(checks=["test"], pulls=True)
    github.permissions = {"metadata": "read", "contents": "read", "pull_requests": "read", "administration": "read"}
    report = await desk.inspect(intake_label="domo")
    lacks = ("not push", "not open pull requests", "not read checks", "not read issues", "to be up to date")
    assert [words in problem for words, problem in zip(lacks, report.problems, strict=True)] == [True] * 5
    assert (report.way, report.required_checks) == (None, ["test"])
    assert ["not its log" in warning for warning in report.warnings] == [True]

    del github.permissions["administration"]
    report = await desk.inspect()
    assert (report.way, report.required_checks, report.required_reviews) == (LandingWay.PUSH, ["test"], None)
    assert "Administration" in report.warnings[-1]


async def test_the_double_enforces_protection_on_pushes(github, desk, tmp_path):
    github.protect(checks=["test"])
    base, head, repository = github.tip(), desk.push("domo/1", {"tea": "green"}), await Repositories(tmp_path).of(1)
    pull = github.open_pull("domo/1")
    async with desk.remotes.connect(desk.project, repository) as remote:
        await remote.fetch_all(repository)
        with pytest.raises(RepositoryUnusable, match=r'GH006.*"test" is expected'):
            await remote.push(repository, "main", base, head)
        github.report(head, "test")
        await remote.push(repository, "main", base, head)
    async with desk.connect() as forge:
        assert await forge.merged_as(pull.number) == head
