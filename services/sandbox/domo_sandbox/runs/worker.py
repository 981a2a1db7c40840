"""Runs a step's agent in a workspace that is ready: launches it through its driver, and follows what it prints."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from domo_contracts.agent_hosts import own_server, vendor_hosts
from domo_contracts.errors import LeaseLost
from domo_contracts.orders import StepTask
from domo_contracts.relay import route_of
from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import Entry, EntryKind
from domo_runtime.bus import Bus
from domo_runtime.loops import background
from domo_sandbox import door_tool
from domo_sandbox.cage.cages import Job, SupervisorKilled
from domo_sandbox.harnesses.driver import TOKEN_VARIABLE, Conclusion, Driver, Situation
from domo_sandbox.harnesses.drivers import driver_for
from domo_sandbox.log_ins.loans import Loan
from domo_sandbox.runs.clocks import Clocks
from domo_sandbox.runs.halting import Halt
from domo_sandbox.runs.jobs import Exit, Jobs
from domo_sandbox.runs.output import Output
from domo_sandbox.workspaces import folders


class Worker:
    def __init__(self, jobs: Jobs, bus: Bus, on_session: Callable[[str], None]) -> None:
        self._jobs = jobs
        self._bus = bus
        self._on_session = on_session
        self._driver: Driver | None = None
        self.seconds = 0.0
        """How long the agent itself ran."""

    def usage(self) -> Usage:
        return self._driver.usage() if self._driver else Usage()

    async def run(self, task: StepTask, loan: Loan) -> Conclusion:
        jobs, secrets, stand_in = self._jobs, dict(loan.secrets), None
        if task.stand_in and (route := route_of(task.agent)):
            secrets[route.variable] = stand_in = task.stand_in
        driver, job = await self._launch(task, loan, secrets)
        witness = await jobs.witness(stand_in, calls_out=bool(vendor_hosts(task.agent) or own_server(task.agent)))
        self._driver = driver
        ended = await self._follow(job, task, driver)
        if denials := await jobs.denials(job, ended):
            text = "\n".join(["The cage may have been in the agent's way:", *denials])
            jobs.transcript.add(Entry(kind=EntryKind.NOTICE, text=text, failed=True))
        conclusion = loan.explained(driver.conclude(ended.code, ended.output))
        if halt := ended.halt:
            conclusion = replace(conclusion, cause=halt.cause, detail=halt.detail, resets_at=None)
        return await witness.explained(conclusion) if witness else conclusion

    async def _launch(self, task: StepTask, loan: Loan, secrets: dict[str, str]) -> tuple[Driver, Job]:
        order, workspace, grounds = self._jobs.order, self._jobs.workspace, self._jobs.grounds
        door_url, egress_url = grounds.settings.door_url, grounds.settings.egress_url
        given = await workspace.empty_given()
        situation = Situation(
            *(task.agent, order.role, task.session, secrets, workspace.checkout, workspace.home, given, egress_url),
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
        policy = self._jobs.policy(read, path)
        folders.share(given)
        return driver, Job(
            launch.argv,
            policy.only_reading(workspace.checkout) if order.checkout.read_only else policy,
            grounds.network(order, launch.ports, to_door=task.token is not None),
            env,
            task.prompt.encode(),
        )

    async def _follow(self, job: Job, task: StepTask, driver: Driver) -> Exit:
        jobs = self._jobs
        clocks = Clocks(task, self._bus, jobs.order.lease, driver.usage)

        def read_line(line: str) -> Sequence[Entry] | None:
            entries = driver.read(line)
            clocks.follow_calls(entries or ())
            for entry in entries or ():
                if entry.kind == EntryKind.TOOL_RESULT:
                    jobs.complaints.hear(entry.text)
            if driver.session_id:
                self._on_session(driver.session_id)
            return entries

        async def halt_when_time_is_up() -> None:
            with suppress(LeaseLost):  # The service hears of that too, and kills the run.
                jobs.halting.halt(Halt(*await clocks.run_out()))

        if driver.session_id:
            self._on_session(driver.session_id)
        output = Output(jobs.transcript, read_line, clocks.hear_output)
        try:
            async with background(halt_when_time_is_up()):
                return await jobs.run(job, output, None, f"Agent {task.agent.name}")
        except SupervisorKilled as error:
            output.close()
            return Exit(-signal.SIGKILL, output.end, timed_out=False, halt=Halt(EndCause.LOST, str(error)))
        finally:
            self.seconds = clocks.seconds
