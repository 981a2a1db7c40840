"""Carries out an `Execute` order, from the workspace to the last process, and says how it ended."""

import asyncio
import math
import signal
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from domo_contracts.agents import Tool
from domo_contracts.errors import Forbidden, LeaseLost, NotFound, RepositoryUnusable, VaultLocked
from domo_contracts.orders import CheckoutMode, CheckTask, Execute, Reading, StepTask
from domo_contracts.relay import route_of
from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import Entry, EntryKind
from domo_contracts.values import Nothing, WithToken, clipped
from domo_contracts.vault import READ_RUN_SECRETS
from domo_runtime import logs
from domo_runtime.bus import Bus
from domo_runtime.loops import background
from domo_sandbox import door_tool
from domo_sandbox.cage import landlock
from domo_sandbox.cage.cages import CannotLaunch, Job, SupervisorKilled
from domo_sandbox.cage.policy import Policy, real, shell, within
from domo_sandbox.grounds import Grounds
from domo_sandbox.harnesses.driver import TOKEN_VARIABLE, Conclusion, Driver, RunRefused, Situation
from domo_sandbox.harnesses.drivers import driver_for
from domo_sandbox.log_ins.loans import Loan, lent
from domo_sandbox.proxying import proxy_variables
from domo_sandbox.resources.watch import Watch
from domo_sandbox.runs.clocks import Clocks
from domo_sandbox.runs.output import Output
from domo_sandbox.runs.relayed import Relayed
from domo_sandbox.runs.transcript import Transcript
from domo_sandbox.toolchains import read_paths
from domo_sandbox.toolchains.denials import Complaints
from domo_sandbox.workspaces import folders
from domo_sandbox.workspaces.export import export
from domo_sandbox.workspaces.preparation import Preparation

T = TypeVar("T")

_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Halt:
    """Why a run must end early."""

    cause: EndCause
    detail: str | None
    grace_seconds: float = _GRACE_SECONDS
    """Between SIGINT and the kill."""


@dataclass(frozen=True)
class _Exit:
    code: int
    output: str
    timed_out: bool
    halt: Halt | None


