"""Decides what follows a step's run that left no delivery. Pure."""

from dataclasses import dataclass

from domo_contracts import resources
from domo_contracts.runs import EndCause
from domo_contracts.values import clipped

_HALTED_BY_US = frozenset({EndCause.STOPPED, EndCause.OVER_BUDGET})
_AT_A_LIMIT = frozenset({EndCause.TIMED_OUT, EndCause.SILENT, *resources.SETTINGS})
CHARGED = frozenset({EndCause.FINISHED, EndCause.FAILED, *_AT_A_LIMIT, *_HALTED_BY_US})
"""The agent had its turn. Every other cause is our fault, the vendor's or the configuration's, and costs no step."""
OUR_FAULTS = frozenset({EndCause.LOST, EndCause.VAULT_LOCKED, EndCause.SESSION_LOST})
PASSING = OUR_FAULTS | {EndCause.MODEL_UNAVAILABLE}
"""Worth another try as things are."""
CUT_SHORT = frozenset(EndCause) - CHARGED | _HALTED_BY_US
"""The agent did not choose to end its run."""
FAULTS_IN_A_ROW = 12
MODEL_TRIES = 8
_PROMPT_RETRIES = 3
_WAITED_OUT = _HALTED_BY_US | {EndCause.SIGN_IN, EndCause.QUOTA}
"""The step is simply still to do. If it must wait, a hold of the queue, of its budget or of its agent says so."""


@dataclass(frozen=True)
class Retry:
    delay: float = 0
    remind: bool = False


@dataclass(frozen=True)
class Halt:
    detail: str


def sequel(
    cause: EndCause, detail: str | None, last_words: str, *, reminded: bool, faults: int, retry_seconds: float
) -> Retry | Halt:
    """`faults` counts the runs in a row that ended in a passing fault, this one included."""
    if cause in _WAITED_OUT:
        return Retry()
    if cause == EndCause.FINISHED:
        if not reminded:
            return Retry(remind=True)
        detail = "The agent stopped without delivering, even when reminded."
    detail = detail or f"The run ended: {cause}."
    if cause == EndCause.MODEL_UNAVAILABLE and faults < MODEL_TRIES:
        return Retry(delay=retry_seconds * 2 ** (faults - 1))
    if cause in OUR_FAULTS and faults < FAULTS_IN_A_ROW:
        return Retry(delay=0 if faults <= _PROMPT_RETRIES else min(300, 2**faults))
    if cause in PASSING:
        detail = f"{faults} runs in a row broke off. The last: {detail}"
    return Halt(detail if last_words.strip() in detail else f"{detail}\n\nIts last words:\n{clipped(last_words, 4000)}")
