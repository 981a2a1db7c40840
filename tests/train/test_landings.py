import pytest

import domo_train.main
from domo_cli.stack.ports import free_port
from domo_train.landings import dispatcher
from tests.support.repositories import bare_remote, checkout, git
from tests.support.waiting import eventually
from tests.train.shop import push_from_outside, script
from tests.train.yard import LINES


async def confirm(shop, queue):
    await shop.until(queue, reason="confirm")
    await shop.operator.post(f"/queues/{queue}/land")


def count_pushes(remote, then="true"):
    log = remote / "pushes"
    log.touch()
    script(remote / "hooks/pre-receive", f"echo >> {log}; {then}")
    return lambda: len(log.read_text())


async def test_what_lands_is_what_was_checked(shop, remote):
    await shop.open(remote)
    (queue,) = await shop.work({"tea": "green"})

    overtaken = await shop.check()
    outside = push_from_outside(remote, {"milk": "cold"})
    await shop.end(overtaken)

    outdated = await shop.check()
    assert await shop.files_under(outdated) == ["menu.txt", "milk", "tea"]
    await shop.world.stop("train")
    await shop.end(outdated)
    await shop.operator.patch("/projects/shop", check="make stricter")
    await shop.world.start("train")

    last = await shop.check()
    assert (last.task.command, git(remote, "rev-parse", "main")) == ("make stricter", outside)
    assert await shop.end(last) == await shop.landed(queue) == git(remote, "rev-parse", "main")
    assert git(remote, "rev-parse", "main~") == outside


@pytest.mark.slow
async def test_three_queues_confirmed_in_turn_or_made_automatic_all_land(shop, tmp_path):
    remote = checkout(tmp_path / "shop", {"menu.txt": LINES}, "rilascio/più")
    await shop.open(remote, landing="confirm")
    queues = await shop.work(*({"menu.txt": LINES.replace(f"line {n}\n", f"tea {n}\n")} for n in (3, 5, 7)))
    checked = {}
    for queue in queues:
        check = await shop.check()
        assert check.checkout.queue == queue
        assert (await shop.claim()).execute is None
        checked[queue] = await shop.end(check)

    for queue in queues:
        if queue == queues[-1]:
            await shop.until(queue, reason="confirm")
            await shop.operator.post(f"/queues/{queue}/accept", steps_cap=5, landing="auto")
        else:
            await confirm(shop, queue)
        if queue != queues[0]:
            checked[queue] = await shop.pass_check()
        landed = await shop.landed(queue)
        assert landed == checked[queue] == git(remote, "rev-parse", "HEAD")
        last = (await shop.moves(queue))[-1]
        assert last["tree"] == git(remote, "rev-parse", "HEAD^{tree}")
        assert (last["confirmed_tree"] == last["tree"]) == (queue == queues[0])
    assert git(remote, "show", "HEAD:menu.txt").count("tea") == 3
    assert git(remote, "status", "--porcelain") == ""
    diff = await shop.operator.get(f"/queues/{queue}/diff")
    assert (diff["commit"], diff["additions"], diff["deletions"]) == (landed, 1, 1)


@pytest.mark.slow
async def test_a_conflict_goes_back_to_the_agent_and_its_repair_is_confirmed_anew(shop, remote):
    await shop.open(remote, check=None)
    (queue,) = await shop.work({"menu.txt": "tea\n"})
    assert (await shop.until(queue, reason="confirm"))["landing_status"]["unchecked"]
    push_from_outside(remote, {"menu.txt": "coffee\n"})
    await confirm(shop, queue)

    repair = await shop.order()
    assert "menu.txt" in repair.task.prompt
    assert (await shop.operator.get(f"/queues/{queue}/diff"))["deletions"] == 30
    await shop.git(shop.workspace(queue), "pull", "--no-rebase", "--no-edit", "-Xours", shop.url(repair), "main")
    await shop.finish(repair)
    await confirm(shop, queue)
    await shop.landed(queue)
    assert git(remote, "show", "main:menu.txt") == "tea"


