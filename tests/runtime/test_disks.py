"""A full disk is an outage. Here the threshold makes it full; `make chaos` fills real ones."""

import asyncio
import errno
from pathlib import Path

import pytest

from domo_contracts.errors import Unavailable
from domo_runtime import disks
from domo_runtime.git import Git, GitFailed
from domo_runtime.loops import Loop, background
from domo_sandbox.workspaces import hand_over
from domo_train.repositories.store import Repositories
from tests.sandbox.test_service import COMMIT, ended_runs, sandbox, start, workspace_of  # noqa: F401
from tests.support.repositories import checkout, git
from tests.support.waiting import eventually


def overflow(*_):
    Path("/dev/full").write_text("more")


async def test_gits_failure_on_a_full_disk_is_not_the_fault_of_the_work(tmp_path, monkeypatch):
    run = Git(checkout(tmp_path / "shop"))
    with pytest.raises(GitFailed):
        await run("merge", "nothing")
    monkeypatch.setattr(disks, "_LEAST_BYTES", 2**62)
    for failing in (run("merge", "nothing"), run.run("merge", "nothing")):
        with pytest.raises(OSError, match="No space left"):
            await failing
    assert (await run.run("rev-parse", "--quiet", "--verify", "nothing")).code == 1  # An answer, and no failure.


def test_only_a_full_disk_is_an_outage(tmp_path):
    with pytest.raises(Unavailable, match="A disk is full"), disks.full_disk_as_outage():
        overflow()
    with pytest.raises(OSError, match=f"Errno {errno.ENOENT}"), disks.full_disk_as_outage():
        (tmp_path / "missing").read_text()


async def test_a_loop_waits_for_room(log):
    async with background(Loop("writing", lambda: asyncio.to_thread(overflow), every=1).run()):
        await eventually(lambda: "A disk is full" in log.getvalue())
    assert "Traceback" not in log.getvalue()


@pytest.mark.slow
async def test_a_full_disk_costs_no_step_and_no_commit(world, sandbox, monkeypatch, log):  # noqa: F811
    remote = await world.add_project(check="true", landing="auto")
    once = "if [ ! -e ~/go ]; then touch ~/waiting; until [ -e ~/go ]; do sleep 0.05; done; exit 1; fi"
    queue = await start(world, f"{COMMIT} {once}", cap=1)
    home = workspace_of(world, queue) / "home"
    await eventually((home / "waiting").exists)

    with monkeypatch.context() as trains:
        with monkeypatch.context() as sandboxes:
            trains.setattr(disks, "_LEAST_BYTES", 2**62)
            sandboxes.setattr(hand_over, "borrowing", overflow)
            (home / "go").touch()
            await eventually(lambda: "a hand-over waits" in log.getvalue())
        await eventually(lambda: '"status": 503' in log.getvalue())

    landed = await world.operator.until(queue, outcome="landed")
    first = (await ended_runs(world, queue))[0]
    assert (first["cause"], first["detail"].startswith("The sandbox's disk was full.")) == ("lost", True)
    assert (landed["steps_used"], git(remote, "show", "main:work")) == (1, "work\nwork")

    monkeypatch.setattr(Repositories, "of", overflow)
    refusal = await world.operator.refused("GET", f"/queues/{queue}/diff")
    assert (refusal["code"], refusal["detail"][:14]) == ("unavailable", "A disk is full")
    assert "Traceback" not in log.getvalue()
