"""Landings by pull request, on the GitHub double."""

import asyncio

import pytest

from domo_train.landings import dispatcher
from tests.doubles.github import APP, app_key
from tests.support.repositories import commit, git
from tests.support.waiting import eventually
from tests.train.shop import push_from_outside


def tree(github, name):
    return git(github.remote, "rev-parse", f"{name}^{{tree}}")


def protect_for_merging(github, **settings):
    github.protect(**{"checks": ["test"], "strict": True, "pulls": True, **settings})


def push_to_branch(github, branch):
    git(github.clone, "fetch", "--quiet", "origin", branch)
    git(github.clone, "checkout", "--quiet", "--detach", "FETCH_HEAD")
    theirs = commit(github.clone, {"theirs": branch})
    git(github.clone, "push", "--quiet", "origin", f"HEAD:{branch}")
    git(github.clone, "checkout", "--quiet", "main")
    return theirs


async def test_late_and_paged_checks_rate_limits_and_a_fast_forward(log, shop, github, monkeypatch):
    commands, start = [], asyncio.create_subprocess_exec
    monkeypatch.setattr(asyncio, "create_subprocess_exec", lambda *a, **k: commands.append(a) or start(*a, **k))
    github.protect(checks=["test"])
    github.page_size = 2
    await shop.open_on(github, required_checks=["lint"])
    order = await shop.begin()
    commit(shop.workspace(order.checkout.queue), {"tea": "green"})
    queue = await shop.finish(order, brief=f"Poured it, with {github.token}.")

    first = (await shop.offered(queue))["candidate"]
    (pull,) = github.pulls.values()
    assert (pull.head, pull.branch) == (first, f"domo/{queue}")
    assert "Poured it, with [redacted]." in pull.body
    for name in ("a", "b", "lint"):
        github.report(first, name)
    github.fail("get_pull", 502)
    github.limit_rate("secondary")
    status = await shop.status_with(queue, lambda status: status["checks"][0]["state"] == "passed")
    assert (status["stage"], status["checks"][1]["state"]) == ("checking", "missing")

    outside = push_from_outside(github.remote, {"milk": "cold"})
    github.report(first, "test")
    second = (await shop.offered(queue, after=first))["candidate"]
    assert github.tip() == outside
    github.limit_rate("primary")
    github.report(second, "test")
    github.set_status(second, "lint")

    assert await shop.landed(queue) == second == github.tip()
    assert git(github.remote, "rev-parse", "main~") == outside
    await eventually(lambda: github.tip(f"domo/{queue}") is None)
    assert (list(github.pulls), pull.merged_as, github.merges, github.too_soon) == ([1], second, [], 0)
    assert "queue.held" not in await shop.operator.event_types(queue)

    assert any("push" in command for command in commands)
    record = await shop.world.sql("SELECT data FROM train.events")
    assert "domo_train" in log.getvalue()
    assert github.token not in f"{commands} {github.urls} {record} {log.getvalue()}"
    for folder in (shop.world.wiring.home.path / "train", shop.workspace(queue)):
        assert not [path for path in folder.rglob("*") if path.is_file() and github.token.encode() in path.read_bytes()]


async def test_as_an_app_a_review_an_undecided_forge_refusals_and_a_lost_reply_end_in_one_merge(shop, github):
    protect_for_merging(github, reviews=1)
    # Somebody opens the pull request just before the train does.
    github.ci = lambda made: (github.report(made, "test"), github.open_pull("domo/1"))
    github.token = "no token works"
    await shop.open_on(github, secret=app_key(), forge_app=APP)
    (queue,) = await shop.work({"tea": "green"})
    status = (await shop.until(queue, reason="review"))["landing_status"]
    assert status["pull"]["url"] in (await shop.inbox(queue))["review"]["detail"]
    await shop.resume(queue)
    await shop.until(queue, reason="review")
    assert (github.asked["merge"], "Did it." in github.pulls[1].body) == (0, True)

    github.undecided = 2
    github.fail("merge", 405, "Base branch was modified. Review and try the merge again.")
    github.fail("merge", 409, "Head branch was modified. Review and try the merge again.")
    github.lose("merge", after=True)
    github.review(1)
    await shop.resume(queue)

    landed = await shop.landed(queue)
    assert (landed, tree(github, landed)) == (github.tip(), tree(github, status["candidate"]))
    assert (list(github.pulls), github.merges, github.asked["merge"], github.undecided) == ([1], [1], 3, 0)
    assert f"Domo-Queue: {queue}" in git(github.remote, "log", "--format=%(trailers)", "main")
    assert not (await shop.moves(queue))[-1]["status"]["by_hand"]
    await eventually(lambda: github.tip(f"domo/{queue}") is None)


async def test_a_red_check_is_retried_once_and_then_repaired_while_the_next_queue_lands(shop, github):
    def ci(made):
        broken = "poison" in git(github.remote, "ls-tree", "--name-only", made)
        github.report(made, "test", "failure" if broken else "success", log=f"It tastes bad.\n{github.token}")

    github.protect(checks=["test"])
    github.ci = ci
    await shop.open_on(github, retry_flaky=True)
    red, green = await shop.work({"poison": "a drop"}, {"tea": "green"})
    await eventually(lambda: github.reruns)
    ci((await shop.status(red))["candidate"])

    repair = await shop.order()
    assert (repair.checkout.queue, len(github.reruns)) == (red, 1)
    assert "== test ==\nIt tastes bad." in repair.task.prompt
    assert github.token not in repair.task.prompt
    await shop.landed(green)
    git(shop.workspace(red), "mv", "poison", "sugar")
    commit(shop.workspace(red), {})
    await shop.finish(repair, brief="Took sugar instead.")
    assert await shop.landed(red) == github.tip() == github.pulls[1].merged_as
    assert (len(github.pulls), "Took sugar instead." in github.pulls[1].body) == (2, True)


