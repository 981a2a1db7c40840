"""Decides what follows a step's run that left no delivery. Pure."""

from dataclasses import dataclass

from domo_contracts.queues import HoldKind
from domo_contracts.runs import EndCause
from domo_contracts.values import clipped

CHARGED = frozenset({EndCause.FINISHED, EndCause.FAILED, EndCause.STOPPED, EndCause.TIMED_OUT})
"""The agent had its turn. Every other cause is our fault, the vendor's or the configuration's, and costs no step."""
OUR_FAULTS = frozenset({EndCause.LOST, EndCause.VAULT_LOCKED, EndCause.SESSION_LOST})
CUT_SHORT = frozenset(EndCause) - CHARGED | {EndCause.STOPPED}
"""The agent did not choose to end its run."""
FAULTS_IN_A_ROW = 12
_PROMPT_RETRIES = 3
_HOLDS = {EndCause.SIGN_IN: HoldKind.SIGN_IN, EndCause.QUOTA: HoldKind.QUOTA}


@dataclass(frozen=True)
class Retry:
    delay: float = 0
    remind: bool = False


@dataclass(frozen=True)
class Halt:
    hold: HoldKind
    detail: str


def sequel(cause: EndCause, detail: str | None, last_words: str, *, reminded: bool, faults: int) -> Retry | Halt:
    """`faults` counts the runs in a row that ended in a fault of ours, this one included."""
    said = f"\n\nIts last words:\n{clipped(last_words, 4000)}" if last_words.strip() else ""
    if cause == EndCause.STOPPED:
        return Retry()
    if cause == EndCause.FINISHED:
        if not reminded:
            return Retry(remind=True)
        return Halt(
            HoldKind.FAILED, f"The agent stopped without delivering, even when reminded. Resume to retry.{said}"
        )
    detail = detail or f"The run ended: {cause}."
    if cause in OUR_FAULTS:
        if faults < FAULTS_IN_A_ROW:
            return Retry(delay=0 if faults <= _PROMPT_RETRIES else min(300, 2**faults))
        detail = f"{faults} runs in a row broke off. The last: {detail}"
    if last_words.strip() in detail:
        said = ""
    return Halt(_HOLDS.get(cause, HoldKind.FAILED), f"{detail}{said}\n\nResume the queue to try again.")
