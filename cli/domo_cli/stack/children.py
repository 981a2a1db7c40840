"""The processes that `domo up` starts: each is restarted if it dies, and ended when the stack stops or starts."""

import asyncio
import json
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import structlog

from domo_cli.stack.home import Home, write_private
from domo_runtime.lifecycle import CannotStart
from domo_runtime.loops import background, backoff

log = structlog.get_logger(__name__)

_START_SECONDS = 120
"""PostgreSQL may have a long log to replay."""
_STOP_SECONDS = 15
_PAUSE_SECONDS = (0.5, 10)
_STEADY_SECONDS = 10
"""A part that has lived this long was not failing to start, so the pause before its next start is the shortest."""


@dataclass(frozen=True)
class Program:
    name: str
    argv: Sequence[str | Path]
    env: Mapping[str, str] = field(repr=False)
    stop_signal: signal.Signals = signal.SIGTERM
    user: tuple[int, int] | None = None
    reachable: Sequence[Path] = ()
    """What `user` must be able to walk to."""
    log_file: Path | None = None
    """Default: our own standard error."""

    async def start(self) -> asyncio.subprocess.Process:
        options = {
            "signal": self.stop_signal,
            "parent": os.getpid(),
            "user": self.user,
            "reachable": [str(path) for path in self.reachable],
        }
        with ExitStack() as stack:
            output = stack.enter_context(self.log_file.open("ab")) if self.log_file else None
            # In a session of its own, Ctrl-C does not reach it, and we stop the parts in order.
            return await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-m", "domo_cli.stack.spawn", json.dumps(options), *self.argv),
                env=self.env,
                cwd="/",
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def failure(self, what: str) -> CannotStart:
        if not self.log_file:
            return CannotStart(f"{self.name} {what}. Its last words are above.")
        ending = "\n".join(self.log_file.read_text(errors="replace").splitlines()[-8:])
        return CannotStart(f"{self.name} {what}. The end of {self.log_file}:\n{ending}")


class Child:
    def __init__(self, program: Program, home: Home, before_start: Callable[[], None] | None) -> None:
        self._program = program
        self._record = home.folder("run") / f"{program.name.lower()}.json"
        self._before_start = before_start
        self.process: asyncio.subprocess.Process

    async def start(self) -> None:
        await asyncio.to_thread(self._end_leftover)
        if self._before_start:
            await asyncio.to_thread(self._before_start)
        self.process = await self._program.start()
        with suppress(psutil.NoSuchProcess):
            started = psutil.Process(self.process.pid).create_time()
            write_private(self._record, json.dumps({"pid": self.process.pid, "started": started}))

    def _end_leftover(self) -> None:
        if not self._record.exists():
            return
        record = json.loads(self._record.read_text())
        with suppress(psutil.NoSuchProcess):
            leftover = psutil.Process(record["pid"])
            # The id may have passed to a stranger. The start time is derived from the wall clock, so it can drift.
            if abs(leftover.create_time() - record["started"]) < 2:
                for number in (self._program.stop_signal, signal.SIGKILL):
                    leftover.send_signal(number)
                    if _ends(leftover):
                        break

    async def keep_alive(self) -> None:
        delays = backoff(*_PAUSE_SECONDS)
        while True:
            began = time.monotonic()
            code = await self.process.wait()
            if time.monotonic() - began > _STEADY_SECONDS:
                delays = backoff(*_PAUSE_SECONDS)
            log.warning("a part of the stack ended, and is started again", part=self._program.name, exit=code)
            await asyncio.sleep(next(delays))
            try:
                await self.start()
            except OSError as error:  # Such as a full disk, which may also be why it ended.
                log.warning("a part of the stack has not started cleanly", part=self._program.name, cause=str(error))

    async def stop(self) -> None:
        with suppress(ProcessLookupError):
            self.process.send_signal(self._program.stop_signal)
            try:
                await asyncio.wait_for(self.process.wait(), _STOP_SECONDS)
            except TimeoutError:
                self.process.kill()
                await self.process.wait()
        self._record.unlink(missing_ok=True)


def _ends(process: psutil.Process) -> bool:
    """Wait for a process that is not our child. In a container nobody may reap it, so a zombie counts as ended."""
    for _ in range(_STOP_SECONDS * 20):
        if process.status() == psutil.STATUS_ZOMBIE or not psutil.wait_procs([process], timeout=0.05)[1]:
            return True
    return False


@asynccontextmanager
async def supervised(
    program: Program,
    home: Home,
    is_ready: Callable[[], Awaitable[bool]],
    before_start: Callable[[], None] | None = None,
) -> AsyncIterator[Child]:
    child = Child(program, home, before_start)
    await child.start()
    try:
        try:
            async with asyncio.timeout(_START_SECONDS):
                while not await is_ready():
                    if child.process.returncode is not None:
                        raise program.failure("stopped while starting")
                    await asyncio.sleep(0.03)
        except TimeoutError:
            raise program.failure(f"is not ready after {_START_SECONDS} seconds") from None
        async with background(child.keep_alive()):
            yield child
    finally:
        await child.stop()
