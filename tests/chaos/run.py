"""One run: the stack, the load and the storm; then the calm; then the checker, as a process of its own."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import httpx
import psutil

from domo_runtime import logs
from domo_runtime.loops import background
from tests.chaos import stack as stacks
from tests.chaos.faults import Storm
from tests.chaos.journal import Journal
from tests.chaos.load import CREDENTIAL, Load
from tests.doubles.hooks import Hooks
from tests.support.waiting import eventually
from tests.train.hosts import certificate, https_host

_START_SECONDS = 300


def run(folder, given):
    """Whether the checker passed it."""
    with ExitStack() as outside:
        logs.configure("info", outside.enter_context((folder / "run.log").open("w")))
        (folder / "remotes").mkdir()
        pem = certificate(folder / "host.pem")
        host = outside.enter_context(https_host(folder / "remotes", pem, CREDENTIAL))
        hooks = outside.enter_context(Hooks())
        threading.Thread(target=hooks.serve_forever, daemon=True).start()
        outside.callback(hooks.shutdown)
        host.handle_error = hooks.handle_error = lambda *_: None  # Their clients die in mid-request.
        env = {
            "train": {"GIT_SSL_CAINFO": str(pem)},
            "engine": {"DOMO_LEASE_SECONDS": str(stacks.LEASE_SECONDS), "DOMO_NOTIFY_SECONDS": "3"},
        }
        return asyncio.run(_run(folder, given, host, hooks, env))


async def _run(folder, given, host, hooks, env):
    journal = Journal(folder / "journal.jsonl")
    async with (
        stacks.running(folder, journal, env) as stack,
        httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as http,
        background() as tasks,
    ):
        load, storm = Load(stack, http, journal, folder, given.seed), Storm(stack, journal)
        async with asyncio.timeout(_START_SECONDS):
            await stack.ready(http)
            await load.prepare(host, hooks)
            await load.join(tasks)

        journal.write("storm", seed=given.seed, faults=given.faults)
        working = tasks.start(load.run(given.load))
        await storm.rage(given, lambda: load.stories.landed)
        journal.write("calm")
        print(f"The faults have stopped, after {storm.count.total()}.", flush=True)
        tasks.start(storm.keep_thawed())
        load.calm.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(given.settle):
                await working
                await eventually(lambda: _is_at_rest(load, hooks), within=given.settle + 1)
                journal.write("rest")
                await _read_screens(stack, load.operator, journal)
        await tasks.cancel()

        journal.write("notified", bodies=[each["message"] for each in hooks.got["phone"]])
        journal.write("survivors", commands=_workers_daemons())
        checker = await asyncio.create_subprocess_exec(
            sys.executable,
            "-m",
            "tests.chaos.checker",
            folder,
            env=os.environ | {"DATABASE_URL": stack.wiring.admin_url},
        )
        passed = await checker.wait() == 0
        if not passed or given.keep:
            _keep_disks(stack, folder)
        return passed


async def _is_at_rest(load, hooks):
    op = load.operator
    await asyncio.sleep(0.5)
    inbox, told = await op.items("/inbox"), " ".join(each["message"] + " " for each in hooks.got["phone"])
    return (
        load.has_heard((await op.get("/room"))["head"])
        and not any(member["behind"] for member in await op.items("/room/members"))
        and not any([await op.items("/runs", state=state) for state in ("waiting", "running", "handing_over")])
        and all(f"/queues/{item['queue']} " in told for item in inbox)
    )


async def _read_screens(stack, op, journal):
    """As they are, and again once every service has lost its memory."""
    journal.write("screens", when="before a restart", **await _screens(op))
    stacks.send(signal.SIGKILL, [each for name in stacks.SERVICES for each in stack.parts[name].processes()[:1]])
    journal.write("screens", when="after a restart", **await _screens(op))


async def _screens(op):
    queues = [*await op.items("/queues"), *await op.items("/queues", kind="cron")]
    cancelled = [await op.get(f"/queues/{each['id']}") for each in queues if each["outcome"] == "cancelled"]
    return {
        "queues": {each["id"]: [each["outcome"], each["steps_used"]] for each in queues},
        "progress": {each["id"]: each["progress"] for each in cancelled},
        "inbox": sorted(item["id"] for item in await op.items("/inbox") if item["queue"]),
        "running": sum((await op.get("/settings"))["running"].values()),
        "runs": sum(day["runs"] for day in (await op.get("/usage"))["items"]),
        "room": (await op.get("/room"))["head"],
        "said": {member["name"]: member["messages"] for member in await op.items("/room/members")},
    }


def _workers_daemons():
    """Each worker leaves one behind, for the cage to end."""
    commands = (" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))
    return [command for command in commands if command.startswith("sleep ")]


def _keep_disks(stack, folder):
    """They end with the run's mount namespace. PostgreSQL's is as a crash would leave it."""
    processes = [process for part in stack.parts.values() for process in part.processes()]
    stacks.send(signal.SIGSTOP, processes)
    try:
        command = ("tar", "--create", "--file", folder / "disks.tar", "--directory", folder / "home", *stack.disks)
        subprocess.run(command, stderr=subprocess.DEVNULL, check=False)
    finally:
        stacks.send(signal.SIGCONT, processes)
