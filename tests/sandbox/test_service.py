"""The sandbox among the real services. Each agent is a shell script."""

import asyncio
import os
import signal
from contextlib import AsyncExitStack
from functools import partial

import psutil
import pytest

import domo_train.main
from domo_contracts.calls import GATEWAY
from domo_contracts.settings import CHANGE_SETTINGS, SettingsChange
from domo_sandbox.main import running
from domo_sandbox.settings import SandboxSettings
from domo_sandbox.workspaces import folders
from domo_train.serving.server import GitServer
from tests.support.repositories import git
from tests.support.servers import bus_as
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

KEY = "sk-not-a-real-key-0123456789"
COMMIT = "echo work >> work; git add work; git commit -qm work\n"
# Only the first run lingers. It names its daemon, and ends when the test makes the file `go`.
LINGER = """
if [ ! -e ~/daemon ]; then
    setsid sleep 200 & echo $! > ~/starting; mv ~/starting ~/daemon
    until [ -e ~/go ]; do sleep 0.05; done
fi
"""


@pytest.fixture
async def sandbox(world):
    """In the test's own process, with the settings that `domo up` gives. Closing it stops the service."""
    env = world.wiring.sandbox().env
    settings = SandboxSettings(
        nats_url=env["DOMO_NATS_URL"],
        nats_password=env["DOMO_NATS_PASSWORD"],
        sandbox_dir=env["DOMO_SANDBOX_DIR"],
        door_url=env["DOMO_DOOR_URL"],
        egress_url=env["DOMO_EGRESS_URL"],
        stack_ports=(world.wiring.options.port,),
        private_paths=(world.wiring.home.path,),
    )
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(running(settings))
        await eventually(lambda: world.operator.items("/sandboxes"))
        yield stack


@pytest.fixture
async def short_leases(world):
    await world.restart("engine", lease_seconds=3)


async def start(world, script, *steps, secrets=None, cap=10):
    command = ["sh", "-ec", script]
    await world.operator.post("/agents", name="script", harness="command", command=command, secrets=secrets or {})
    return await world.operator.start(*(steps or ["Work."]), agent="script", cap=cap)


async def ended_runs(world, queue, count=1):
    async def enough():
        runs = await world.operator.items("/runs", queue=queue, state="ended")
        return len(runs) >= count and runs

    return await eventually(enough)


async def printed(world, queue):
    return "".join(entry["text"] for entry in await world.operator.transcript(queue) if entry["kind"] == "output")


def workspace_of(world, queue):
    return world.wiring.home.path / "sandbox/work" / str(queue)


async def daemon_of(world, queue):
    file = workspace_of(world, queue) / "home/daemon"
    await eventually(file.exists)
    return psutil.Process(int(file.read_text()))


async def test_a_queue_is_set_up_once_run_checked_afresh_and_landed(world, sandbox):
    no_secrets = '[ -z "$API_KEY$DOMO_TOKEN" ]'
    remote = await world.add_project(
        setup=f"{no_secrets} && echo once >> ~/set-up",
        check=f'{no_secrets} && [ ! -e stray -a ! -e ~/stray -a "$(cat ~/set-up)" = once ] && cat work && chmod 500 .',
        landing="auto",
    )
    await world.operator.put("/secrets/key", value=KEY)
    script = f"""
        head -c 1500000 /dev/urandom > big; git add big; {COMMIT} touch stray ~/stray
        cat ~/set-up; echo "$API_KEY $DOMO_TOKEN"; grep -q 'Second' && echo second; domo-door deliver --brief Done
    """
    queue = await start(world, script, "First.", "Second.", secrets={"API_KEY": "key"})
    await world.operator.until(queue, outcome="landed")

    assert git(remote, "show", "main:work") == "work\nwork"
    entries = await world.operator.transcript(queue)
    assert entries[0]["kind"] == "prompt"
    assert [entry["text"].split()[:2] for entry in entries if entry["kind"] == "notice"] == [
        *(["Making", "a"], ["Running", "setup:"], ["Running", "setup:"], ["Running", "check:"])
    ]
    output = await printed(world, queue)
    assert output.count("once\n[redacted] [redacted]\n") == 2
    assert "once\nonce" not in output
    assert "second\n" in output
    assert not list((world.wiring.home.path / "sandbox/scratch").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [(6, True)], indirect=True, ids=["abi-6"])
