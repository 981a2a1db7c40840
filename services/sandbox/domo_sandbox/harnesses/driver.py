"""What the runner needs from a harness. A driver serves one run, and starts no process itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol

from domo_contracts import relay
from domo_contracts.agents import Agent, Role
from domo_contracts.orders import Session
from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import Entry
from domo_sandbox.harnesses.log_in import LogIn

MCP_SERVER = "domo"
"""The name under which a worker knows the door's tools."""
TOKEN_VARIABLE = "DOMO_TOKEN"


@dataclass(frozen=True)
class Situation:
    agent: Agent
    role: Role
    session: Session | None
    secrets: Mapping[str, str] = field(repr=False)
    """By variable name, with the stand-in if there is one. The runner puts them in the environment."""
    checkout: Path
    home: Path
    """Like `checkout`, the worker's own: it may have put a link or a pipe at any path inside."""
    given: Path
    """An empty folder that the driver may fill, and that the worker can read but not change."""
    egress_url: str
    mcp_url: str | None = None
    token: str = field(default="", repr=False)
    """For the door. The runner puts it in `TOKEN_VARIABLE`, and it must be in no argument and no file."""
    usd: float | None = None
    """What the run may cost, for a CLI that can stop itself."""
    log_in: LogIn | None = None
    """What a signed-in Codex has in place of a key."""

    @property
    def base_url(self) -> str | None:
        """The model's server as the worker knows it. The relay's has a version if the real one does."""
        if (route := relay.route_of(self.agent)) is None:
            return self.agent.base_url
        version = "/v1" if relay.with_version(route.base_url) == route.base_url else ""
        return f"{self.egress_url.rstrip('/')}{relay.PATH}{version}"


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str] = field(repr=False)
    """Added to the cage's own environment and the secrets."""
    read_paths: Sequence[Path]
    """The program's own files."""
    path: Sequence[Path]
    """Folders to put first on PATH."""
    ports: Sequence[int]
    """On the machine's loopback: the model server's and the token server's."""


@dataclass(frozen=True)
class Conclusion:
    cause: EndCause
    detail: str | None = None
    last_words: str = ""
    usage: Usage = field(default_factory=Usage)
    session: Session | None = None
    resets_at: datetime | None = None
    """When a spent quota is renewed."""


class RunRefused(Exception):
    """The run cannot begin. The detail tells the operator what to mend."""

    def __init__(self, cause: EndCause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause
        self.detail = detail


class Driver(Protocol):
    session_id: str | None
    """Set as soon as it is known."""

    def launch(self) -> Launch:
        """May touch the disk, and raise `RunRefused`. The prompt goes to the program's standard input."""

    def read(self, line: str) -> Sequence[Entry] | None:
        """One line of standard output. None means that it is no event of this CLI, and is shown as plain output.

        `RunRefused` kills the program.

        The entries are whole and not redacted: the runner redacts them first, and then cuts them. A tool is taken
        to be running from its `tool_call` until the `tool_result` with the same `call_id`.
        """

    def usage(self) -> Usage:
        """Of this run so far. It is asked a few times a second, on the event loop."""

    def conclude(self, exit_code: int, output: str) -> Conclusion:
        """`output` is the end of standard error and of the plain output, as they arrived. A signal is negative.

        It is asked of a stopped run too, for the usage and the session.
        """
