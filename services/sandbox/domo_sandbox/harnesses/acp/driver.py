"""Starts the ACP client in the cage, and reads its events."""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from domo_contracts.agents import Tool
from domo_contracts.orders import Session
from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import Entry, EntryKind
from domo_contracts.values import Model
from domo_sandbox.harnesses import endings, installations, programs
from domo_sandbox.harnesses.acp import failures
from domo_sandbox.harnesses.acp.presets import RECIPES, recipe_for_command
from domo_sandbox.harnesses.acp.updates import Updates
from domo_sandbox.harnesses.driver import MCP_SERVER, TOKEN_VARIABLE, Conclusion, Launch, RunRefused, Situation
from domo_sandbox.harnesses.model_server import key_variable, ports_of

_KINDS = {Tool.SHELL: ("execute",), Tool.READ: ("read", "search"), Tool.EDIT: ("edit", "delete", "move")}
"""The protocol's kinds of tool call that each of a role's tools allows."""
_SESSION_ID = re.compile(r"[ -~]{1,200}")

_Count = Annotated[int, Field(ge=0, le=10**12)]


class _Tokens(Model):
    total: _Count = Field(alias="totalTokens")
    input: _Count = Field(alias="inputTokens")
    output: _Count = Field(alias="outputTokens")
    thought: _Count = Field(alias="thoughtTokens", default=0)
    cached: _Count | None = Field(alias="cachedReadTokens", default=None)

    def usage(self) -> Usage:
        """Some agents count the cache and the thoughts within the input and the output, and some beside them."""
        all_input = max(self.input, self.total - self.output - self.thought)
        all_output = max(self.output, self.total - all_input)
        return Usage(input_tokens=all_input, cached_tokens=self.cached, output_tokens=all_output)


class AcpDriver:
    def __init__(self, situation: Situation) -> None:
        self.session_id: str | None = None
        self._situation = situation
        self._recipe = RECIPES[situation.agent.preset] if situation.agent.preset else recipe_for_command(situation)
        self._updates = Updates()
        self._last: dict[str, Any] = {}
        """The event with which the client ended."""
        self._tokens = Usage()
        self._session_cost: float | None = None

    def launch(self) -> Launch:
        situation, recipe = self._situation, self._recipe
        agent = situation.agent
        if not (agent.preset or agent.command):
            raise RunRefused(EndCause.CANNOT_START, f"Agent {agent.name} needs a preset or a command. Give it one.")
        if recipe.always_has_shell and Tool.SHELL not in situation.role.tools:
            raise RunRefused(
                EndCause.CANNOT_START,
                f"{recipe.name} cannot be kept from running commands, and role {situation.role.name} has no shell. "
                "Hand the queue to another agent, or to a role with one.",
            )
        command = list(agent.command or recipe.command[:1])
        command += [word for word in recipe.command[1:] if word not in command[1:]]
        program = programs.locate(command, situation.given)
        settings = recipe.settings(situation, key_variable(situation, recipe.key_variables) if agent.preset else None)
        door = {"name": MCP_SERVER, "url": situation.mcp_url, "token_variable": TOKEN_VARIABLE}
        plan = {
            "argv": program.argv,
            "remove": recipe.settings_in_home,
            "files": settings.files,
            "sql": settings.sql,
            "chatter": recipe.chatter,
            "session": situation.session and situation.session.id,
            "model": None if agent.preset else agent.model,
            "mcp": situation.mcp_url and door | {"anyway": recipe.takes_mcp_unannounced},
            "refused_kinds": [kind for tool in _KINDS if tool not in situation.role.tools for kind in _KINDS[tool]],
        }
        client = self._give("acp-client.py", files(__package__).joinpath("client.py").read_text("utf-8"))
        return Launch(
            argv=[sys.executable, "-I", "-X", "utf8", client, self._give("acp-plan.json", json.dumps(plan))],
            env=settings.env,
            read_paths=[*program.read_paths, *installations.of(Path(sys.executable))],
            path=program.path,
            ports=ports_of(situation.base_url),
        )

    def _give(self, name: str, text: str) -> str:
        file = self._situation.given / name
        file.write_text(text, encoding="utf-8")
        file.chmod(0o644)
        return str(file)

    def read(self, line: str) -> Sequence[Entry] | None:
        try:
            return self._entries(json.loads(line))
        except (ValueError, RecursionError):
            return None

    def _entries(self, event: object) -> Sequence[Entry] | None:
        match event:
            case {"session": str(session_id)} if _SESSION_ID.fullmatch(session_id):
                self.session_id = session_id
            case {"update": {"sessionUpdate": "usage_update", "cost": {"currency": "USD", "amount": amount}}}:
                if isinstance(amount, int | float) and 0 <= amount < 10**6:
                    self._session_cost = amount
            case {"update": dict(update)}:
                return list(self._updates.entries(update))
            case {"refused": str(title)}:
                text = f"Refused, as role {self._situation.role.name} lacks the tool: {title}"
                return [*self._updates.flush(), Entry(kind=EntryKind.NOTICE, text=text, failed=True)]
            case {"ended": dict()} | {"failed": str()} if isinstance(event, dict):
                self._last = event
                with suppress(KeyError, ValidationError):
                    self._tokens = _Tokens.model_validate(event["ended"]["usage"]).usage()
                return list(self._updates.flush())
            case _:
                return None
        return []

    def usage(self) -> Usage:
        """The tokens are this turn's, and come when it ends. The cost is the whole session's."""
        cost, earlier = self._session_cost, self._cost_before() or 0
        if cost is not None and cost >= earlier:  # Otherwise the agent has begun to count again.
            cost = round(cost - earlier, 9)
        return self._tokens.model_copy(update={"cost_usd": cost})

    def _cost_before(self) -> float | None:
        return self._situation.session.totals.cost_usd if self._situation.session else None

    def conclude(self, exit_code: int, output: str) -> Conclusion:
        session, last_words = self._situation.session, self._updates.last_words
        if self.session_id:
            cost = self._cost_before() if self._session_cost is None else self._session_cost
            session = Session(id=self.session_id, totals=Usage(cost_usd=cost))
        if self._last:
            cause, detail = failures.judged(self._last, last_words, output, self._recipe, self._situation)
        else:
            cause, detail = EndCause.FAILED, endings.exited("The ACP client", exit_code, output)
        return Conclusion(cause, detail, last_words, self.usage(), session)
