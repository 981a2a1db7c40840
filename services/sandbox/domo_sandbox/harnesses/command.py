"""Harness `command`: any program that reads the prompt from its standard input."""

import uuid

from domo_contracts.orders import Session
from domo_contracts.runs import EndCause, Usage
from domo_sandbox.harnesses import programs
from domo_sandbox.harnesses.driver import Conclusion, Launch, RunRefused, Situation
from domo_sandbox.harnesses.endings import exited
from domo_sandbox.harnesses.model_server import ports_of, variables_for_any_program


class CommandDriver:
    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self._session = Session(id=situation.session.id if situation.session else str(uuid.uuid4()))
        self.session_id: str | None = self._session.id

    def launch(self) -> Launch:
        agent = self._situation.agent
        if not agent.command:
            raise RunRefused(EndCause.CANNOT_START, f"Agent {agent.name} has no command. Give it one.")
        program = programs.locate(agent.command, self._situation.given)
        return Launch(
            argv=program.argv,
            env={"DOMO_SESSION": self._session.id, **variables_for_any_program(self._situation)},
            read_paths=program.read_paths,
            path=program.path,
            ports=ports_of(self._situation.base_url),
        )

    def read(self, line: str) -> None:
        return None

    def usage(self) -> Usage:
        return Usage()

    def conclude(self, exit_code: int, output: str) -> Conclusion:
        if exit_code == 0:
            return Conclusion(EndCause.FINISHED, last_words=output.strip(), session=self._session)
        detail = exited("The command", exit_code, output)
        return Conclusion(EndCause.FAILED, detail, last_words=output.strip(), session=self._session)
