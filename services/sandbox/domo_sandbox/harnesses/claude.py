"""Harness `claude`: Claude Code in print mode."""

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from domo_contracts.agents import Tool
from domo_contracts.relay import without_version
from domo_contracts.runs import EndCause
from domo_contracts.transcripts import Entry, EntryKind
from domo_sandbox.harnesses import endings, guidance
from domo_sandbox.harnesses.claude_usage import Tally, session_totals
from domo_sandbox.harnesses.cli import CliDriver, cause_of_status, text_of
from domo_sandbox.harnesses.driver import MCP_SERVER, TOKEN_VARIABLE, RunRefused, Situation
from domo_sandbox.harnesses.model_server import RETRIES
from domo_sandbox.harnesses.tokens import Tokens

_TOOLS = {
    Tool.SHELL: ("Bash",),
    Tool.READ: ("Read", "Glob", "Grep"),
    Tool.EDIT: ("Edit", "Write", "NotebookEdit"),
}
_SKILL_FOLDERS = (".claude/skills", ".agents/skills", ".codex/skills")
_SETTINGS = {"disableAllHooks": True, "cleanupPeriodDays": 36_500}
"""By default a session is deleted after 30 days, and a queue may wait longer."""
_CAUSES = {
    "authentication_failed": EndCause.SIGN_IN,
    "billing_error": EndCause.QUOTA,
    "rate_limit": EndCause.MODEL_UNAVAILABLE,
    "server_error": EndCause.MODEL_UNAVAILABLE,
}
_TERMINAL_CAUSES = {
    "prompt_too_long": EndCause.SESSION_LOST,
    "blocking_limit": EndCause.SESSION_LOST,
    "error_max_budget_usd": EndCause.OVER_BUDGET,
}
"""By a result's `terminal_reason`, or its `subtype`."""


