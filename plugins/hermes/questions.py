"""Hermes's requests for approval and help. They go to the operator's inbox, and only its answers come back."""

import asyncio
import textwrap
from collections.abc import Sequence

from tools.approval import resolve_gateway_approval
from tools.clarify_gateway import resolve_gateway_clarify

from .room.client import Client

APPROVE, DENY = "approve", "deny"


class Questions:
    """Those of one turn."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._loop = asyncio.get_running_loop()
        self._asked: list[str] = []
        self._approval: tuple[str, str] | None = None
        """The request for the command that Hermes is waiting on, and its session."""

    def ask_approval(self, session_key: str, command: str, reason: str) -> None:
        # Hermes applies a decision to the oldest command that waits. With two, it could be the one that was not read.
        if self._approval:
            self.end_approval()
            return

        def decide(answer: str | None) -> None:
            if self._approval == (request, session_key):
                resolve_gateway_approval(session_key, "once" if answer == APPROVE else "deny")

        text = f"May I run this? Hermes asks because of: {reason}\n\n{textwrap.indent(command, '    ')}"
        request = self._client.ask("approval", text, (APPROVE, DENY), decide)
        self._approval = (request, session_key)
        self._asked.append(request)

    def end_approval(self) -> None:
        """From any thread. It denies whatever still waits, so that no later answer can be applied to that."""
        approval, self._approval = self._approval, None
        if approval:
            request, session_key = approval
            resolve_gateway_approval(session_key, "deny", resolve_all=True)
            self._loop.call_soon_threadsafe(self._client.withdraw, request)

    def ask_help(self, clarify_id: str, question: str, choices: Sequence[str]) -> None:
        def answer(text: str | None) -> None:
            resolve_gateway_clarify(clarify_id, text or "[The question could not be put to the operator.]")

        self._asked.append(self._client.ask("help", question, choices, answer))

    def close(self) -> None:
        for request in self._asked:
            self._client.withdraw(request)
