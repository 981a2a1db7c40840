"""Decides what an open queue does next. Pure."""

from dataclasses import dataclass
from enum import Enum, auto

from domo_contracts.agents import AgentHold
from domo_contracts.queues import HoldKind


class Move(Enum):
    WAIT = auto()
    OFFER_STEP = auto()
    FINISH = auto()
    HOLD_AT_CAP = auto()
    HOLD_AT_BUDGET = auto()
    HOLD_IDLE = auto()
    HOLD_FOR_QUOTA = auto()
    HOLD_FOR_SIGN_IN = auto()
    HOLD_FOR_VAULT = auto()


DERIVED_HOLDS = {
    Move.HOLD_AT_CAP: HoldKind.STEP_CAP,
    Move.HOLD_AT_BUDGET: HoldKind.BUDGET,
    Move.HOLD_IDLE: HoldKind.IDLE,
    Move.HOLD_FOR_QUOTA: HoldKind.QUOTA,
    Move.HOLD_FOR_SIGN_IN: HoldKind.SIGN_IN,
    Move.HOLD_FOR_VAULT: HoldKind.VAULT_LOCKED,
}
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
    is_conversation: bool = False
    over_budget: str | None = None
    agent_hold: AgentHold | None = None


def next_move(queue: Standing) -> Move:
    if queue.busy or HoldKind.QUESTION in queue.holds:
        return Move.WAIT
    # The cap gates only the taking of a new step, so a retry goes on, and a queue that ends at its cap lands.
    if queue.has_step and not queue.step_taken and queue.steps_left <= 0:
        return Move.HOLD_AT_CAP
    if queue.waiting or queue.holds.difference(DERIVED_HOLDS.values()):
        return Move.WAIT
    if not queue.has_step:
        return Move.HOLD_IDLE if queue.is_conversation else Move.FINISH
    if queue.over_budget:
        return Move.HOLD_AT_BUDGET
    if queue.agent_hold:
        return Move.HOLD_FOR_QUOTA if queue.agent_hold.kind == "quota" else Move.HOLD_FOR_SIGN_IN
    return Move.HOLD_FOR_VAULT if queue.locked_out else Move.OFFER_STEP
