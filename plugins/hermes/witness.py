"""What happened in one turn, as Hermes's hooks tell it.

Hermes's message handler returns answers, errors and notices alike as text, and reports success for each. Only the
hooks show whether the model has answered. They are called on the agent's thread, in a copy of the turn's context.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

HOOKS = ("pre_api_request", "post_api_request", "api_request_error", "post_llm_call", "post_approval_response")

# What Hermes adds to an answer, or puts in its place, before the hook sees it.
_NOTICE = re.compile(
    r"(\A|\n\n)⚠️ (No reply|File-mutation verifier): .*"
    r"|\A\(empty\)\Z"
    r"|\AI apologize, but I encountered (an error while processing the model response|repeated errors): .*",
    re.DOTALL,
)


class Witness:
    def __init__(self, on_accepted: Callable[[str], object], on_approval_ended: Callable[[], None]) -> None:
        self.answer = ""
        """The model's own words, if it has finished."""
        self.error = ""
        """Why the latest call to the model failed, if it did."""
        self._on_accepted, self._on_approval_ended = on_accepted, on_approval_ended
        self._begun = False
        self._turn_id: object = None
        self._has_closed = True
        self._last_words = ""

    def hear(self, hook: str, facts: dict[str, Any]) -> None:
        if hook == "post_approval_response":
            if facts.get("surface") != "smart":  # That one is a model's verdict, for which nobody was asked.
                self._on_approval_ended()
            return
        if not self._begun:
            self._begun, self._turn_id = True, facts.get("turn_id")
            if history := facts.get("conversation_history") or facts.get("request_messages"):
                self._on_accepted(str(history))
        if facts.get("turn_id") != self._turn_id:
            return  # A sub-agent's, or that of a review in the background.
        if hook == "api_request_error":
            self.error = str((facts.get("error") or {}).get("message") or facts.get("reason") or "")
        elif hook == "post_api_request" and (message := facts.get("assistant_message")):
            words = str(getattr(message, "content", None) or "").strip()
            self._has_closed = bool(words) and not getattr(message, "tool_calls", None)
            self._last_words, self.error = words or self._last_words, ""
        elif hook == "post_llm_call":
            answer = _NOTICE.sub("", str(facts.get("assistant_response") or "")).strip()
            # If the model ends with nothing, Hermes takes what it said before its last tool, or writes an excuse.
            self.answer = answer if self._has_closed or answer == self._last_words else ""


current: ContextVar[Witness | None] = ContextVar("maggiordomo_witness", default=None)


def listener(hook: str) -> Callable[..., None]:
    def listen(**facts: Any) -> None:
        if witness := current.get():
            witness.hear(hook, facts)

    return listen