class Attempt:
    def __init__(
        self, order: Execute, bus: Bus, grounds: Grounds, transcript: Transcript, on_session: Callable[[str], None]
    ) -> None:
        self._order = order
        self._bus = bus
        self._grounds = grounds
        self._transcript = transcript
        self._on_session = on_session
        self._read_paths = [*order.terms.read_paths, *order.role.read_paths]
        self._halt: asyncio.Future[Halt] = asyncio.get_running_loop().create_future()
        self._workspace = grounds.workspace_for(order)
        self._watch = Watch(order.terms, self._workspace.root, grounds.instruments)
        self._caches = grounds.tool_caches(order, self._workspace, transcript.notice)
        self._complaints = Complaints(transcript.redactor)
        self._driver: Driver | None = None
        self.seconds = 0.0
        """How long the agent itself ran."""
        self.commit: str | None = None
        """What it runs on, if that is not the queue's branch."""
        self.reading: Reading | None = None

    def usage(self) -> Usage:
        return self._driver.usage() if self._driver else Usage()

    def halt(self, halt: Halt) -> None:
        if not self._halt.done():
            self._halt.set_result(halt)

    async def conclusion(self) -> Conclusion:
        """Raises only for a fault of ours. Nothing of the run is alive afterwards, even if this is cancelled."""
        task = self._order.task
        try:
            return await (self._step(task) if isinstance(task, StepTask) else self._check(task))
        except RunRefused as refusal:
            return Conclusion(refusal.cause, refusal.detail or None)
        except VaultLocked as error:
            return Conclusion(EndCause.VAULT_LOCKED, error.detail)
        except (RepositoryUnusable, NotFound, Forbidden) as error:
            return Conclusion(EndCause.CANNOT_START, error.detail)
        except CannotLaunch as error:
            return Conclusion(EndCause.CANNOT_START, str(error))
        except SupervisorKilled as error:
            return Conclusion(EndCause.LOST, str(error))
        finally:
            if self._workspace.disposable:
                await self._workspace.remove()
            elif self._workspace.is_blind:
                await folders.remove(self._workspace.checkout)

    async def _step(self, task: StepTask) -> Conclusion:
        try:
            secrets = await self._unless_halted(self._secrets(task))
        finally:
            self._transcript.add(Entry(kind=EntryKind.PROMPT, text=task.prompt))
        await self._unless_halted(self._prepare())
        # Only a shell can use what `setup` installs.
        if Tool.SHELL in self._order.role.tools and self._order.setup:
            if failure := await self._set_up():
                return replace(failure, last_words="")
            await self._unless_halted(self._caches.keep())
        self._workspace.record_touched()
        ticket, redactor = self._order.ticket, self._transcript.redactor
        async with lent(task.agent, secrets, self._bus, ticket, redactor, self._workspace.home) as loan:
            return await self._agent(task, loan)

    async def _agent(self, task: StepTask, loan: Loan) -> Conclusion:
        workspace, role, door_url = self._workspace, self._order.role, self._grounds.settings.door_url
        egress_url, secrets, relayed = self._grounds.settings.egress_url, dict(loan.secrets), None
        if task.stand_in and (route := route_of(task.agent)):
            secrets[route.variable] = task.stand_in
            relayed = await self._unless_halted(Relayed.begin(egress_url, task.stand_in))
        else:
            relayed = await self._egress_if_needed()
        given = await workspace.empty_given()
        situation = Situation(
            *(task.agent, role, task.session, secrets, workspace.checkout, workspace.home, given, egress_url),
            mcp_url=f"{door_url.rstrip('/')}/mcp" if task.token else None,
            token=task.token or "",
            usd=task.usd,
            log_in=loan.log_in,
        )
        driver = driver_for(situation)
        launch = await asyncio.to_thread(driver.launch)
        read, path, env = [given, *launch.read_paths], list(launch.path), {**secrets, **launch.env}
        if task.token:
            path.insert(0, folders.make_ours(given / "door"))
            read += door_tool.install(path[0])
            env |= {"DOMO_DOOR": door_url, TOKEN_VARIABLE: task.token}
        policy = self._policy(read, path)
        folders.share(given)
        job = Job(
            launch.argv,
            policy.only_reading(workspace.checkout) if self._order.checkout.read_only else policy,
            self._grounds.network(self._order, launch.ports, to_door=task.token is not None),
            env,
            task.prompt.encode(),
        )
        self._driver = driver
        clocks = Clocks(task, self._bus, self._order.lease, driver.usage)
        ended = await self._watched(job, task.agent.name, driver, clocks)
        if denials := await self._denials(job, ended):
            text = "\n".join(["The cage may have been in the agent's way:", *denials])
            self._transcript.add(Entry(kind=EntryKind.NOTICE, text=text, failed=True))
        conclusion = loan.explained(driver.conclude(ended.code, ended.output))
        if halt := ended.halt:
            conclusion = replace(conclusion, cause=halt.cause, detail=halt.detail, resets_at=None)
        return await relayed.explained(conclusion) if relayed else conclusion

    async def _watched(self, job: Job, agent: str, driver: Driver, clocks: Clocks) -> _Exit:
        def read_line(line: str) -> Sequence[Entry] | None:
            entries = driver.read(line)
            clocks.follow_calls(entries or ())
            for entry in entries or ():
                if entry.kind == EntryKind.TOOL_RESULT:
                    self._complaints.hear(entry.text)
            if driver.session_id:
                self._on_session(driver.session_id)
            return entries

        async def halt_when_time_is_up() -> None:
            with suppress(LeaseLost):  # The service hears of that too, and kills the run.
                self.halt(Halt(*await clocks.run_out()))

        if driver.session_id:
            self._on_session(driver.session_id)
        output = Output(self._transcript, read_line, clocks.hear_output)
        try:
            async with background(halt_when_time_is_up()):
                return await self._run(job, output, None, f"Agent {agent}")
        except SupervisorKilled as error:
            output.close()
            return _Exit(-signal.SIGKILL, output.end, timed_out=False, halt=Halt(EndCause.LOST, str(error)))
        finally:
            self.seconds = clocks.seconds

    async def _check(self, task: CheckTask) -> Conclusion:
        await self._unless_halted(self._prepare())
        if failure := await self._set_up():
            return failure
        conclusion = await self._command("check", task.command) if task.command else Conclusion(EndCause.FINISHED, None)
        if conclusion.cause in (EndCause.FINISHED, EndCause.FAILED):
            await self._unless_halted(self._caches.keep())
        return conclusion

    async def _secrets(self, task: StepTask) -> dict[str, str]:
        if not task.agent.secrets:
            return {}
        secrets = await self._bus.call(READ_RUN_SECRETS, self._ticket(), patience=math.inf)
        logs.conceal(*secrets.variables.values())
        self._transcript.redactor.add(*secrets.variables.values())
        return secrets.variables

    async def _prepare(self) -> None:
        means = self._grounds.cages.means
        if problem := means.problem():
            raise RunRefused(EndCause.CANNOT_START, problem)
        notice, conceal = self._transcript.notice, self._transcript.redactor.add
        if self._order.terms.unix_sockets and means.abi < landlock.UNIX_ABI and not self._workspace.is_blind:
            notice("The project allows Unix sockets, and this kernel cannot keep the run from the machine's own.")
        preparation = Preparation(self._order, self._workspace, self._grounds, self._bus, notice, conceal)
        if self._workspace.is_blind:
            self.commit, self.reading = self._order.checkout.commit, await export(preparation)
            if self.reading.withheld:
                notice(f"Withheld from the auditor: {', '.join(self.reading.withheld)}")
            return
        self.commit = await preparation.carry_out()
        await self._caches.give()
        if self._order.checkout.mode == CheckoutMode.COPY:
            self.reading = Reading(tree=await self._workspace.tree())

    async def _set_up(self) -> Conclusion | None:
        """None if the run can go on."""
        command = self._order.setup
        if not command or self._workspace.is_set_up(command):
            return None
        self._workspace.record_set_up(None)
        conclusion = await self._command("setup", command)
        if conclusion.cause == EndCause.FINISHED:
            self._workspace.record_set_up(command)
            return None
        if conclusion.cause in (EndCause.FAILED, EndCause.TIMED_OUT):
            end = conclusion.last_words[-2000:].strip()
            detail = f"{conclusion.detail}\n" + (f"The end of its output:\n{end}" if end else "It printed nothing.")
            return replace(conclusion, cause=EndCause.SETUP_FAILED, detail=detail)
        return conclusion

    async def _egress_if_needed(self) -> Relayed | None:
        if not self._order.terms.hosts:
            return None
        return await self._unless_halted(Relayed.begin(self._grounds.settings.egress_url, self._order.proxy_token))

    async def _command(self, name: str, command: str) -> Conclusion:
        """One of the project's. A download that egress broke off says nothing about the code."""
        egress = await self._egress_if_needed()
        conclusion = await self._execute(name, command)
        return await egress.explained(conclusion) if egress else conclusion

    async def _execute(self, name: str, command: str) -> Conclusion:
        """It gets neither secrets nor a token for the door."""
        seconds = self._order.command_seconds
        self._transcript.notice(f"Running {name}: {command}")
        job = Job((shell(), "-c", command), self._policy(), self._grounds.network(self._order))
        what = f"The {name} command `{clipped(self._transcript.redactor(command), 500)}`"
        ended = await self._run(job, Output(self._transcript), seconds, what)
        if ended.halt:
            return Conclusion(ended.halt.cause, ended.halt.detail, ended.output)
        if ended.timed_out:
            return Conclusion(EndCause.TIMED_OUT, f"{what} did not finish in {seconds} seconds.", ended.output)
        if ended.code:
            how = f"exited with code {ended.code}" if ended.code > 0 else f"was killed by signal {-ended.code}"
            denials = await self._denials(job, ended)
            return Conclusion(EndCause.FAILED, "\n".join([f"{what} {how}.", *denials]), ended.output)
        return Conclusion(EndCause.FINISHED, None, ended.output)

    async def _denials(self, job: Job, ended: _Exit) -> list[str]:
        self._complaints.hear(ended.output)
        return await asyncio.to_thread(self._complaints.explained, job, self._order.role.name)

    async def _run(self, job: Job, output: Output, seconds: float | None, who: str) -> _Exit:
        self._refuse_if_halted()
        halt, watch = None, self._watch
        proxy = proxy_variables(self._grounds.settings, self._order.proxy_token)
        env = {**read_paths.variables(self._read_paths), **job.env, **proxy}
        job = replace(job, largest_file=watch.largest_file(), env=env)
        async with (
            self._workspace.cages.started(job, watch.counting(output.stdout), watch.counting(output.stderr)) as caged,
            watch.over(caged.supervisor),
            background() as tasks,
        ):
            exiting = tasks.start(caged.exited.wait())
            either: list[asyncio.Future[Any]] = [exiting, self._halt, watch.passed]
            in_time, _ = await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if self._halt.done() and not caged.exited.is_set():
                halt = self._halt.result()
                caged.interrupt()
                await asyncio.wait(
                    [exiting, watch.passed], timeout=halt.grace_seconds, return_when=asyncio.FIRST_COMPLETED
                )
        output.close()
        if not halt and (excess := await watch.excess(failed=caged.exit_code != 0)):
            halt = Halt(excess.cause, excess.told(who, self._order.checkout.project))
        return _Exit(caged.exit_code, output.end, not in_time, halt)

    async def _unless_halted(self, work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(work)
        either: list[asyncio.Future[Any]] = [task, self._halt]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
            await asyncio.wait([task])
        if task.cancelled():
            self._refuse_if_halted()
        return task.result()

    def _refuse_if_halted(self) -> None:
        if self._halt.done():
            raise RunRefused(self._halt.result().cause, self._halt.result().detail or "")

    def _policy(self, read: Iterable[Path] = (), path: Sequence[Path] = ()) -> Policy:
        """The launcher carves what is private out of a folder above it. A path inside something private is refused."""
        wanted = [*map(Path, self._read_paths), *read]
        policy = self._workspace.policy(wanted, [*path, *read_paths.program_folders(self._read_paths)])
        hidden = policy.hidden()
        for item in wanted:
            if within(real(item), hidden) and not within(real(item), [self._workspace.root]):
                raise RunRefused(
                    EndCause.CANNOT_START,
                    f"No worker may read {item}: it belongs to a key store or to the stack's own files. Move what "
                    f"the run needs elsewhere, and change the read paths of the project or of role "
                    f"{self._order.role.name}, or the agent's command.",
                )
        return policy

    def _ticket(self) -> WithToken[Nothing]:
        return WithToken[Nothing](token=self._order.ticket, body=Nothing())
