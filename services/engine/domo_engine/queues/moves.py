"""Decides what an open queue does next. Pure."""

from dataclasses import dataclass
from enum import Enum, auto

from domo_contracts.queues import HoldKind


class Move(Enum):
    WAIT = auto()
    OFFER_STEP = auto()
    FINISH = auto()
    HOLD_AT_CAP = auto()
    HOLD_FOR_VAULT = auto()


DERIVED_HOLDS = {Move.HOLD_AT_CAP: HoldKind.STEP_CAP, Move.HOLD_FOR_VAULT: HoldKind.VAULT_LOCKED}
"""These last exactly as long as their move does. Every other hold is set by an event and cleared by its remedy."""


@dataclass(frozen=True)
class Standing:
    busy: bool
    holds: frozenset[HoldKind]
    has_step: bool
    step_taken: bool
    """The next step counts already, because an earlier run of it did."""
    steps_left: int
    waiting: bool
    """For another queue to land, or for the time of a retry."""
    locked_out: bool
    """The step needs a secret, and the vault is locked."""


def next_move(queue: Standing) -> Move:
    if queue.busy or HoldKind.QUESTION in queue.holds:
        return Move.WAIT
    # The cap gates only the taking of a new step, so a retry goes on, and a queue that ends at its cap lands.
    if queue.has_step and not queue.step_taken and queue.steps_left <= 0:
        return Move.HOLD_AT_CAP
    if queue.waiting or queue.holds.difference(DERIVED_HOLDS.values()):
        return Move.WAIT
    if not queue.has_step:
        return Move.FINISH
    return Move.HOLD_FOR_VAULT if queue.locked_out else Move.OFFER_STEP
