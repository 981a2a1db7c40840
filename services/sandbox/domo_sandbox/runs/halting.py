"""Ends a run early, at whatever point it is."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from domo_contracts.runs import EndCause
from domo_sandbox.harnesses.driver import RunRefused

T = TypeVar("T")

_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Halt:
    """Why a run must end early."""

    cause: EndCause
    detail: str | None
    grace_seconds: float = _GRACE_SECONDS
    """Between SIGINT and the kill."""


class Halting:
    """One run's. The first halt stands."""

    def __init__(self) -> None:
        self.asked: asyncio.Future[Halt] = asyncio.get_running_loop().create_future()

    def halt(self, halt: Halt) -> None:
        if not self.asked.done():
            self.asked.set_result(halt)

    def refuse_if_halted(self) -> None:
        if self.asked.done():
            raise RunRefused(self.asked.result().cause, self.asked.result().detail or "")

    async def unless_halted(self, work: Coroutine[Any, Any, T]) -> T:
        """A halt cancels the work, and raises `RunRefused`."""
        task = asyncio.create_task(work)
        either: list[asyncio.Future[Any]] = [task, self.asked]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
            await asyncio.wait([task])
        if task.cancelled():
            self.refuse_if_halted()
        return task.result()