async def test_a_protected_path_is_not_pushed_unasked_a_retry_is_a_new_commit_and_silence_needs_a_waiver(shop, github):
    await shop.open_on(github, check="make test", required_checks=["test"], checks_seconds=1, retry_flaky=True)
    (queue,) = await shop.work({".github/workflows/ci.yml": "on: never"})
    flaky = await shop.pass_check()
    github.set_status(flaky, "test", "failure")
    assert "Confirm to push it" in await shop.obstacle(queue, "confirm")
    assert github.asked["push_branch"] == 0
    waive = f"/queues/{queue}/waive"
    assert (await shop.operator.refused("POST", waive, reason="Early"))["code"] == "wrong_state"
    await shop.operator.post(f"/queues/{queue}/land")

    again = await shop.check()
    assert github.tip(f"domo/{queue}") == flaky != again.task.commit
    await shop.end(again)
    assert "No verdict has come in time from: test." in await shop.obstacle(queue, "waiver")
    candidate = (await shop.inbox(queue))["waiver"]["commit"]
    assert (await shop.operator.refused("POST", waive, reason="Old", commit="0" * 7))["code"] == "head_moved"
    await shop.operator.post(waive, reason="CI is down.", commit=candidate)
    assert await shop.landed(queue) == candidate == github.tip() == again.task.commit
    assert (tree(github, flaky), list(github.pulls)) == (tree(github, candidate), [1])
    assert (await shop.moves(queue))[-1]["status"]["checks"] == [{"name": "test", "state": "waived", "url": None}]
    assert "queue.waived" in await shop.operator.event_types(queue)
    assert len((await shop.operator.queue(queue))["steps"]) == 1


@pytest.mark.slow
async def test_what_people_do_to_a_pull_request_is_noticed_and_never_undone(shop, github):
    await shop.open_on(github, required_checks=["test"])
    closed, pushed, cancelled = await shop.work({"a": "1"}, {"b": "1"}, {"c": "1"})
    github.close((await shop.offered(closed))["pull"]["number"])
    assert "was closed" in await shop.obstacle(closed)

    number = (await shop.offered(pushed))["pull"]["number"]
    theirs = push_to_branch(github, f"domo/{pushed}")
    push_from_outside(github.remote, {"milk": "cold"})
    assert "never overwrites their commits" in await shop.obstacle(pushed)

    dropped = (await shop.offered(cancelled))["pull"]["number"]
    await shop.operator.post(f"/queues/{cancelled}/cancel")
    await eventually(lambda: github.tip(f"domo/{cancelled}") is None)
    assert (github.pulls[dropped].state, github.pulls[dropped].merged_as) == ("closed", None)

    merged = github.merge(number, "squash")
    await shop.resume(pushed)
    assert await shop.landed(pushed) == merged
    status = (await shop.moves(pushed))[-1]["status"]
    assert (status["by_hand"], len(status["reasons"])) == (True, 1)

    github.ci = lambda made: github.report(made, "test")
    assert len(github.pulls) == 3
    await shop.resume(closed)
    assert await shop.landed(closed) == github.pulls[4].merged_as
    await eventually(lambda: github.tip(f"domo/{closed}") is None)
    assert github.tip(f"domo/{pushed}") == theirs


@pytest.mark.slow
async def test_a_merge_that_leaves_an_unchecked_tree_is_brought_to_the_operator(shop, github, monkeypatch):
    monkeypatch.setattr(dispatcher, "_FIRST_POLL_SECONDS", 600)  # So only the resume has it look again.
    protect_for_merging(github)
    await shop.open_on(github)
    first = github.hold("merge", after=False)
    (queue,) = await shop.work({"tea": "green"})
    waiting = (await shop.offered(queue))["candidate"]
    github.ci = lambda made: github.report(made, "test")
    github.ci(waiting)
    monkeypatch.setattr(dispatcher, "_FIRST_POLL_SECONDS", 0.1)
    await shop.resume(queue)
    await eventually(first.met.is_set, within=20)
    outside = push_from_outside(github.remote, {"milk": "cold"})
    second = github.hold("merge", after=False)
    first.release()

    await second.reached()
    assert git(github.remote, "rev-parse", f"domo/{queue}~") == outside == github.tip()
    github.protection.bypassed = True
    push_from_outside(github.remote, {"sugar": "two"})
    second.release()
    assert "whose tree was never checked" in await shop.obstacle(queue)
    await shop.resume(queue)
    assert (await shop.landed(queue), github.merges) == (github.tip(), [1])
    assert (await shop.moves(queue))[-1]["status"]["reasons"]


@pytest.mark.slow
async def test_a_queue_does_not_claim_the_commit_by_which_another_landed_the_same_tree(shop, github):
    github.protect(checks=["test"])
    await shop.open_on(github)
    (held,) = await shop.work({"tea": "green"})
    await shop.offered(held)
    await shop.operator.post(f"/queues/{held}/pause")
    github.ci = lambda made: github.report(made, "test")
    (other,) = await shop.work({"tea": "green"})
    assert await shop.landed(other) == github.tip()

    await shop.resume(held)
    assert (await shop.operator.until(held, outcome="done"))["landed_commit"] is None
