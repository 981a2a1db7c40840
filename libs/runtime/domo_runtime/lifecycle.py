"""How a program of ours starts and stops."""

import asyncio
import gc
import signal
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, suppress


class CannotStart(Exception):
    """Something that the operator must mend. Its text says what, and is shown without a traceback."""


async def until_signalled(program: AbstractAsyncContextManager[object]) -> None:
    """Enter `program`, and leave it on SIGINT, SIGTERM or SIGHUP, even while it is still starting."""

    async def live() -> None:
        async with program:
            # What starting has made is there to stay. A full collection would stop every request to walk through it.
            gc.collect()
            gc.freeze()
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
