"""Waiting on a condition."""

import asyncio
import inspect
import time

from domo_runtime.loops import backoff


async def eventually(condition, *, within=60):
    """The first truthy value of `condition()`, which may be async. An `AssertionError` in it counts as not yet."""
    deadline = time.monotonic() + within
    pauses = backoff(0.02, 0.2)  # Asking is work too, on the same processors as what is waited for.
    while True:
        try:
            value = condition()
            value = await value if inspect.isawaitable(value) else value
            assert value, f"still {value!r} after {within} seconds"
            return value
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(next(pauses))
