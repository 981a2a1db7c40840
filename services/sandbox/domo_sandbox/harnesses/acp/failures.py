"""Why an ACP agent's turn ended. The protocol has a code for a missing log-in; other causes are only in the words."""

import re
from typing import Any

from domo_contracts.runs import EndCause
from domo_sandbox.harnesses import endings
from domo_sandbox.harnesses.acp.presets import Recipe
from domo_sandbox.harnesses.cli import cause_of_status
from domo_sandbox.harnesses.driver import Situation

_AUTHENTICATION_REQUIRED = -32000
_QUOTA = re.compile(r"insufficient.quota|exceeded your current quota|credits? (exhausted|balance)|usage limit", re.I)
_SHORT_WAIT = re.compile(r"retry in [\d.]+m?s|PerMinute", re.I)
_STATUS = re.compile(r"\b(?:HTTP|status(?:.?code)?|error code)\W{1,4}([45]\d\d)\b", re.I)
_BAD_KEY = re.compile(r"(invalid|incorrect) (x-)?api.key|api key not valid", re.I)
_UNAVAILABLE = re.compile(r"connection (error|refused)|ECONNREFUSED|fetch failed|timed out|overloaded|rate.limit", re.I)
_CUT_SHORT = {
    "max_tokens": "reached the model's limit on tokens",
    "max_turn_requests": "reached its own limit on calls to the model",
    "refusal": "refused to go on",
    "cancelled": "was cancelled",
}


def judged(
    last: dict[str, Any], last_words: str, output: str, recipe: Recipe, situation: Situation
) -> tuple[EndCause, str | None]:
    """`last` is the event with which the client ended."""
    name = recipe.name

    def explained(cause: EndCause, said: str) -> tuple[EndCause, str]:
        if cause == EndCause.SIGN_IN and not recipe.key_variables:
            return cause, f"{name} is not signed in. Map the variable that holds its key to a secret. It said: {said}"
        return cause, endings.explained(cause, name, said, situation, recipe.key_variables)

    match last:
        case {"ended": {"stopReason": "refusal"}, "replayed": 0} if situation.session and not last_words:
            # Hermes agrees to load any session, and then refuses the prompt if it had none.
            return explained(EndCause.SESSION_LOST, "nothing, and replayed nothing of the session.")
        case {"ended": {"stopReason": "end_turn"} as ended} if recipe.fails_without_usage and "usage" not in ended:
            said = _last_error(output) or last_words or "nothing."
            return explained(_cause_in(said), said)
        case {"ended": {"stopReason": "end_turn"}}:
            return EndCause.FINISHED, None
        case {"ended": {"stopReason": str(reason)}}:
            return EndCause.FAILED, f"{name} did not finish its turn: it {_CUT_SHORT.get(reason, 'stopped')}."
        case {"code": code, "message": str(said)} if code == _AUTHENTICATION_REQUIRED:
            return explained(EndCause.SIGN_IN, said)
        case {"failed": "start", "message": str(said)}:
            return EndCause.CANNOT_START, f"{name} cannot be started in the cage: {said}"
        case {"failed": "initialize"}:
            what = last.get("message") or _gone(last, output)
            return EndCause.CANNOT_START, f"{name} does not speak ACP. Check its command and its install. {what}"
        case {"failed": "load", "message": str(said)}:
            return explained(EndCause.SESSION_LOST, said)
        case {"failed": "model", "message": str(said)}:
            return EndCause.CANNOT_START, f"{name} refuses the model {situation.agent.model}. It said: {said}"
        case {"message": str(said)}:
            code = last.get("code")
            return explained(_cause_in(said, code if isinstance(code, int) and 400 <= code < 600 else None), said)
    return EndCause.FAILED, f"{name} did not finish its turn. {_gone(last, output)}"


def _gone(last: dict[str, Any], output: str) -> str:
    code = last.get("exit_code")
    return endings.exited("It", code, output) if isinstance(code, int) else "It closed its output."


def _last_error(output: str) -> str | None:
    return next(reversed(re.findall(r"\[ERROR\] [\w.]+: (.*)", output)), None)


def _cause_in(said: str, status: int | None = None) -> EndCause:
    if _SHORT_WAIT.search(said):  # Google words its limits by the minute as it does a spent quota.
        return EndCause.MODEL_UNAVAILABLE
    if _QUOTA.search(said):
        return EndCause.QUOTA
    if _BAD_KEY.search(said):
        return EndCause.SIGN_IN
    if found := _STATUS.search(said):
        status = int(found[1])
    if status:
        return cause_of_status(status)
    return EndCause.MODEL_UNAVAILABLE if _UNAVAILABLE.search(said) else EndCause.FAILED
