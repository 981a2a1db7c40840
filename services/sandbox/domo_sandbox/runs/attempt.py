"""Carries out an `Execute` order, from the workspace to the last process, and says how it ended."""

import math
from collections.abc import Callable
from dataclasses import replace

from domo_contracts.agents import Tool
from domo_contracts.errors import Forbidden, NotFound, RepositoryUnusable, VaultLocked
from domo_contracts.orders import CheckoutMode, CheckTask, Execute, Reading, StepTask
from domo_contracts.runs import EndCause
from domo_contracts.transcripts import Entry, EntryKind
from domo_contracts.values import Nothing, WithToken
from domo_contracts.vault import READ_RUN_SECRETS
from domo_runtime import logs
from domo_runtime.bus import Bus
from domo_sandbox.cage import landlock
from domo_sandbox.cage.cages import CannotLaunch, SupervisorKilled
from domo_sandbox.grounds import Grounds
from domo_sandbox.harnesses.driver import Conclusion, RunRefused
from domo_sandbox.log_ins.loans import lent
from domo_sandbox.runs import commands
from domo_sandbox.runs.halting import Halt
from domo_sandbox.runs.jobs import Jobs
from domo_sandbox.runs.transcript import Transcript
from domo_sandbox.runs.worker import Worker
from domo_sandbox.workspaces import folders
from domo_sandbox.workspaces.export import export
from domo_sandbox.workspaces.preparation import Preparation


class Attempt:
    def __init__(
        self, order: Execute, bus: Bus, grounds: Grounds, transcript: Transcript, on_session: Callable[[str], None]
    ) -> None:
        self._order = order
        self._bus = bus
        self._grounds = grounds
        self._transcript = transcript
        self._jobs = Jobs(order, grounds, transcript)
        self._workspace = self._jobs.workspace
        self._unless_halted = self._jobs.halting.unless_halted
        self._caches = grounds.tool_caches(order, self._workspace, transcript.notice)
        self.worker = Worker(self._jobs, bus, on_session)
        """Idle in a check."""
        self.commit: str | None = None
        """What it runs on, if that is not the queue's branch."""
        self.reading: Reading | None = None

    def halt(self, halt: Halt) -> None:
        self._jobs.halting.halt(halt)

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
            if failure := await commands.set_up(self._jobs):
                return replace(failure, last_words="")
            await self._unless_halted(self._caches.keep())
        self._workspace.record_touched()
        ticket, redactor = self._order.ticket, self._transcript.redactor
        async with lent(task.agent, secrets, self._bus, ticket, redactor, self._workspace.home) as loan:
            return await self.worker.run(task, loan)

    async def _check(self, task: CheckTask) -> Conclusion:
        await self._unless_halted(self._prepare())
        if failure := await commands.set_up(self._jobs):
            return failure
        conclusion = await commands.check(self._jobs, task.command)
        if conclusion.cause in (EndCause.FINISHED, EndCause.FAILED):
            await self._unless_halted(self._caches.keep())
        return conclusion

    async def _secrets(self, task: StepTask) -> dict[str, str]:
        if not task.agent.secrets:
            return {}
        ticket = WithToken[Nothing](token=self._order.ticket, body=Nothing())
        secrets = await self._bus.call(READ_RUN_SECRETS, ticket, patience=math.inf)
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
