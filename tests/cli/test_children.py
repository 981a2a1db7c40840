"""Keeping a part of the stack alive."""

import errno
import shutil

from domo_cli.stack import children
from domo_cli.stack.children import Program, supervised
from domo_cli.stack.home import Home
from tests.support.waiting import eventually

SLEEPER = Program("sleeper", (shutil.which("sleep"), "600"), {})


async def ready():
    return True


async def kill_and_see_it_back(child):
    dead = child.process
    dead.kill()
    await eventually(lambda: child.process is not dead, within=30)


async def test_a_part_is_still_started_again_after_the_disk_was_full(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(children, "_PAUSE_SECONDS", (0.01, 0.01))
    async with supervised(SLEEPER, Home(tmp_path), ready) as child:
        monkeypatch.setattr(children, "write_private", full)
        await kill_and_see_it_back(child)
        await kill_and_see_it_back(child)


async def test_a_part_that_ran_steadily_is_not_kept_waiting_for_its_earlier_deaths(tmp_path, monkeypatch):
    monkeypatch.setattr(children, "backoff", lambda *_: iter((0.01, 3600)))
    monkeypatch.setattr(children, "_STEADY_SECONDS", 0)
    async with supervised(SLEEPER, Home(tmp_path), ready) as child:
        await kill_and_see_it_back(child)
        await kill_and_see_it_back(child)