class ClaudeDriver(CliDriver):
    NAME = "Claude Code"
    KEY_VARIABLES = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN")
    NO_SESSION = "No conversation found"
    BAD_HISTORY = r"API Error: 400 (messages\.\d+|due to tool use concurrency)"
    SETTINGS_IN_HOME = (
        ".claude.json*",  # Its `env` applies whatever the setting sources are.
        ".claude/*.json",
        ".claude/.*.json",
        ".claude/backups",
        ".claude/plugins",
        ".claude/session-env",
        ".config/anthropic",
    )

    def __init__(self, situation: Situation) -> None:
        super().__init__(situation)
        self._cause: EndCause | None = None
        self._plan_used_up = False
        self._plan_resets: float | None = None
        self._tally = Tally()

    def _arguments(self, key: str | None, resume: str | None) -> list[str]:
        situation = self._situation
        self._is_subscription = key == "CLAUDE_CODE_OAUTH_TOKEN"
        tools = ",".join(name for tool, names in _TOOLS.items() if tool in situation.role.tools for name in names)
        arguments = [
            *("--print", "--output-format=stream-json", "--verbose"),
            "--include-partial-messages",  # For each reply's tokens, and so that a long reply is no silence.
            "--permission-mode=bypassPermissions",  # The cage decides.
            # Any setting source would let the repository run commands, and send the key to a server of its own.
            *("--setting-sources=", "--strict-mcp-config", f"--settings={json.dumps(_SETTINGS)}"),
            f"--tools={tools}",
            f"--resume={resume}" if resume else f"--session-id={uuid.uuid4()}",
        ]
        if situation.agent.model:
            arguments.append(f"--model={situation.agent.model}")
        if situation.mcp_url:
            # Claude Code expands the variable itself.
            headers = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}
            door = {"type": "http", "url": situation.mcp_url, "headers": headers, "alwaysLoad": True}
            arguments.append(f"--mcp-config={json.dumps({'mcpServers': {MCP_SERVER: door}})}")
        # For a model without a known price it would stop at a guess that no budget records, and so again and again.
        totals = situation.session and situation.session.totals
        is_unpriced = totals and totals.input_tokens and totals.cost_usd is None
        if situation.usd is not None and not self._is_subscription and not is_unpriced:
            arguments.append(f"--max-budget-usd={max(situation.usd, 1e-6):f}")
        text = guidance.instructions(situation.checkout)
        if Tool.SKILLS in situation.role.tools:
            text += guidance.skills(situation.checkout, _SKILL_FOLDERS)
        if text:
            file = situation.given / "guidance.md"
            file.write_text(text, encoding="utf-8")
            file.chmod(0o644)
            arguments.append(f"--append-system-prompt-file={file}")
        return arguments

    def _environment(self) -> Mapping[str, str]:
        env = {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Else `@path` in a prompt pulls that file in.
            "CLAUDE_CODE_MAX_RETRIES": str(RETRIES),
        }
        if base_url := self._situation.base_url:
            env["ANTHROPIC_BASE_URL"] = without_version(base_url)
        return env

    def _entries(self, event: dict[str, Any]) -> Sequence[Entry]:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session_id)}:
                if _lacks_the_door(event.get("mcp_servers")):  # It would go on, with no way to deliver.
                    raise RunRefused(EndCause.LOST, endings.door_refused(self.NAME))
                self.session_id = session_id
            case {"type": "stream_event", "event": {"type": "message_start", "message": {"usage": dict(usage)}}}:
                self._tally.begin_reply(usage)
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": dict(usage)}}:
                self._tally.revise_reply(usage)
            case {"type": "system", "subtype": "api_retry"}:
                why = event.get("error_status") or "no answer"
                return [Entry(kind=EntryKind.NOTICE, text=f"The model's server failed ({why}). Trying again.")]
            case {"type": "system", "subtype": "compact_boundary"}:
                return [Entry(kind=EntryKind.NOTICE, text="The conversation so far was replaced by a summary.")]
            case {"type": "rate_limit_event", "rate_limit_info": {"status": status} as limit}:
                self._plan_used_up = status == "rejected"
                self._plan_resets = at if isinstance(at := limit.get("resetsAt"), int | float) else None
            case {"type": "assistant", "error": str(error), "message": {"content": content}}:
                self._cause = _CAUSES.get(error)
                return [Entry(kind=EntryKind.NOTICE, text=text_of(content), failed=True)]
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                self._cause = None
                return list(self._said(blocks))
            case {"type": "user", "message": {"content": list(blocks)}}:
                return list(_results(blocks))
            case {"type": "result"}:
                self._note_result(event)
        return []

    def _tokens(self) -> Tokens:
        return self._tally.tokens()

    def _quota_resets(self, said: str) -> float | None:
        return self._plan_resets if self._plan_used_up else None

    def _said(self, blocks: list[Any]) -> Iterator[Entry]:
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)} if text.strip():
                    self._last_words = text
                    yield Entry(kind=EntryKind.TEXT, text=text)
                case {"type": "thinking", "thinking": str(text)} if text.strip():
                    yield Entry(kind=EntryKind.THINKING, text=text)
                case {"type": "tool_use", "id": str(call), "name": "Bash", "input": {"command": str(command)}}:
                    yield Entry(kind=EntryKind.TOOL_CALL, text=command, tool="shell", call_id=call)
                case {"type": "tool_use", "id": str(call), "name": str(tool), "input": given}:
                    name, text = tool.removeprefix(f"mcp__{MCP_SERVER}__"), json.dumps(given, ensure_ascii=False)
                    yield Entry(kind=EntryKind.TOOL_CALL, text=text, tool=name, call_id=call)

    def _note_result(self, event: dict[str, Any]) -> None:
        self._totals = session_totals(event) or self._totals
        self._tally.settle(event)
        # After a failed call the subtype is still `success`.
        self._finished = event.get("is_error") is False
        if self._finished:
            self._last_words = text_of(event.get("result")) or self._last_words
            return
        status = event.get("api_error_status")
        cause = self._cause or (cause_of_status(status) if isinstance(status, int) else EndCause.FAILED)
        if self._plan_used_up and status == 429:
            cause = EndCause.QUOTA
        for reason in ("terminal_reason", "subtype"):
            cause = _TERMINAL_CAUSES.get(text_of(event.get(reason)), cause)
        self._failure = cause, text_of(event.get("result") or event.get("errors"))


def _results(blocks: list[Any]) -> Iterator[Entry]:
    for block in blocks:
        match block:
            case {"type": "tool_result", "tool_use_id": str(call)}:
                text, failed = text_of(block.get("content")), bool(block.get("is_error"))
                yield Entry(kind=EntryKind.TOOL_RESULT, text=text, call_id=call, failed=failed)


def _lacks_the_door(servers: object) -> bool:
    match servers:
        case [{"name": name, "status": "failed" | "needs-auth"}]:
            return bool(name == MCP_SERVER)
    return False
