"""What a run's agent and its commands have in common: each is a job in the workspace's cage, under the run's watch."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from domo_contracts.orders import Execute
from domo_contracts.runs import EndCause
from domo_runtime.loops import background
from domo_sandbox.cage.cages import Job
from domo_sandbox.cage.policy import Policy, real, within
from domo_sandbox.grounds import Grounds
from domo_sandbox.harnesses.driver import RunRefused
from domo_sandbox.proxying import proxy_variables
from domo_sandbox.resources.watch import Watch
from domo_sandbox.runs.halting import Halt, Halting
from domo_sandbox.runs.output import Output
from domo_sandbox.runs.transcript import Transcript
from domo_sandbox.runs.witness import Witness
from domo_sandbox.toolchains import read_paths
from domo_sandbox.toolchains.denials import Complaints


@dataclass(frozen=True)
class Exit:
    code: int
    output: str
    timed_out: bool
    halt: Halt | None


class Jobs:
    """One run's."""

    def __init__(self, order: Execute, grounds: Grounds, transcript: Transcript) -> None:
        self.order, self.grounds, self.transcript = order, grounds, transcript
        self.workspace = grounds.workspace_for(order)
        self.halting = Halting()
        self.complaints = Complaints(transcript.redactor)
        self._read_paths = [*order.terms.read_paths, *order.role.read_paths]
        self._watch = Watch(order.terms, self.workspace.root, grounds.instruments)

    def policy(self, read: Iterable[Path] = (), path: Sequence[Path] = ()) -> Policy:
        """The launcher carves what is private out of a folder above it. A path inside something private is refused."""
        wanted = [*map(Path, self._read_paths), *read]
        policy = self.workspace.policy(wanted, [*path, *read_paths.program_folders(self._read_paths)])
        hidden = policy.hidden()
        for item in wanted:
            if within(real(item), hidden) and not within(real(item), [self.workspace.root]):
                raise RunRefused(
                    EndCause.CANNOT_START,
                    f"No worker may read {item}: it belongs to a key store or to the stack's own files. Move what "
                    f"the run needs elsewhere, and change the read paths of the project or of role "
                    f"{self.order.role.name}, or the agent's command.",
                )
        return policy

    async def witness(self, stand_in: str | None = None, *, calls_out: bool = False) -> Witness | None:
        """Waits for egress, unless the job has no stand-in, no hosts, and no model that it `calls_out` to."""
        if not (stand_in or calls_out or self.order.terms.hosts):
            return None
        url, token = self.grounds.settings.egress_url, stand_in or self.order.proxy_token
        return await self.halting.unless_halted(Witness.begin(url, token, self.transcript.notice))

    async def run(self, job: Job, output: Output, seconds: float | None, who: str) -> Exit:
        """Until it exits, is halted, passes a limit or has had its time. `who` is blamed for a limit."""
        self.halting.refuse_if_halted()
        halt, asked, watch = None, self.halting.asked, self._watch
        proxy = proxy_variables(self.grounds.settings, self.order.proxy_token)
        env = {**read_paths.variables(self._read_paths), **job.env, **proxy}
        job = replace(job, largest_file=watch.largest_file(), env=env)
        async with (
            self.workspace.cages.started(job, watch.counting(output.stdout), watch.counting(output.stderr)) as caged,
            watch.over(caged.supervisor),
            background() as tasks,
        ):
            exiting = tasks.start(caged.exited.wait())
            either: list[asyncio.Future[Any]] = [exiting, asked, watch.passed]
            in_time, _ = await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if asked.done() and not caged.exited.is_set():
                halt = asked.result()
                caged.interrupt()
                await asyncio.wait(
                    [exiting, watch.passed], timeout=halt.grace_seconds, return_when=asyncio.FIRST_COMPLETED
                )
        output.close()
        if not halt and (excess := await watch.excess(failed=caged.exit_code != 0)):
            halt = Halt(excess.cause, excess.told(who, self.order.checkout.project))
        return Exit(caged.exit_code, output.end, not in_time, halt)

    async def denials(self, job: Job, ended: Exit) -> list[str]:
        self.complaints.hear(ended.output)
        return await asyncio.to_thread(self.complaints.explained, job, self.order.role.name)
