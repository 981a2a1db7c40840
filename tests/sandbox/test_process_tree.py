"""No process outlives its run. Each test's processes share a lock, which is free only when the last of them is gone."""

import asyncio
import fcntl
import os
import signal
import sys
from contextlib import closing

import psutil
import pytest

from domo_sandbox.cage.cages import Cages, Job, SupervisorKilled
from tests.sandbox.kernels import EVERY_ABI
from tests.support.waiting import eventually

pytestmark = EVERY_ABI

DAEMONS = """
exec 9>lock; flock 9
(trap '' INT TERM HUP; setsid env -i sh -c 'sleep 100 & sleep 100' &)
nohup sleep 100 >/dev/null 2>&1 &
echo $PPID > starting; mv starting supervisor
"""
HOPPER = """
#include <time.h>
#include <unistd.h>
int main(void) { for (time_t end = time(0) + 20; time(0) < end; setsid()) if (fork() > 0) _exit(0); }
"""
SERVICE = """
import asyncio, pathlib, sys
from domo_sandbox.cage.cages import Cages, Job
from domo_sandbox.cage.policy import Policy
async def main(work):
    job = Job(("sh", "-c", sys.argv[2]), Policy(work, work, work, write=[work]))
    async with Cages(work.parent).started(job, print, print) as caged:
        await caged.exited.wait()
asyncio.run(main(pathlib.Path(sys.argv[1])))
"""


def all_gone(yard):
    with (yard.work / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


async def supervisor_of(yard):
    await eventually((yard.work / "supervisor").exists)
    assert not all_gone(yard)
    return psutil.Process(int((yard.work / "supervisor").read_text()))


async def service_with_daemons(yard):
    return await asyncio.create_subprocess_exec(sys.executable, "-c", SERVICE, yard.work, DAEMONS + "sleep 100")


async def test_daemons_die_when_the_command_ends(yard):
    assert (await yard.run(DAEMONS + "exit 7")).code == 7
    assert all_gone(yard)


async def test_the_supervisor_catches_processes_that_keep_changing_their_id(yard):
    # By hand, so that the service's own sweep cannot make up for the supervisor.
    await yard.run("cc -x c - -o hop", stdin=HOPPER.encode())
    script = "exec 9>lock; flock 9; ./hop; ./hop; ./hop"
    launcher = await asyncio.create_subprocess_exec(*yard.cages.command(yard.policy(), ("sh", "-ec", script)))
    assert await asyncio.wait_for(launcher.wait(), 15) == 0
    assert all_gone(yard)


async def test_a_cancelled_run_is_dead_before_the_cancellation_returns(yard):
    run = asyncio.create_task(yard.run(DAEMONS + "sleep 100"))
    await supervisor_of(yard)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert all_gone(yard)


async def test_an_interrupt_lets_the_command_say_goodbye(yard):
    output = bytearray()
    job = Job(("sh", "-c", f"trap 'echo bye; exit 3' INT; {DAEMONS} sleep 100 & wait"), yard.policy())
    async with yard.cages.started(job, output.extend, output.extend) as caged:
        await supervisor_of(yard)
        caged.interrupt()
        await caged.exited.wait()
    assert (caged.exit_code, output, all_gone(yard)) == (3, b"bye\n", True)


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
async def test_a_signal_is_reported_as_the_commands_own(yard, number):
    assert (await yard.run(f"kill -{number:d} $$")).code == -number


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
async def test_the_tree_dies_when_its_supervisor_is_killed(yard, number):
    run = asyncio.create_task(yard.run(DAEMONS + "sleep 100"))
    (await supervisor_of(yard)).send_signal(number)
    with pytest.raises(SupervisorKilled):
        await run
    assert all_gone(yard)


async def test_the_tree_dies_when_the_service_is_killed(yard):
    service = await service_with_daemons(yard)
    await supervisor_of(yard)
    service.kill()
    await service.wait()
    await eventually(lambda: all_gone(yard), within=20)


async def test_the_next_start_ends_its_own_leftovers_and_no_others(yard):
    service = await service_with_daemons(yard)
    supervisor = await supervisor_of(yard)
    # Stopped first, so that neither can clean up after the other.
    os.kill(service.pid, signal.SIGSTOP)
    supervisor.kill()
    service.kill()
    await service.wait()

    with closing(Cages(yard.folder("another-stack"))) as another:
        await another.end_leftovers()
    assert not all_gone(yard)
    await yard.cages.end_leftovers()
    assert all_gone(yard)