async def test_a_project_gets_unix_sockets_on_an_older_kernel_only_by_asking_and_its_runs_say_so(
    kernel, world, sandbox
):
    assert world.wiring.sandbox().env["DOMO_LANDLOCK_ABI"] == "6"
    await world.add_project()
    op = world.operator
    refused = await start(world, "python3 -c 'import socket; socket.socket(socket.AF_UNIX)' && echo opened")
    await ended_runs(world, refused)
    await op.patch("/projects/shop", unix_sockets=True)
    allowed = await op.start("Work.", agent="script")
    await ended_runs(world, allowed)

    assert "Permission denied" in await printed(world, refused)
    assert await printed(world, allowed) == "opened\n"
    told = ["The project allows Unix sockets" in str(await op.transcript(queue)) for queue in (refused, allowed)]
    assert told == [False, True]


async def test_a_run_cannot_read_the_stack_call_the_gateway_or_push(world, sandbox):
    remote = await world.add_project()
    home = world.wiring.home.path
    (home / "passwords.json").chmod(0o644)
    await world.operator.put(
        "/roles/worker-external", read_paths=[str(world.folder)], ports=[world.wiring.options.port]
    )
    door = world.door_url.replace("//", "//x:$DOMO_TOKEN@")
    script = f"""
        {COMMIT}
        try() {{ name=$1; shift; if "$@" >/dev/null 2>&1; then echo "can $name"; fi; }}
        try passwords cat {home}/passwords.json
        try gateway bash -c 'exec 3<>/dev/tcp/127.0.0.1/{world.wiring.options.port}'
        try door domo-door assignment
        try push-to-remote git push {remote} HEAD:main
        try push-to-door git push "{door}/git/shop.git" HEAD:refs/queues/1
    """
    queue = await start(world, script)
    await ended_runs(world, queue)
    assert await printed(world, queue) == "can door\n"


async def test_what_the_operator_must_mend_is_named_and_costs_no_step(world, sandbox):
    remote = await world.add_project(setup="echo no compiler; exit 3", command_seconds=1)
    remote.rename(remote.with_name("away"))
    queue = await start(world, COMMIT)
    seen = 0

    async def stops_with(cause, *words):
        nonlocal seen
        seen += 1
        run = (await ended_runs(world, queue, seen))[-1]
        assert run["cause"] == cause
        assert all(word in run["detail"] for word in words), run["detail"]
        await world.operator.until(queue, reason="failed", steps_used=0)

    async def mend(method, path, **change):
        await method(path, **change)
        await world.operator.post(f"/queues/{queue}/resume")

    await stops_with("cannot_start", "shop.git")
    remote.with_name("away").rename(remote)
    await world.operator.post(f"/queues/{queue}/resume")
    await stops_with("setup_failed", "`echo no compiler; exit 3`", "code 3", "\nno compiler")
    await mend(world.operator.patch, "/projects/shop", setup="installed-at-home")
    await stops_with("setup_failed", "code 127", "`installed-at-home` is not installed")
    await mend(world.operator.patch, "/projects/shop", setup="sleep 100")
    await stops_with("setup_failed", "did not finish in 1 seconds")
    await world.operator.patch("/projects/shop", setup=None)
    await mend(world.operator.put, "/roles/worker-external", read_paths=[str(world.wiring.home.path / "train")])
    await stops_with("cannot_start", "No worker may read", "worker-external")
    await world.operator.put("/roles/worker-external", read_paths=[])
    await mend(world.operator.patch, "/agents/script", command=["./missing"])
    await stops_with("cannot_start", "./missing")
    await world.operator.put("/secrets/gone", value=KEY)
    await world.operator.patch("/agents/script", command=["sh", "-ec", COMMIT], secrets={"API_KEY": "gone"})
    await world.operator.delete("/secrets/gone")
    await world.operator.post(f"/queues/{queue}/resume")
    await stops_with("cannot_start", "gone")
    await mend(world.operator.patch, "/agents/script", secrets={})
    assert (await ended_runs(world, queue, seen + 1))[-1]["cause"] == "finished"


