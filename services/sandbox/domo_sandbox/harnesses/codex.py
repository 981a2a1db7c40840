"""Harness `codex`: `codex exec`."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

from domo_contracts.agents import Tool
from domo_contracts.relay import with_version
from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import Entry, EntryKind
from domo_sandbox.harnesses import endings, guidance, standalone
from domo_sandbox.harnesses.cli import CliDriver, cause_of_status, text_of
from domo_sandbox.harnesses.codex_rollout import Rollout, tokens_of
from domo_sandbox.harnesses.driver import MCP_SERVER, TOKEN_VARIABLE, Situation
from domo_sandbox.harnesses.model_server import RETRIES
from domo_sandbox.harnesses.tokens import Tokens

_CONFIG: Mapping[str, object] = {
    "analytics.enabled": False,
    "check_for_update_on_startup": False,
    "agents.enabled": False,
    "web_search": "disabled",
    # As settings, since `--disable` refuses a feature that the installed version does not know.
    "features.apps": False,
    "features.goals": False,
    "features.hooks": False,
    "features.plugins": False,
    "features.skill_mcp_dependency_install": False,
    "features.unbounded_connection_retries": False,
    # A login shell takes its PATH from /etc/profile, which has no `domo-door`.
    "allow_login_shell": False,
    "features.shell_snapshot": False,
    "project_doc_fallback_filenames": ["CLAUDE.md"],
    "project_doc_max_bytes": guidance.INSTRUCTION_BYTES,
    # A provider of our own, for OpenAI too: the retries of the built-in one cannot be set.
    "model_provider": "domo",
    "model_providers.domo.name": "domo",
    "model_providers.domo.wire_api": "responses",
    "model_providers.domo.request_max_retries": 0,  # The two kinds multiply.
    "model_providers.domo.stream_max_retries": RETRIES,
}
_PHRASES = {
    EndCause.SESSION_LOST: r"ran out of room in the model's context window",
    EndCause.QUOTA: r"hit your usage limit|quota exceeded|out of credits",
    EndCause.MODEL_UNAVAILABLE: (
        r"high demand|at capacity|overloaded|rate limit|connection failed|error sending request|stream disconnected"
        r"|timed out"
    ),
}


class CodexDriver(CliDriver):
    NAME = "Codex"
    KEY_VARIABLES = ("OPENAI_API_KEY", "CODEX_API_KEY")
    NO_SESSION = "no rollout found|failed to read thread"
    BAD_HISTORY = "invalid_encrypted_content|No tool (output|call) found for"
    SETTINGS_IN_HOME = (
        ".codex/.env",  # Loaded even with --ignore-user-config. It can name a proxy, which would get the key.
        ".codex/*.json",
        ".codex/*.toml",
        ".codex/rules",
    )

    def __init__(self, situation: Situation) -> None:
        super().__init__(situation)
        self._calls: set[str] = set()
        self._rollout = Rollout(situation.home)

    def _arguments(self, key: str | None, resume: str | None) -> list[str]:
        agent, tools = self._situation.agent, self._situation.role.tools
        config = {
            **_CONFIG,
            "features.shell_tool": Tool.SHELL in tools,
            "features.view_image": Tool.READ in tools,
            "skills.include_instructions": Tool.SKILLS in tools,
        }
        if base_url := self._situation.base_url:
            config["model_providers.domo.base_url"] = with_version(base_url)
        if log_in := self._situation.log_in:
            config |= log_in.config
        if key:
            config["model_providers.domo.env_key"] = key
        if agent.model:
            config["model"] = agent.model
        if resume:
            self._rollout.skip_earlier_runs(resume)
        if url := self._situation.mcp_url:
            config |= _mcp_server(MCP_SERVER, url=url, bearer_token_env_var=TOKEN_VARIABLE)
        if Tool.READ in tools and Tool.SHELL not in tools:
            config |= self._reader()
        # Codex finds AGENTS.md and the skills in its own folders by itself.
        if Tool.SKILLS in tools and (skills := guidance.skills(self._situation.checkout, [".claude/skills"])):
            config["developer_instructions"] = skills
        return [
            *("exec", "--json", "--skip-git-repo-check"),
            "--dangerously-bypass-approvals-and-sandbox",  # Its own sandbox cannot start inside the cage.
            "--ignore-user-config",  # Else it trusts the repository, and starts the MCP commands in its config.
            *(f"--config={name}={_toml(value)}" for name, value in config.items()),
            *(["resume", resume] if resume else []),
            "-",
        ]

    def _reader(self) -> dict[str, object]:
        """Codex has no tool of its own that reads a file: it uses the shell."""
        situation = self._situation
        reader = standalone.install(files(__package__).joinpath("reader.py"), situation.given / "reader.py")
        self._read_paths += reader.read_paths
        argv = [*reader.argv, str(situation.checkout), *situation.role.read_paths]
        return _mcp_server("files", command=argv[0], args=argv[1:])

    def _environment(self) -> Mapping[str, str]:
        return {"TZ": "UTC"}  # It names the time of a quota's reset without a zone.

    def _tokens(self) -> Tokens:
        if self.session_id:
            self._rollout.catch_up(self.session_id)
        return self._rollout.tokens

    def _quota_resets(self, said: str) -> float | None:
        return self._rollout.resets_at or _time_named(said)

    def _ending(self, exit_code: int, output: str) -> tuple[EndCause, str | None]:
        if self.session_id is None and re.search(rf"required MCP servers failed to initialize: {MCP_SERVER}:", output):
            return EndCause.LOST, endings.door_refused(self.NAME)
        return super()._ending(exit_code, output)

    def _entries(self, event: dict[str, Any]) -> Sequence[Entry]:
        match event:
            case {"type": "thread.started", "thread_id": str(session_id)}:
                self.session_id = session_id
            case {"type": "item.started", "item": {"id": str(call)} as item}:
                return list(self._call(call, item))
            case {"type": "item.completed", "item": {"id": str(call)} as item}:
                return [*self._call(call, item), *self._outcome(call, item)]
            case {"type": "error", "message": str(message)}:  # Perhaps only a warning, or a retry.
                return [Entry(kind=EntryKind.NOTICE, text=message)]
            case {"type": "turn.completed"}:
                self._finished, self._totals = True, _totals(event.get("usage"))
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self._finished, self._failure = False, (_cause(message), message)
        return []

    def _call(self, call: str, item: Mapping[Any, Any]) -> Iterator[Entry]:
        """Once per call, though most are announced twice: as started, and as completed."""
        match item:
            case {"type": "command_execution", "command": str(command)}:
                tool, text = "shell", _as_typed(command)
            case {"type": "file_change", "changes": changes}:
                tool, text = "apply_patch", json.dumps(changes, ensure_ascii=False)
            case {"type": "mcp_tool_call", "tool": str(tool), "arguments": given}:
                text = json.dumps(given, ensure_ascii=False)
            case _:
                return
        if call not in self._calls:
            self._calls.add(call)
            yield Entry(kind=EntryKind.TOOL_CALL, text=text, tool=tool, call_id=call)

    def _outcome(self, call: str, item: Mapping[Any, Any]) -> Iterator[Entry]:
        match item:
            case {"type": "agent_message", "text": str(text)} if text.strip():
                self._last_words = text
                yield Entry(kind=EntryKind.TEXT, text=text)
            case {"type": "reasoning", "text": str(text)} if text.strip():
                yield Entry(kind=EntryKind.THINKING, text=text)
            case {"type": "error", "message": str(message)}:
                yield Entry(kind=EntryKind.NOTICE, text=message)
            case {"status": str(status)} if call in self._calls:
                failed = status != "completed"
                yield Entry(kind=EntryKind.TOOL_RESULT, text=_result(item), call_id=call, failed=failed)


def _mcp_server(name: str, **settings: object) -> dict[str, object]:
    return {f"mcp_servers.{name}.{key}": value for key, value in {**settings, "required": True}.items()}


def _time_named(said: str) -> float | None:
    """Of `try again at 3:36 PM`, which is today, or `at Dec 28th, 2026 3:36 PM`: the end of that minute."""
    if not (named := re.search(r"try again at (?:(\w+ \d+)\w\w, (\d+) )?(\d+:\d+ [AP]M)", said, re.IGNORECASE)):
        return None
    day = f"{named[1]} {named[2]}" if named[1] else f"{datetime.now(UTC):%b %d %Y}"
    try:
        return datetime.strptime(f"{day} {named[3]} +0000", "%b %d %Y %I:%M %p %z").timestamp() + 60
    except ValueError:
        return None


def _toml(value: object) -> str:
    """JSON is TOML for these values, except that TOML has no surrogate pairs and wants DEL escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _as_typed(command: str) -> str:
    """Without the `bash -c` that Codex puts around it."""
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else command


def _result(item: Mapping[Any, Any]) -> str:
    match item:
        case {"aggregated_output": content} | {"error": {"message": content}} | {"result": {"content": content}}:
            return text_of(content)
    return ""


def _cause(message: str) -> EndCause:
    """A failure comes as text alone."""
    if status := re.match(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})", message):
        return cause_of_status(int(status[1]))
    if message.startswith("{"):  # The body of a 400, whose words are the server's and prove nothing.
        is_overflow = re.search(r'"code":\s*"context_length_exceeded"', message)
        return EndCause.SESSION_LOST if is_overflow else EndCause.FAILED
    matching = (cause for cause, phrases in _PHRASES.items() if re.search(phrases, message, re.IGNORECASE))
    return next(matching, EndCause.FAILED)


def _totals(usage: object) -> Usage | None:
    """For the whole session. Codex reports no cost."""
    return tokens_of(usage).as_usage() if isinstance(usage, dict) else None
