"""Workers that are silent, slow or over budget are stopped, and keep their commits."""

import asyncio
import signal

import psutil
import pytest

from tests.doubles.model_server import Hold, Run, Say
from tests.e2e.agents import add_cli, causes, commit, deliver, with_each_cli
from tests.support.repositories import git
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SILENCE = 4
COMMIT = commit("work").command


@pytest.fixture
async def remote(world):
    await world.start("sandbox")
    return await world.add_project(check="true", landing="auto")


async def stopped(op, queue, reason, cause):
    """What the inbox says of a queue whose commit `work` has been kept."""
    await op.until(queue, reason=reason)
    assert (await eventually(lambda: causes(op, queue)))[-1] == cause

    async def kept():
        return [file["path"] for file in await op.items(f"/queues/{queue}/diff")] == ["work"]

    await eventually(kept)
    [item] = [item for item in await op.items("/inbox") if item["queue"] == queue]
    return item["detail"]


async def start_script(op, script):
    await op.post("/agents", name="script", harness="command", command=["sh", "-ec", script])
    return await op.start("Work.")


@with_each_cli
async def test_a_silent_worker_is_stopped_but_not_while_its_tool_runs(world, remote, model, harness):
    op = world.operator
    silence = 3 * SILENCE  # A CLI is silent while it starts, which takes seconds on a busy machine.
    await op.patch("/settings", silence_seconds=silence)
    await add_cli(op, harness, model)
    model.next(Run(f"sleep {silence + 2}; {COMMIT}"), Hold(Say("Too late.")))
    model.always(deliver("Done after all."))
    queue = await op.start("Work.")

    detail = await stopped(op, queue, "failed", "silent")

    assert f"no output and no note for {silence} seconds" in detail
    assert "silence_seconds" in detail
    assert (await op.queue(queue))["spent"]["tokens"] == 110
    await op.post(f"/queues/{queue}/resume")
    await op.until(queue, outcome="landed")
    assert git(remote, "show", "main:work") == "work"


@with_each_cli
async def test_a_worker_over_its_token_budget_is_stopped_in_mid_run(world, remote, model, harness):
    op = world.operator
    await add_cli(op, harness, model)
    model.next(commit("work"), Run("true"))
    model.always(deliver("Done after all."))
    queue = await op.propose("Work.")
    await op.post(f"/queues/{queue}/accept", steps_cap=1, budget={"tokens": 200})

    assert "token" in await stopped(op, queue, "budget", "over_budget")

    assert (await op.queue(queue))["spent"]["tokens"] == 220
    assert len(model.requests) == 2
    await op.post(f"/queues/{queue}/accept", steps_cap=1, budget={"tokens": 1000})
    assert (await op.until(queue, outcome="landed"))["spent"]["tokens"] == 440
    assert git(remote, "show", "main:work") == "work"


async def test_claude_code_is_stopped_when_its_money_is_spent(world, remote, model):
    op = world.operator
    await add_cli(op, "claude", model)
    model.always(commit("work"), *[Run("true")] * 20)
    queue = await op.propose("Work.")
    await op.post(f"/queues/{queue}/accept", steps_cap=1, budget={"usd": 0.001})

    assert "budget" in await stopped(op, queue, "budget", "over_budget")

    assert (await op.queue(queue))["spent"]["usd"] >= 0.001
    assert len(model.requests) < 10


async def test_notes_and_output_break_the_silence_and_the_step_limit_still_binds(world, remote):
    op, limit = world.operator, 3 * SILENCE
    await op.patch("/settings", silence_seconds=SILENCE, step_seconds=limit)
    notes = f"for _ in $(seq {SILENCE + 1}); do domo-door note Busy >/dev/null; sleep 1; done"
    farewell = f"trap '{COMMIT}; exit' INT"
    queue = await start_script(op, f"{farewell}; {notes}; while :; do printf . >&2; sleep 1; done")

    assert "step_seconds" in await stopped(op, queue, "failed", "timed_out")

    assert (await op.queue(queue))["spent"]["seconds"] >= limit


async def test_neither_an_outage_nor_a_freeze_of_ours_counts_against_the_worker(world, remote):
    op = world.operator
    await op.patch("/settings", silence_seconds=SILENCE)
    queue = await start_script(
        op, f"echo $PPID > ~/p; mv ~/p ~/parent; until [ -e ~/go ]; do sleep 0.1; done; {COMMIT}"
    )
    home = world.wiring.home.path / f"sandbox/work/{queue}/home"
    await eventually((home / "parent").exists)
    sandbox = psutil.Process(int((home / "parent").read_text())).parent()

    # What is tested is that time passes and nothing happens, so there is no condition to wait on.
    sandbox.send_signal(signal.SIGSTOP)
    await asyncio.sleep(SILENCE + 1)
    sandbox.send_signal(signal.SIGCONT)
    await asyncio.sleep(1)
    await world.stop("engine")
    await asyncio.sleep(SILENCE + 1)
    await world.start("engine")
    (home / "go").touch()

    landed = await op.until(queue, outcome="landed")
    assert await causes(op, queue) == ["finished"]
    assert landed["spent"]["seconds"] < 2 * SILENCE
