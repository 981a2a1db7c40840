"""Harness `claude`: Claude Code in print mode."""

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from domo_contracts.agents import Tool
from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import Entry, EntryKind
from domo_sandbox.harnesses import guidance
from domo_sandbox.harnesses.cli import CliDriver, cause_of_status, text_of
from domo_sandbox.harnesses.driver import Situation
from domo_sandbox.harnesses.model_server import RETRIES, without_version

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


class ClaudeDriver(CliDriver):
    NAME = "Claude Code"
    KEY_VARIABLES = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN")
    NO_SESSION = "No conversation found"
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

    def _arguments(self, key: str | None, resume: str | None) -> list[str]:
        situation = self._situation
        tools = ",".join(name for tool, names in _TOOLS.items() if tool in situation.role.tools for name in names)
        arguments = [
            *("--print", "--output-format=stream-json", "--verbose"),
            "--permission-mode=bypassPermissions",  # The cage decides.
            # Any setting source would let the repository run commands, and send the key to a server of its own.
            *("--setting-sources=", "--strict-mcp-config", f"--settings={json.dumps(_SETTINGS)}"),
            f"--tools={tools}",
            f"--resume={resume}" if resume else f"--session-id={uuid.uuid4()}",
        ]
        if situation.agent.model:
            arguments.append(f"--model={situation.agent.model}")
        text = guidance.instructions(situation.checkout)
        if Tool.SKILLS in situation.role.tools:
            text += guidance.skills(situation.checkout, _SKILL_FOLDERS)
        if text:
            file = situation.given / "guidance.md"
            file.write_text(text, encoding="utf-8")
            file.chmod(0o644)
            arguments.append(f"--append-system-prompt-file={file}")
        return arguments

    def _environment(self, key: str | None) -> Mapping[str, str]:
        env = {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Else `@path` in a prompt pulls that file in.
            "CLAUDE_CODE_MAX_RETRIES": str(RETRIES),
        }
        if base_url := self._situation.agent.base_url:
            env["ANTHROPIC_BASE_URL"] = without_version(base_url)
        if key is None:
            env["ANTHROPIC_API_KEY"] = "none"  # It calls no server without one, not even a server that wants none.
        return env

    def _entries(self, event: dict[str, Any]) -> Sequence[Entry]:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session_id)}:
                self.session_id = session_id
            case {"type": "system", "subtype": "api_retry"}:
                why = event.get("error_status") or "no answer"
                return [Entry(kind=EntryKind.NOTICE, text=f"The model's server failed ({why}). Trying again.")]
            case {"type": "system", "subtype": "compact_boundary"}:
                return [Entry(kind=EntryKind.NOTICE, text="The conversation so far was replaced by a summary.")]
            case {"type": "rate_limit_event", "rate_limit_info": {"status": status}}:
                self._plan_used_up = status == "rejected"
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
                    text = json.dumps(given, ensure_ascii=False)
                    yield Entry(kind=EntryKind.TOOL_CALL, text=text, tool=tool, call_id=call)

    def _note_result(self, event: dict[str, Any]) -> None:
        self._totals = _totals(event) or self._totals
        # After a failed call the subtype is still `success`.
        self._finished = event.get("is_error") is False
        if self._finished:
            self._last_words = text_of(event.get("result")) or self._last_words
            return
        status = event.get("api_error_status")
        cause = self._cause or (cause_of_status(status) if isinstance(status, int) else EndCause.FAILED)
        if self._plan_used_up and status == 429:
            cause = EndCause.QUOTA
        self._failure = cause, text_of(event.get("result") or event.get("errors"))


def _results(blocks: list[Any]) -> Iterator[Entry]:
    for block in blocks:
        match block:
            case {"type": "tool_result", "tool_use_id": str(call)}:
                text, failed = text_of(block.get("content")), bool(block.get("is_error"))
                yield Entry(kind=EntryKind.TOOL_RESULT, text=text, call_id=call, failed=failed)


def _totals(result: dict[str, Any]) -> Usage | None:
    """For the whole session. The price of a model that Claude Code does not know is its guess, and so is left out."""
    try:
        models = list(result["modelUsage"].values())
        cached = sum(model["cacheReadInputTokens"] for model in models)
        totals = Usage(
            input_tokens=cached + sum(model["inputTokens"] + model["cacheCreationInputTokens"] for model in models),
            cached_tokens=cached,
            output_tokens=sum(model["outputTokens"] for model in models),
            cost_usd=None if any(model.get("costBasis") == "unknown" for model in models) else result["total_cost_usd"],
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    return totals if models else None