@pytest.mark.slow
async def test_a_restart_at_each_stage_costs_no_check_and_lands_once(shop, remote):
    await shop.open(remote, landing="confirm", merge="squash")
    pushes = count_pushes(remote, f"until [ -e {remote}/go ]; do sleep 0.02; done")
    (queue,) = await shop.work({"tea": "green"})
    await shop.world.restart("train")
    check = await shop.check()
    await shop.world.restart("train")
    await shop.end(check)
    await shop.until(queue, reason="confirm")
    await shop.world.restart("train")
    await confirm(shop, queue)

    # The database refuses to hear of the outcome, so the train goes down with just what a kill would leave.
    await eventually(pushes)
    await shop.world.sql("ALTER TABLE train.landings ADD CONSTRAINT deaf CHECK (stage = 'pushing')")
    (remote / "go").touch()
    await eventually(lambda: git(remote, "rev-parse", "main") == check.task.commit)
    await shop.world.stop("train")
    await shop.world.sql("ALTER TABLE train.landings DROP CONSTRAINT deaf")
    outside = push_from_outside(remote, {"tea": "black"})
    await shop.world.start("train")

    assert await shop.landed(queue) == check.task.commit
    assert (git(remote, "rev-parse", "main"), await shop.checks(queue)) == (outside, 1)


async def test_a_refused_push_is_retried_quietly_and_can_be_cancelled(shop, remote, monkeypatch):
    monkeypatch.setattr(dispatcher, "_FIRST_RETRY_SECONDS", 0.2)
    await shop.open(remote)
    pushes = count_pushes(remote, "echo Protected, says process $$; exit 1")
    (queue,) = await shop.work({"tea": "green"})
    await shop.pass_check()
    assert "Protected, says process" in await shop.obstacle(queue)
    told = "SELECT count(*) FROM engine.events WHERE queue = %s AND source = 'engine'"
    before = await shop.moves(queue), await shop.world.sql(told, queue)

    async def is_back_after_a_retry():
        return pushes() >= 2 and await shop.stage(queue) == "queued"

    await eventually(is_back_after_a_retry)
    assert (await shop.moves(queue), await shop.world.sql(told, queue)) == before
    assert await shop.checks(queue) == 1
    assert (await eventually(lambda: shop.operator.post(f"/queues/{queue}/cancel")))["outcome"] == "cancelled"


@pytest.mark.slow
async def test_a_dirty_checkout_or_a_pause_holds_up_no_other_landing(shop, tmp_path):
    remote = checkout(tmp_path / "shop")
    (remote / "tea").write_text("mine")
    await shop.open(remote, batch_size=1)
    obstructed, paused, free = await shop.work({"tea": "green"}, {"lemon": "slice"}, {"milk": "cold"})
    await shop.pass_check()
    assert "'tea'" in await shop.obstacle(obstructed)
    assert (await shop.check()).checkout.queue == paused
    await shop.operator.post(f"/queues/{paused}/pause")
    await shop.pass_check()
    await shop.landed(free)
    assert "pushing" not in [move["status"]["stage"] for move in await shop.moves(obstructed)]

    await shop.operator.post(f"/queues/{paused}/cancel")
    await shop.pass_check()
    await shop.obstacle(obstructed)
    (remote / "tea").unlink()
    await shop.operator.post(f"/queues/{obstructed}/resume")
    await shop.landed(obstructed)
    assert (remote / "tea").read_text() == "green"


@pytest.mark.slow
async def test_a_slow_remote_holds_up_no_other_project_and_a_second_train_does_not_push(
    shop, remote, tmp_path, monkeypatch
):
    monkeypatch.setattr(dispatcher, "_STANDBY_SECONDS", 0.2)
    await shop.open(remote)
    await shop.open(bare_remote(tmp_path / "bar.git"), name="bar")
    pushes = count_pushes(remote, f"until [ -e {remote}/go ]; do sleep 0.02; done")
    async with domo_train.main.running(shop.world.wiring.train().model_copy(update={"train_port": free_port()})):
        (slow,) = await shop.work({"tea": "green"})
        await shop.pass_check()
        await eventually(pushes)
        (quick,) = await shop.work({"milk": "cold"}, project="bar")
        await shop.pass_check()
        await shop.landed(quick)
        (remote / "go").touch()
        await shop.landed(slow)
        assert pushes() == 1

        (queue,) = await shop.work({"lemon": "slice"})
        check = await shop.check()
        await shop.world.stop("train")
        assert await shop.end(check) == await shop.landed(queue)
