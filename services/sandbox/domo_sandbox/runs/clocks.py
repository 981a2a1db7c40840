"""An agent's two time limits: for its silence, and for its step.

They count only time in which the agent could work. So they are advanced tick by tick, which leaves out a freeze of
this machine or process, and they stand still while the engine does not answer, as it would not answer the agent.
"""

import asyncio
import math
import time
from collections.abc import Callable, Iterable

from domo_contracts.errors import Unavailable
from domo_contracts.orders import REPORT_TIME, Lease, StepTask, TimeSoFar
from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import Entry, EntryKind
from domo_runtime.bus import Bus

_TICK_SECONDS = 0.5
_FROZEN_SECONDS = 3
"""A tick that took longer was not lived through."""
_ASK_SECONDS = 5


class Clocks:
    def __init__(self, task: StepTask, bus: Bus, lease: Lease, usage: Callable[[], Usage]) -> None:
        self._task, self._bus, self._lease = task, bus, lease
        self._calls: set[str] = set()
        self._usage, self._used = usage, Usage()
        self._quiet = 0.0
        self.seconds = 0.0
        """How long the agent has run."""

    def hear_output(self) -> None:
        self._quiet = 0

    def follow_calls(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.call_id and entry.kind == EntryKind.TOOL_CALL:
                self._calls.add(entry.call_id)
            elif entry.call_id and entry.kind == EntryKind.TOOL_RESULT:
                self._calls.discard(entry.call_id)
            elif entry.kind == EntryKind.TEXT:
                # The model speaks, so it waits for none of them: they went to the background, or will never report.
                self._calls.clear()

    async def run_out(self) -> tuple[EndCause, str]:
        """Runs the clocks until one has run out, or it is cancelled. Raises `LeaseLost`."""
        asked_at = 0.0
        while True:
            await self._tick()
            if (used := self._usage()) != self._used:  # Codex prints nothing while its model polls a long command.
                self._used, self._quiet = used, 0
            if self._verdict() or self.seconds - asked_at >= _ASK_SECONDS:
                asked_at = self.seconds
                await self._ask_engine()
            if verdict := self._verdict():
                return verdict

    async def _tick(self) -> None:
        began = time.monotonic()
        try:
            await asyncio.sleep(_TICK_SECONDS)
        finally:
            passed = time.monotonic() - began
            is_frozen = passed > _FROZEN_SECONDS
            self.seconds += _TICK_SECONDS if is_frozen else passed
            self._quiet = 0 if is_frozen or self._calls else self._quiet + passed

    async def _ask_engine(self) -> None:
        so_far = TimeSoFar(lease=self._lease, seconds=self.seconds)
        try:
            since_note = (await self._bus.call(REPORT_TIME, so_far)).seconds
        except Unavailable:
            await self._bus.call(REPORT_TIME, so_far, patience=math.inf)
            since_note = 0  # The agent may have spent its silence trying to send one.
        if since_note is not None:
            self._quiet = min(self._quiet, since_note)

    def _verdict(self) -> tuple[EndCause, str] | None:
        agent = self._task.agent.name
        if self.seconds >= self._task.seconds:
            return EndCause.TIMED_OUT, (
                f"Agent {agent} reached the time limit of its step, and was stopped. Its commits are kept. Resume "
                "the queue to let it go on. If steps need longer, split them or raise the setting `step_seconds`."
            )
        if self._quiet >= self._task.silence_seconds:
            return EndCause.SILENT, (
                f"Agent {agent} gave no output and no note for {self._task.silence_seconds:g} seconds, and was "
                "stopped. Its commits are kept. See where its transcript ends, and resume the queue to try again. "
                "If such pauses are normal, raise the setting `silence_seconds`."
            )
        return None
