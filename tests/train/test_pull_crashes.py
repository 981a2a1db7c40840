"""The train ends before and after each of its effects on a forge, and never hears how that call went."""

import os
import sys
from contextlib import asynccontextmanager

import pytest

from domo_cli.stack.children import Program
from tests.support.environments import environment
from tests.support.repositories import git
from tests.support.waiting import eventually


@asynccontextmanager
async def in_process(world):
    """Stopping it cancels its tasks where they stand."""
    await world.start("train")
    yield
    await world.stop("train")


@asynccontextmanager
async def killed(world):
    env = environment(world.wiring.train(), world.folder / "secrets")
    env |= {"PATH": os.environ["PATH"], "DOMO_LOG_LEVEL": "debug"}
    program = Program("train", (sys.executable, "-I", "-m", "domo_train"), env, log_file=world.folder / "train.log")
    process = await program.start()
    try:
        yield
    finally:
        process.kill()
        await process.wait()


@pytest.mark.parametrize(
    ("running", "last"), [(in_process, "push_base"), pytest.param(killed, "merge", marks=pytest.mark.slow)]
)
async def test_a_crash_around_each_effect_ends_in_one_pull_request_and_one_merge(shop, github, running, last):
    github.protect(checks=["test"], strict=True, pulls=last == "merge")
    github.ci = lambda made: github.report(made, "test")
    await shop.open_on(github)
    fault = github.hold("push_branch", after=False)
    (queue,) = await shop.work({"tea": "green"})
    await fault.reached()
    await shop.world.stop("train")
    fault.release(lose=True)

    points = [(operation, after) for operation in ("push_branch", "open_pull", last) for after in (False, True)]
    for operation, after in [*points[1:], ("delete_branch", False)]:
        fault = github.hold(operation, after=after)
        async with running(shop.world):
            await fault.reached()
        fault.release(lose=True)

    await shop.world.start("train")
    assert await shop.landed(queue) == github.tip() == github.pulls[1].merged_as
    await eventually(lambda: github.tip(f"domo/{queue}") is None)
    assert (list(github.pulls), github.merges) == ([1], [1] * (last == "merge"))
    assert git(github.remote, "log", "--format=%(trailers)", "main").count("Domo-Queue") == 1
    assert not (await shop.moves(queue))[-1]["status"]["by_hand"]
    if running is killed:
        log = (shop.world.folder / "train.log").read_text()
        assert ("landing moved" in log, github.token in log) == (True, False)
