"""The one interface, against the GitHub double and against a real Gitea."""

from dataclasses import replace

import pytest

from domo_contracts.errors import RepositoryUnusable
from domo_contracts.forges import LandingWay
from domo_contracts.landings import PullLink
from domo_train.forges.interface import CheckState, Merge, PullState, Reviews
from tests.support.repositories import git
from tests.support.waiting import eventually


async def test_a_pull_request_is_opened_once_and_merged_only_if_checked_approved_and_up_to_date(either):
    host = either.host
    host.protect(checks=["test"], reviews=1, **({"strict": True} if either.project.forge == "github" else {}))
    first = either.push("domo/1", {"tea": "green"})
    async with either.connect() as forge:
        rules = await forge.rules("main")
        assert (rules.way, rules.required_checks, rules.required_reviews) == (LandingWay.MERGE, ("test",), 1)

        async def merged(commit):
            async def decided():
                result = await forge.merge(pull.number, commit, rules, "Add tea\n\nBoiled it.")
                return result.outcome is not Merge.NOT_YET and result.outcome

            return await eventually(decided)

        assert await forge.find_pull("domo/1", "main") is None
        pull = await forge.open_pull("domo/1", "main", "Tè 🍵", "Boiled it.")
        assert (pull.state, pull.head, pull.base, pull.title) == (PullState.OPEN, first, "main", "Tè 🍵")
        assert pull.url.startswith(host.page)
        links = [(pull.number, pull.url), (pull.number, "https://moved.invalid/1"), (99, pull.url)]
        found = [await forge.pull_at(PullLink(number=number, url=url)) for number, url in links]
        assert (found[0].head, *found[1:]) == (first, None, None)
        assert (await forge.open_pull("domo/1", "main", "Again", "")).number == pull.number
        await forge.edit_pull(pull.number, "Add tea", "long " * 20_000)
        assert "cut from 100,000" in (await forge.pull(pull.number)).body

        head = either.push("domo/1", {"tea": "black"}, onto=first)

        async def caught_up():
            seen = await forge.pull(pull.number)
            return (seen.head, seen.mergeable) == (head, True)

        await eventually(caught_up)
        host.review(pull.number, "CHANGES_REQUESTED")
        assert await forge.reviews(pull.number) == Reviews(changes_requested_by=("maintainer",))
        host.set_status(head, "test")
        assert await merged(head) is Merge.REFUSED
        host.review(pull.number)
        assert await forge.reviews(pull.number) == Reviews(approved_by=("maintainer",))
        assert await merged(first) is Merge.HEAD_MOVED
        assert await forge.merged_as(pull.number) is None

        assert await merged(head) is Merge.MERGED
        landed = host.tip()
        assert either.tree(landed) == either.tree(head)
        assert await merged(head) is Merge.MERGED
        assert await forge.merged_as(pull.number) == landed == host.tip()

        git(host.clone, "push", "--quiet", "origin", ":domo/1")
        await forge.close_pull(pull.number)
        found = await forge.find_pull("domo/1", "main")
        assert (found.number, found.state, found.head) == (pull.number, PullState.MERGED, head)

        behind = either.push("domo/2", {"milk": "cold"}, onto=f"{first}~")
        host.set_status(behind, "test")
        old = await forge.open_pull("domo/2", "main", "Add milk", "")
        await forge.close_pull(old.number)
        assert (await forge.find_pull("domo/2", "main")).state is PullState.CLOSED
        pull = await forge.open_pull("domo/2", "main", "Add milk", "")
        assert (await forge.find_pull("domo/2", "main")).number == pull.number != old.number
        host.review(pull.number)
        assert (await merged(behind), host.tip()) == (Merge.REFUSED, landed)
        with pytest.raises(RepositoryUnusable, match="The forge said: 4"):
            await forge.open_pull("domo/3", "main", "No such branch", "")


async def test_statuses_and_labelled_issues_are_read_from_every_page(either):
    host = either.host
    host.page_size = 5  # As Gitea is set up.
    base, names = host.tip(), [f"test ({number})" for number in range(6)]
    async with either.connect() as forge:
        assert await forge.checks(base) == []
        for name in names:
            host.set_status(base, name, "pending")
        host.set_status(base, names[0], "error", "Out of tea.")
        host.set_status(base, names[5])
        checks = {check.name: check for check in await forge.checks(base)}
        states, failed = [CheckState.FAILED, *[CheckState.PENDING] * 4, CheckState.PASSED], checks[names[0]]
        assert [checks[name].state for name in names] == states
        assert await forge.log(replace(failed, url="https://ci.invalid/1")) == "Out of tea.\nhttps://ci.invalid/1"
        assert not await forge.rerun(failed)

        host.file_issue("Unlabelled")
        wanted = [host.file_issue(f"Wish {number}", labels=["For Domo"]) for number in range(6)]
        odd = host.file_issue("Città", "Più tè", labels=["a,b"])
        assert [issue.number for issue in await forge.issues("for domo")] == wanted
        assert [(issue.number, issue.title, issue.body) for issue in await forge.issues("a,b")] == [
            (odd, "Città", "Più tè")
        ]
        assert await forge.issues("unknown") == []


async def test_inspecting_suggests_checks_and_changes_nothing(either):
    host = either.host
    host.set_status(host.tip(), "lint")
    host.set_status(either.push("main", {"tea": "green"}), "test", "failure")
    refs = git(host.clone, "ls-remote", "origin")

    report = await either.inspect()
    assert (report.url, report.suggested_checks) == (host.page, ["lint", "test"])
    (problem,) = report.problems
    assert "'lint', 'test'" in problem
    report = await either.inspect(required_checks=["test", "tset"], intake_label="domo")
    assert report.problems == []
    (warning,) = report.warnings
    assert "'tset'. Check the spelling" in warning
    assert git(host.clone, "ls-remote", "origin") == refs

    either.secrets["forge"] = "expired-token"
    with pytest.raises(RepositoryUnusable, match="refuses the credential in secret forge") as refusal:
        await either.inspect()
    assert "expired-token" not in refusal.value.detail
