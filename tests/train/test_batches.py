import asyncio
import math
from dataclasses import replace

import pytest

from domo_contracts import orders
from domo_contracts.landings import Stage
from domo_contracts.runs import EndCause
from domo_train.landings import batches
from domo_train.landings.candidates import recipe
from domo_train.landings.records import Landing
from tests.support.repositories import git
from tests.support.waiting import eventually
from tests.train.shop import push_from_outside, script
from tests.train.yard import KEY, project, request


def member(queue, asked=None, **facts):
    asked = request(queue=queue, **(asked or {}))
    stacked = {"base_commit": f"commit {queue - 1}", "candidate": f"commit {queue}", "patch": "patch"}
    landing = Landing(queue, 1, 1, "head", Stage.CHECKING, recipe(request()), batch=(1, 2, 3), **stacked)
    return replace(landing, **facts), asked


@pytest.mark.parametrize(
    ("second", "intact"),
    [
        ([member(2)], True),
        ([member(2, {"mode": "confirm", "confirmed_patch": "patch"})], True),
        ([], False),
        ([member(2, {"paused": True})], False),
        ([member(2, {"mode": "confirm"})], False),
        ([member(2, protected=(".github/workflows/ci.yml",))], False),
        ([member(2, base_commit="elsewhere")], False),
        ([member(2, {"project": project(merge="squash")})], False),
        ([member(2, {"project": project(check=None)})], False),
        ([member(2, {"project": project(forge="github")})], False),
    ],
)
def test_a_batch_lasts_only_while_every_member_may_land(second, intact):
    assert batches.is_intact([member(1), *second, member(3)]) is intact


def test_halving_finds_the_bad_one_among_any_number_in_logarithmic_time():
    suspect, asked = Landing(1, 1, 1, "head", suspect=True), request(project=project(batch_size=64))
    for count in range(2, 65):
        for bad in range(count):
            suspects, checks = list(range(count)), 0
            while len(suspects) > 1:
                size, checks = batches.size(suspect, asked, len(suspects) - 1), checks + 1
                suspects = suspects[:size] if bad in suspects[:size] else suspects[size:]
            assert suspects == [bad]
            assert checks <= math.ceil(math.log2(count))


async def run_checks(shop, queues, is_good):
    """Until no queue is landing. Returns the commits that passed, how many checks ran, and the steps sent back."""
    passed, runs, repairs = set(), 0, {}

    async def is_over():
        nonlocal runs
        if (order := (await shop.claim()).execute) and isinstance(order.task, orders.CheckTask):
            good, runs = is_good(set(await shop.files_under(order))), runs + 1
            passed.update([order.task.commit] * good)
            await shop.end(order, passed=good)
        elif order:
            repairs[order.checkout.queue] = order.task.prompt
        ((closed,),) = await shop.world.sql("SELECT count(*) FROM engine.queues WHERE phase = 'closed'")
        return closed + len(repairs) == len(queues)

    await eventually(is_over, within=120)
    return passed, runs, repairs


def watch_tips(remote):
    script(remote / "hooks/post-receive", f"cut -d' ' -f2 >> {remote}/tips")
    return lambda: (remote / "tips").read_text().split()


def landed_queues(remote):
    trailers = git(remote, "log", "--reverse", "--format=%(trailers:key=Domo-Queue,valueonly)", "main")
    return list(map(int, trailers.split()))


@pytest.mark.parametrize(("bad", "most"), [(None, 2), pytest.param(11, 10, marks=pytest.mark.slow)])
async def test_sixteen_queues_share_their_checks_and_only_a_bad_one_returns(shop, remote, bad, most):
    await shop.open(remote)
    tips = watch_tips(remote)
    queues = await shop.work(*({"poison" if index == bad else f"tea {index}": "green"} for index in range(16)))
    passed, runs, repairs = await run_checks(shop, queues, lambda files: "poison" not in files)

    assert runs <= most
    assert list(repairs) == ([] if bad is None else [queues[bad]])
    assert all("1 test failed" in prompt for prompt in repairs.values())
    assert landed_queues(remote) == [queue for queue in queues if queue not in repairs]
    assert set(tips()) <= passed
    for queue in (queues[1], queues[-1]):
        own = git(remote, "log", "-1", "--format=%(trailers:key=Domo-Queue)", await shop.landed(queue))
        assert (own, (await shop.operator.get(f"/queues/{queue}/diff"))["files"]) == (f"Domo-Queue: {queue}", 1)