async def test_a_pause_interrupts_the_run_and_keeps_its_commits(world, sandbox):
    await world.add_project()
    queue = await start(world, f"trap 'echo interrupted; exit 0' INT; {COMMIT} {LINGER}")
    daemon = await daemon_of(world, queue)
    await world.operator.post(f"/queues/{queue}/pause")
    [run] = await ended_runs(world, queue)
    assert (run["cause"], await printed(world, queue), daemon.is_running()) == ("stopped", "interrupted\n", False)
    assert run["commit"]


async def test_a_lost_workspace_goes_on_from_its_last_commit(world, sandbox):
    await world.add_project()
    queue = await start(world, f"{COMMIT} cat work", "One.", "Two.", cap=1)
    await world.operator.until(queue, reason="step_cap")
    await folders.remove(workspace_of(world, queue))
    await world.operator.post(f"/queues/{queue}/accept", steps_cap=2)
    await ended_runs(world, queue, 2)
    assert await printed(world, queue) == "work\n" + "work\nwork\n"


async def test_a_run_and_its_hand_over_sit_out_an_outage(world, sandbox):
    await world.add_project()
    queue = await start(world, f"{LINGER} {COMMIT} echo during")
    daemon = await daemon_of(world, queue)
    await world.stop("engine")
    await world.stop("door")
    (workspace_of(world, queue) / "home/go").touch()
    await eventually(lambda: not daemon.is_running())
    await world.start("engine")
    await eventually((world.wiring.home.path / "sandbox/scratch/1/refs/heads/taken").exists)
    await world.start("door")
    [run] = await ended_runs(world, queue)
    assert (run["cause"], await printed(world, queue)) == ("finished", "during\n")
    assert run["commit"]


async def test_a_run_is_renewed_until_its_lease_is_lost_and_then_killed(world, short_leases, sandbox):
    await world.add_project()
    queue = await start(world, LINGER)
    daemon = await daemon_of(world, queue)
    leases = set()

    async def renewed():
        leases.update(await world.sql("SELECT lease_until FROM engine.runs"))
        return len(leases) > 1

    await eventually(renewed)
    await world.sql("UPDATE engine.runs SET epoch = epoch + 1")
    await eventually(lambda: not daemon.is_running(), within=20)
    assert [run["cause"] for run in await ended_runs(world, queue, 2)] == ["lost", "finished"]


async def test_stopping_the_service_ends_its_runs_and_reports_them_as_lost(world, sandbox):
    await world.add_project()
    queue = await start(world, f"trap '' INT TERM; {LINGER}")
    daemon = await daemon_of(world, queue)
    await asyncio.wait_for(sandbox.aclose(), 15)
    [run] = await world.operator.items("/runs", queue=queue)
    assert (run["cause"], run["detail"], daemon.is_running()) == ("lost", "The sandbox was shut down.", False)


async def test_after_kill_9_the_step_runs_again_in_its_session_and_is_charged_once(world):
    await world.start("sandbox")
    await world.add_project()
    queue = await start(world, f"[ -e ~/daemon ] || touch .git/index.lock; {LINGER} {COMMIT}")
    daemon = await daemon_of(world, queue)
    await eventually(lambda: world.sql("SELECT 1 FROM engine.runs WHERE session_id IS NOT NULL"))
    os.kill(world.services["sandbox"].process.pid, signal.SIGKILL)
    lost, finished = await ended_runs(world, queue, 2)
    assert (await world.operator.queue(queue))["steps_used"] == 1
    assert (lost["cause"], finished["cause"], lost["session_id"]) == ("lost", "finished", finished["session_id"])
    assert not daemon.is_running()


