"""How a program of ours starts and stops."""

import asyncio
import gc
import resource
import signal
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, suppress

OPEN_FILES = 65_536
"""A shell's usual 1,024 would be used up by two runs' downloads, each of which holds two in egress."""


class CannotStart(Exception):
    """Something that the operator must mend. Its text says what, and is shown without a traceback."""


async def until_signalled(program: AbstractAsyncContextManager[object]) -> None:
    """Enter `program`, and leave it on SIGINT, SIGTERM or SIGHUP, even while it is still starting."""
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual, min(most, OPEN_FILES)), most))

    async def live() -> None:
        async with program:
            # What starting has made is there to stay. A full collection would stop every request to walk through it.
            gc.collect()
            gc.freeze()
            # A page makes thousands of objects. At Python 3.11's 700, one in fifteen would wait for a full collection.
            gc.set_threshold(5000)
            await asyncio.Future()

    await unless_signalled(live())


async def unless_signalled(work: Coroutine[object, object, None]) -> None:
    """Do `work`, and cancel it on SIGINT, SIGTERM or SIGHUP."""
    task = asyncio.create_task(work)

    def stop() -> None:
        # A second signal must not cut the clean-up short.
        if not task.cancelling():
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Leave `nohup` in force.
            asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await task