async def test_queues_that_fail_together_never_both_land_and_an_outside_push_is_kept(shop, remote):
    await shop.open(remote, retry_flaky=True)
    tips = watch_tips(remote)
    queues = lemon, same, milk, tea = await shop.together({"lemon": "1"}, {"lemon": "1"}, {"milk": "1"}, {"tea": "1"})
    first = await shop.check()
    assert (await shop.status(lemon))["batch"] == [lemon, milk, tea]
    outside = push_from_outside(remote, {"sugar": "two"})
    await shop.end(first, passed=False)

    passed, _, repairs = await run_checks(shop, queues, lambda files: not {"lemon", "milk"} <= files)
    assert (list(repairs), landed_queues(remote)) == ([milk], [lemon, tea])
    assert git(remote, "ls-tree", "--name-only", "main").split() == ["lemon", "menu.txt", "sugar", "tea"]
    assert set(tips()) <= {outside, *passed}
    assert (await shop.operator.queue(same))["outcome"] == "done"
    assert (await shop.moves(milk))[-1]["status"]["retried"]


@pytest.mark.slow
async def test_a_check_that_passes_a_limit_pauses_only_the_queue_that_is_at_fault(shop, remote):
    await shop.open(remote)
    hog, tea = await shop.together({"hog": "1"}, {"tea": "1"})
    for files in ({"hog", "tea"}, {"hog"}):
        check = await shop.check()
        assert set(await shop.files_under(check)) == {"menu.txt", *files}
        ending = orders.Ending(lease=check.lease, cause=EndCause.MEMORY_LIMIT, detail="It took too much.")
        await shop.bus.call(orders.END_RUN, ending)

    assert "It took too much." in await shop.obstacle(hog)
    await shop.pass_check()
    await shop.landed(tea)
    assert landed_queues(remote) == [tea]


@pytest.mark.slow
async def test_a_cancel_a_pause_or_a_new_secret_breaks_a_batch_up_and_a_crash_does_not(shop, remote):
    await shop.open(remote)
    changes = {"a": "1"}, {"b": "1"}, {"c": "1"}, {"key": KEY}, {"d": "1"}
    paused, cancelled, one, leaking, other = await shop.together(*changes)
    await shop.operator.patch("/settings", external_slots=0)
    whole = await shop.check()
    await shop.operator.post(f"/queues/{cancelled}/cancel")
    await shop.status_with(other, lambda status: status["batch"] == [paused, one, leaking, other])
    await shop.end(whole)

    smaller = await shop.check()
    assert await shop.files_under(smaller) == ["a", "c", "d", "key", "menu.txt"]
    await shop.world.stop("train")
    await shop.end(smaller)
    await shop.operator.post(f"/queues/{paused}/pause")
    await shop.world.start("train")

    screened = await shop.check()
    await shop.operator.put("/secrets/late", value=KEY)
    await shop.end(screened)

    last = await shop.check()
    assert "holds the secret `late`" in (await shop.moves(leaking))[-1]["status"]["reasons"][0]
    await shop.world.restart("train")
    script(remote / "hooks/pre-receive", f"touch {remote}/begun; until [ -e {remote}/go ]; do sleep 0.02; done")
    await shop.end(last)
    await eventually((remote / "begun").exists)
    for queue in (one, other):
        assert (await shop.operator.refused("POST", f"/queues/{queue}/cancel"))["code"] == "push_begun"
    stopping = asyncio.create_task(shop.world.stop("train"))
    await shop.world.sql("ALTER TABLE train.landings ADD CONSTRAINT deaf CHECK (stage <> 'landed')")
    (remote / "go").touch()
    await stopping
    await shop.world.sql("ALTER TABLE train.landings DROP CONSTRAINT deaf")
    await shop.world.start("train")

    assert await shop.landed(other) == last.task.commit == git(remote, "rev-parse", "main")
    assert await shop.landed(one) == git(remote, "rev-parse", "main~")
    assert (landed_queues(remote), await shop.stage(paused)) == ([one, other], "queued")
