"""The service's side of the launcher: starts commands in the cage, and sees to it that they end."""

import asyncio
import errno
import hashlib
import itertools
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from domo_sandbox.cage import launcher, marks
from domo_sandbox.cage.facts import find_means
from domo_sandbox.cage.means import Means
from domo_sandbox.cage.network import Network, PortRules
from domo_sandbox.cage.policy import GIVEN, Policy

_LAUNCHER = (sys.executable, "-I", "-m", launcher.__name__)
_MARKS_PER_SANDBOX = 2**20
_KILL_SECONDS = 5
_STDIN, _STDOUT = 0, 1


class CannotLaunch(Exception):
    """The command never began. Its text says why."""


class SupervisorKilled(Exception):
    """Something outside the cage ended the run, so its exit status says nothing about the command."""


@dataclass(frozen=True)
class Job:
    argv: Sequence[str]
    policy: Policy
    network: Network | None = None
    """None is no network at all."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    stdin: bytes = b""
    largest_file: int = 0
    """In bytes. 0 for no limit."""


class Caged(asyncio.SubprocessProtocol):
    """A running command. Its output is always drained, as it comes."""

    def __init__(self, stdout: Callable[[bytes], None], stderr: Callable[[bytes], None]) -> None:
        self._stdout, self._stderr = stdout, stderr
        self._transport: asyncio.SubprocessTransport
        self._drained = asyncio.Event()
        self.exited = asyncio.Event()
        self.failure: Exception | None = None
        """What a reader of the output raised."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        try:
            (self._stdout if fd == _STDOUT else self._stderr)(data)
        except Exception as error:
            self.failure = self.failure or error
            self._signal(signal.SIGTERM)

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    @property
    def supervisor(self) -> int:
        """The id of the process that all of the command's descend from."""
        return self._transport.get_pid()

    @property
    def exit_code(self) -> int:
        """Known once it has ended. A signal is negative."""
        code = self._transport.get_returncode()
        assert code is not None
        return code

    def feed(self, data: bytes) -> None:
        stdin = self._transport.get_pipe_transport(_STDIN)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(data)
        stdin.close()

    async def exits_within(self, seconds: float) -> bool:
        return await _happens(self.exited, seconds)

    def interrupt(self) -> None:
        self._signal(signal.SIGINT)

    async def end(self, mark: int) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            self._signal(number)
            if await self.exits_within(_KILL_SECONDS):
                break
        # The supervisor has left nothing, unless it was killed itself.
        await asyncio.to_thread(marks.end_marked, range(mark, mark + 1))
        await _happens(self._drained, _KILL_SECONDS)
        self._transport.close()

    def _signal(self, number: int) -> None:
        # Not the transport's `send_signal`: that may reap the child before asyncio does, and the exit code is lost.
        if not self.exited.is_set():
            with suppress(ProcessLookupError):
                os.kill(self._transport.get_pid(), number)


async def _happens(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


class Cages:
    """All of one sandbox's. `folder` is the sandbox's own, and tells its processes from those of any other."""

    def __init__(self, folder: Path, means: Means | None = None) -> None:
        self.means = means or find_means()
        facts = folder.stat()
        digest = hashlib.sha256(f"{facts.st_dev} {facts.st_ino} {folder}".encode(errors="replace")).digest()
        first = 2**62 + int.from_bytes(digest[:5]) * _MARKS_PER_SANDBOX
        self._marks = range(first, first + _MARKS_PER_SANDBOX)
        self._serial = itertools.count()
        self._rulesets: dict[PortRules, int] = {}
        self._building = asyncio.Lock()

    async def end_leftovers(self) -> None:
        await asyncio.to_thread(marks.end_marked, self._marks)

    def close(self) -> None:
        while self._rulesets:
            os.close(self._rulesets.popitem()[1])

    def command(self, policy: Policy, argv: Sequence[str]) -> list[str]:
        """For another program to start. It has no network."""
        options = [*self.means.arguments(), f"--mark={self._new_mark()}", "--offline"]
        return [*_LAUNCHER, *policy.arguments(), *options, "--", *argv]

    @asynccontextmanager
    async def started(
        self, job: Job, stdout: Callable[[bytes], None], stderr: Callable[[bytes], None]
    ) -> AsyncIterator[Caged]:
        """After it, however it is left, the whole tree is dead and its output is read.

        Raises `CannotLaunch` or `SupervisorKilled` then.
        """
        network = job.network
        ruleset = [] if network is None or self.means.private_network else [await self._ruleset(network.port_rules())]
        mark, caged = self._new_mark(), Caged(stdout, stderr)
        ours = {name: value for name, value in os.environ.items() if not name.startswith(("DOMO_", GIVEN))}
        with os.fdopen(os.memfd_create("fault"), "rb") as fault, os.fdopen(os.memfd_create("end"), "rb") as own_end:
            options = [f"--mark={mark}", f"--parent={os.getpid()}", f"--fault-fd={fault.fileno()}"]
            options += [f"--end-fd={own_end.fileno()}", *(f"--network-fd={fd}" for fd in ruleset)]
            options += [*self.means.arguments(), *(["--offline"] if network is None else network.arguments())]
            options += [f"--largest-file={job.largest_file}"]
            starting = asyncio.create_task(
                asyncio.get_running_loop().subprocess_exec(
                    lambda: caged,
                    *(*_LAUNCHER, *job.policy.arguments(), *options, "--", *job.argv),
                    env=ours | {GIVEN + name: value for name, value in job.env.items()},
                    cwd="/",
                    pass_fds=(fault.fileno(), own_end.fileno(), *ruleset),
                    start_new_session=True,
                )
            )

            async def end() -> None:
                await asyncio.wait([starting])
                if not starting.exception():
                    await caged.end(mark)

            try:
                # Cancelled here, asyncio would kill the supervisor and leave the worker's children.
                await asyncio.shield(starting)
                caged.feed(job.stdin)
                yield caged
                killed = caged.exited.is_set() and caged.exit_code < 0 and not os.pread(own_end.fileno(), 1, 0)
            except OSError as error:
                if error.errno != errno.E2BIG:
                    raise
                raise CannotLaunch(
                    "The command, or one of its secrets, is longer than Linux allows: 128 KiB."
                ) from None
            finally:
                await _to_the_end(asyncio.create_task(end()))
            if reason := os.pread(fault.fileno(), 4096, 0):
                raise CannotLaunch(reason.decode(errors="replace").strip())
        if caged.failure:
            raise caged.failure
        if killed:
            raise SupervisorKilled("The cage's supervisor was killed.")

    def _new_mark(self) -> int:
        return self._marks[next(self._serial) % _MARKS_PER_SANDBOX]

    async def _ruleset(self, rules: PortRules) -> int:
        async with self._building:
            if rules not in self._rulesets:
                self._rulesets[rules] = await asyncio.to_thread(rules.ruleset, self.means.abi)
            return self._rulesets[rules]


async def _to_the_end(task: asyncio.Task[None]) -> None:
    """A cancellation takes effect only once the task is done."""
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        raise
