"""Waiting on a condition."""

import asyncio
import inspect
import time


async def eventually(condition, *, within=60):
    """The first truthy value of `condition()`, which may be async. An `AssertionError` in it counts as not yet."""
    deadline = time.monotonic() + within
    while True:
        try:
            value = condition()
            value = await value if inspect.isawaitable(value) else value
            assert value, f"still {value!r} after {within} seconds"
            return value
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.02)
