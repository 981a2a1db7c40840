"""Picks the driver for a run."""

from collections.abc import Callable

from domo_contracts.agents import Harness
from domo_sandbox.harnesses.acp.driver import AcpDriver
from domo_sandbox.harnesses.claude import ClaudeDriver
from domo_sandbox.harnesses.codex import CodexDriver
from domo_sandbox.harnesses.command import CommandDriver
from domo_sandbox.harnesses.driver import Driver, Situation

_DRIVERS: dict[Harness, Callable[[Situation], Driver]] = {
    Harness.CLAUDE: ClaudeDriver,
    Harness.CODEX: CodexDriver,
    Harness.ACP: AcpDriver,
    Harness.COMMAND: CommandDriver,
}


def driver_for(situation: Situation) -> Driver:
    return _DRIVERS[situation.agent.harness](situation)
