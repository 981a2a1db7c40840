"""A run as the engine hears of it: its session, its transcript, its usage, and last its ending."""

import asyncio
import math
from contextlib import suppress
from dataclasses import replace

import structlog

from domo_contracts import limits
from domo_contracts.errors import DomoError, LeaseLost, Unavailable
from domo_contracts.orders import (
    END_RUN,
    REPORT_USAGE,
    START_SESSION,
    Ending,
    Execute,
    SessionStarted,
    StepTask,
    UsageSoFar,
)
from domo_contracts.runs import EndCause, Usage
from domo_runtime.bus import Bus
from domo_runtime.disks import full_disk_as_outage, is_full
from domo_runtime.git import GitFailed
from domo_runtime.loops import Tasks, background
from domo_runtime.redaction import Redactor
from domo_sandbox.grounds import Grounds
from domo_sandbox.harnesses.driver import Conclusion
from domo_sandbox.runs.attempt import Attempt
from domo_sandbox.runs.transcript import Transcript

log = structlog.get_logger(__name__)

_DETAIL_CHARS = 4_000
_USAGE_SECONDS = 1
_DISK_SECONDS = 1
_FAILURES = (EndCause.FAILED, EndCause.SETUP_FAILED, EndCause.CANNOT_START)
"""On a full disk these are our fault."""


class Run:
    def __init__(self, order: Execute, bus: Bus, grounds: Grounds) -> None:
        self._lease = order.lease
        self._bus = bus
        self._folder, self._disk_was_full = grounds.folder, False
        tokens = (order.task.token, order.task.stand_in) if isinstance(order.task, StepTask) else ()
        self._transcript = Transcript(Redactor([order.ticket, order.proxy_token, *filter(None, tokens)]))
        self._session_id: str | None = None
        self._tasks: Tasks
        self.attempt = Attempt(order, bus, grounds, self._transcript, self._on_session)

    async def carry_out(self) -> None:
        """Waits out any outage of the engine. If it is cancelled, the run is killed and nothing is reported."""
        async with background() as self._tasks:
            sending = self._tasks.start(self._transcript.send(self._bus, self._lease))
            async with background(self._report_usage(), self._watch_disk()):
                conclusion = await self._conclusion()
            self._transcript.close()
            await sending
            ending = Ending(
                lease=self._lease,
                cause=conclusion.cause,
                detail=conclusion.detail and self._transcript.fit(conclusion.detail, _DETAIL_CHARS),
                last_words=self._transcript.fit(conclusion.last_words, limits.TEXT_CHARS),
                usage=conclusion.usage,
                session=conclusion.session,
                seconds=self.attempt.worker.seconds,
                resets_at=conclusion.resets_at,
                commit=self.attempt.commit,
                reading=self.attempt.reading,
            )
            await self._bus.call(END_RUN, ending, patience=math.inf)
        log.info("run ended", run=self._lease.run, cause=ending.cause)

    async def _conclusion(self) -> Conclusion:
        try:
            with full_disk_as_outage():
                conclusion = await self.attempt.conclusion()
        except (DomoError, GitFailed) as error:
            log.warning("a run cannot be prepared", run=self._lease.run, cause=str(error))
            return Conclusion(EndCause.LOST, f"The sandbox could not prepare the run: {error}")
        except Exception as error:
            log.exception("run failed", run=self._lease.run)
            return Conclusion(EndCause.LOST, f"The sandbox failed, and its log has the details: {error!r}")
        if conclusion.cause in _FAILURES and (self._disk_was_full or is_full(self._folder)):
            return replace(conclusion, cause=EndCause.LOST, detail=f"The sandbox's disk was full. {conclusion.detail}")
        return conclusion

    async def _watch_disk(self) -> None:
        """Since there may be room again by the time that the run has failed."""
        while not is_full(self._folder):  # noqa: ASYNC110
            await asyncio.sleep(_DISK_SECONDS)
        self._disk_was_full = True

    async def _report_usage(self) -> None:
        """Each report holds all so far, so one that is lost is made up for by the next."""
        reported = Usage()
        while True:
            await asyncio.sleep(_USAGE_SECONDS)
            if (usage := self.attempt.worker.usage()) != reported:
                with suppress(Unavailable, LeaseLost):
                    await self._bus.call(REPORT_USAGE, UsageSoFar(lease=self._lease, usage=usage))
                    reported = usage

    def _on_session(self, session_id: str) -> None:
        if session_id != self._session_id:
            self._session_id = session_id
            self._tasks.start(self._start_session(session_id))

    async def _start_session(self, session_id: str) -> None:
        with suppress(LeaseLost):
            started = SessionStarted(lease=self._lease, session_id=session_id)
            await self._bus.call(START_SESSION, started, patience=math.inf)