async def test_a_killed_supervisor_neither_fails_a_step_nor_turns_a_check_red(world, sandbox):
    await world.add_project(check=LINGER, landing="auto")
    queue = await start(world, f"{LINGER} {COMMIT}")
    (await daemon_of(world, queue)).parent().parent().kill()

    async def checking(run):
        home = world.wiring.home.path / f"sandbox/scratch/{run}/home"
        await eventually((home / "daemon").exists)
        return home

    psutil.Process(int((await checking(3) / "daemon").read_text())).parent().parent().kill()
    (await checking(4) / "go").touch()
    await world.operator.until(queue, outcome="landed", steps_used=1)
    assert [run["cause"] for run in await ended_runs(world, queue, 4)] == ["lost", "finished", "lost", "finished"]


async def test_commits_that_the_train_refuses_are_not_tried_for_ever(world, sandbox, monkeypatch):
    # A train that is stricter than the sandbox, as one of another version may be.
    monkeypatch.setattr(domo_train.main, "GitServer", partial(GitServer, pack_bytes=10_000))
    await world.restart("train")
    await world.add_project()
    queue = await start(world, "head -c 100000 /dev/urandom > large; git add large; git commit -qm large", cap=1)
    [run] = await ended_runs(world, queue)
    assert "The train refuses them" in run["detail"]
    assert "exceeds the limit" in run["detail"]


async def test_a_red_check_and_a_broken_repository_go_back_to_the_agent(world, sandbox):
    await world.add_project(check="seq 100000; echo the test is red; exit 1")
    script = f"""
        prompt=$(cat)
        if [ -e .git.away ]; then echo "$prompt" | grep -o 'not a git repository'; mv .git.away .git; {COMMIT}
        elif [ ! -e work ]; then mv .git .git.away
        else echo "$prompt" | grep -o 'the test is red$'; domo-door deliver --blocked --brief 'What now?'; fi
    """
    queue = await start(world, script)
    await world.operator.until(queue, reason="question")
    runs = await ended_runs(world, queue, 4)
    assert [(run["kind"], run["cause"]) for run in runs][2] == ("check", "failed")
    assert (await printed(world, queue)).startswith("not a git repository\n")
    assert (await world.operator.items(f"/runs/{runs[3]['id']}/transcript"))[1]["text"].startswith("the test is red")


async def test_a_check_that_never_ends_is_red_and_says_so(world, sandbox):
    await world.add_project(check="echo stuck here; sleep 200", command_seconds=2, landing="auto")
    queue = await start(world, COMMIT, cap=1)

    repair = (await world.operator.until(queue, reason="step_cap"))["steps"][-1]["prompt"]

    assert [run["cause"] for run in await ended_runs(world, queue, 2)] == ["finished", "timed_out"]
    assert "did not finish in 2 seconds" in repair
    assert "stuck here" in repair


async def test_a_run_that_finds_the_vault_locked_waits_for_it_at_no_charge(world, sandbox):
    await world.add_project()
    await world.operator.put("/secrets/key", value=KEY)
    await world.operator.patch("/settings", external_slots=0)
    queue = await start(world, f'[ "$API_KEY" = {KEY} ]', secrets={"API_KEY": "key"}, cap=1)
    # The engine offers no run while it knows the vault to be locked, so this one must begin while the vault is away.
    await world.stop("vault")
    async with bus_as(world.wiring, GATEWAY) as bus:
        await bus.call(CHANGE_SETTINGS, SettingsChange(external_slots=1))
    await eventually(lambda: world.sql("SELECT 1 FROM engine.runs WHERE state = 'running'"))
    await world.start("vault")

    assert (await world.operator.until(queue, reason="vault_locked"))["steps_used"] == 0
    await world.operator.log_in()

    await world.operator.until(queue, outcome="done")
    assert {run["cause"] for run in await ended_runs(world, queue)} == {"vault_locked", "finished"}
