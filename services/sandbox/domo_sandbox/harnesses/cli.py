"""What the drivers of the vendors' CLIs have in common."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import Entry
from domo_sandbox.harnesses import endings, programs, sessions
from domo_sandbox.harnesses.driver import Conclusion, Launch, Situation
from domo_sandbox.harnesses.model_server import key_variable, ports_of
from domo_sandbox.harnesses.tokens import Tokens

_LONGEST_WINDOW_SECONDS = 35 * 24 * 3600


class CliDriver(ABC):
    """A run has finished only if the events say so: the CLIs exit 0 after some failures, and after an interrupt."""

    NAME: ClassVar[str]
    KEY_VARIABLES: ClassVar[Sequence[str]]
    NO_SESSION: ClassVar[str]
    """A pattern for what the CLI says when asked to resume a session that is gone, or that it cannot read."""
    BAD_HISTORY: ClassVar[str]
    """A pattern for the server's refusal of a session's history."""
    SETTINGS_IN_HOME: ClassVar[Sequence[str]]
    """Shell patterns. No flag stops the CLI from loading some of these, so they are removed before each run."""

    def __init__(self, situation: Situation) -> None:
        self.session_id: str | None = None
        self._situation = situation
        self._finished = False
        self._failure: tuple[EndCause, str] | None = None
        self._last_words = ""
        self._totals: Usage | None = None
        """The whole session's, as the CLI gives them at the end of a turn."""
        self._is_subscription = False
        self._read_paths: list[Path] = []
        """What `_arguments` needs the cage to open, besides the CLI."""

    @abstractmethod
    def _arguments(self, key: str | None, resume: str | None) -> list[str]:
        """`key` is the name of the variable that holds it."""

    @abstractmethod
    def _environment(self) -> Mapping[str, str]: ...

    @abstractmethod
    def _entries(self, event: dict[str, Any]) -> Sequence[Entry]:
        """Also notes what the event says of the run. One of an unknown shape gives nothing."""

    @abstractmethod
    def _tokens(self) -> Tokens:
        """This run's, counted reply by reply."""

    @abstractmethod
    def _quota_resets(self, said: str) -> float | None:
        """A Unix time."""

    def launch(self) -> Launch:
        agent, session, log_in = self._situation.agent, self._situation.session, self._situation.log_in
        program = programs.locate_cli(agent.harness, agent.command, self._situation.given)
        key = None if log_in else key_variable(self._situation, self.KEY_VARIABLES)
        arguments = self._arguments(key, sessions.resumable_id(session) if session else None)
        # The home is the worker's, so it is cleaned from inside the cage.
        clean = f'(cd "$HOME" && rm -rf -- {" ".join(self.SETTINGS_IN_HOME)}) && exec "$@"'
        return Launch(
            argv=[
                "/bin/sh",
                "-c",
                clean,
                agent.harness.value,
                *(log_in.wrapper if log_in else ()),
                *program.argv,
                *arguments,
            ],
            env={**self._environment(), **(log_in.env if log_in else {})},
            read_paths=[*program.read_paths, *self._read_paths],
            path=program.path,
            ports=[*ports_of(self._situation.base_url), *ports_of(log_in.refresh_url if log_in else None)],
        )

    def read(self, line: str) -> Sequence[Entry] | None:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            return None
        return self._entries(event) if isinstance(event, dict) and "type" in event else None

    def usage(self) -> Usage:
        risen, _ = sessions.account(self._situation.session, self.session_id, self._totals)
        # The rise in the totals may include a killed run's tokens, which that run has reported itself.
        usage = self._tokens().as_usage() or risen
        return usage.model_copy(update={"cost_usd": None if self._is_subscription else risen.cost_usd})

    def conclude(self, exit_code: int, output: str) -> Conclusion:
        usage = self.usage()
        cause, detail = self._ending(exit_code, output)
        _, session = sessions.account(self._situation.session, self.session_id, self._totals)
        resets_at = _if_plausible(self._quota_resets(detail or "")) if cause == EndCause.QUOTA else None
        return Conclusion(cause, detail, self._last_words, usage, session, resets_at)

    def _ending(self, exit_code: int, output: str) -> tuple[EndCause, str | None]:
        if self._finished and exit_code == 0:
            return EndCause.FINISHED, None
        cause, said = self._failure or (EndCause.FAILED, "")
        if self._situation.session and cause == EndCause.FAILED:
            is_unreadable = self.session_id is None and re.search(self.NO_SESSION, said + output)
            if is_unreadable or re.search(self.BAD_HISTORY, said):
                cause, said = EndCause.SESSION_LOST, said or output
        if not said:
            return cause, endings.exited(f"{self.NAME} did not finish its turn. It", exit_code, output)
        return cause, endings.explained(cause, self.NAME, said, self._situation, self.KEY_VARIABLES)


def _if_plausible(moment: float | None) -> datetime | None:
    """One that has just passed counts too: the vendor may be late, or our clock early."""
    if moment is None or abs(moment - time.time()) > _LONGEST_WINDOW_SECONDS:
        return None
    return datetime.fromtimestamp(moment, UTC)


def cause_of_status(status: int) -> EndCause:
    if status in (401, 403):
        return EndCause.SIGN_IN
    if status == 402:
        return EndCause.QUOTA
    return EndCause.MODEL_UNAVAILABLE if status in (408, 429) or status >= 500 else EndCause.FAILED


def text_of(content: object) -> str:
    """A tool's result: text, or a list of blocks, of which some may be images."""
    match content:
        case str(text) | {"text": str(text)}:
            return text
        case {"type": str(kind)}:
            return f"[{kind}]"
        case list(blocks):
            return "\n".join(map(text_of, blocks))
    return ""
