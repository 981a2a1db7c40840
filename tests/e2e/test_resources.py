"""Runs that pass a limit on memory, processes, disk or output. The limits are tens of MB and tens of processes."""

import asyncio
from pathlib import Path

import pytest

from tests.doubles.model_server import Run
from tests.e2e.agents import add_cli, causes, commit, deliver, with_each_cli
from tests.support.repositories import git

LIMITS = {"memory_mb": 40, "processes": 20, "disk_mb": 8, "output_mb": 1}
COMMIT = commit("work").command
HOG = "{ head -c 60M /dev/zero; sleep 600; } | tail"
EXCESSES = {
    "memory_limit": (f"(setsid sh -c '{HOG}' &)", "Most of that was `tail` (", "40 MB", "--memory-mb"),
    "process_limit": ("for n in $(seq 30); do (setsid sleep 600 &); done", "`sleep` (3", "20", "--processes"),
    "disk_limit": ("mkdir build; head -c 12M /dev/zero > build/big", "`checkout/build` (13 MB)", "8 MB", "--disk-mb"),
    "output_limit": ("yes $(seq 200) | head -c 2M", "it printed 2 MB", "1 MB", "--output-mb"),
}


async def start(op, name, script, **fields):
    await op.post("/agents", name=name, harness="command", command=["sh", "-ec", script])
    return await op.start("Work.", agent=name, **fields)


async def held(op, queue):
    """What the inbox says."""
    await op.until(queue, reason="failed")
    [item] = await op.items("/inbox", queue=queue)
    return item["detail"]


async def test_workers_past_a_limit_are_stopped_with_that_cause_while_a_neighbour_finishes(world):
    op = world.operator
    await world.start("sandbox")
    remote = await world.add_project(check="true", landing="auto", **LIMITS)
    await op.patch("/settings", external_slots=5)
    waits = "until [ -e $TMPDIR/go ]; do sleep 0.2; done"
    neighbour = await start(op, "neighbour", f"{waits}; {commit('calm').command}")
    again = "if [ -e work ]; then cat > told; sleep 1.5; rm -rf build; git add told; git commit -qm told; exit; fi"
    queues = {
        cause: await start(op, cause, f"{again}; {COMMIT}; {script}; sleep 600")
        for cause, (script, *_) in EXCESSES.items()
    }

    for cause, (_, used, allowed, option) in EXCESSES.items():
        detail, queue = await held(op, queues[cause]), queues[cause]
        assert await causes(op, queue) == [cause]
        assert f"Agent {cause} was stopped at the {cause.replace('_', ' ')}" in detail
        assert used in detail
        assert f"project shop allows {allowed}." in detail
        assert f"`domo projects set shop {option} " in detail
        assert [file["path"] for file in await op.items(f"/queues/{queue}/diff")] == ["work"]
    assert await causes(op, neighbour) == []
    (Path(world.wiring.sandbox().env["DOMO_SANDBOX_DIR"]) / f"work/{neighbour}/tmp/go").touch()

    # Its workspace is still too large, for longer than a sample takes.
    await op.post(f"/queues/{queues['disk_limit']}/resume")
    await asyncio.gather(*(op.until(queue, outcome="landed") for queue in (neighbour, queues["disk_limit"])))
    assert await causes(op, neighbour) == ["finished"]
    assert "They may take 8 MB" in git(remote, "show", "main:told")
    assert (await op.queue(queues["disk_limit"]))["steps_used"] == 1


@pytest.mark.slow
async def test_setup_and_checks_past_a_limit_wait_for_the_operator(world):
    op = world.operator
    await world.start("sandbox")
    noisy, large = "yes $(seq 200) | head -c 2M", "[ -e small ] || head -c 30M /dev/zero > big"
    await world.add_project(setup=noisy, check=large, landing="auto", **LIMITS)
    queue = await start(op, "script", f"if [ -e work ]; then {commit('small').command}; else {COMMIT}; fi")

    assert f"The setup command `{noisy}` was stopped at the output limit" in await held(op, queue)
    await op.patch("/projects/shop", output_mb=4)
    await op.post(f"/queues/{queue}/resume")

    detail = await held(op, queue)
    assert detail.startswith("The check has no result. The check command `")
    assert "was stopped at the disk limit: its workspace took 17 MB" in detail

    await op.post(f"/queues/{queue}/messages", text="Make the check need less.")
    await op.until(queue, outcome="landed")
    ended = [run["cause"] for run in await op.items("/runs", queue=queue)]
    assert ended == ["output_limit", "finished", "disk_limit", "finished", "finished"]


@pytest.mark.slow
@pytest.mark.exhaustive
@with_each_cli
async def test_a_real_cli_that_was_killed_at_a_limit_goes_on_in_its_session(world, model, harness):
    op = world.operator
    await world.start("sandbox")
    remote = await world.add_project(check="true", landing="auto", processes=150)
    await add_cli(op, harness, model)
    model.next(commit("work"), Run("for n in $(seq 150); do sleep 600 & done; wait"))
    model.always(deliver("Done after all."))
    queue = await op.start("Work.")

    assert "Most of that was `sleep` (" in await held(op, queue)
    await op.post(f"/queues/{queue}/resume")
    await op.until(queue, outcome="landed")

    first, second = (run for run in await op.items("/runs", queue=queue) if run["step"])
    assert (first["cause"], first["session_id"]) == ("process_limit", second["session_id"])
    assert git(remote, "show", "main:work") == "work"
