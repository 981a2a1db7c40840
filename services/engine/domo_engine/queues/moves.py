"""Decides what a queue does next: which steps it offers, or why none. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from domo_contracts.agents import AgentHold
from domo_contracts.queues import HoldKind


class Move(Enum):
    WAIT = auto()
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
class NextStep:
    """The first that is to do in a workspace in which no run has begun."""

    id: int
    takes_from_cap: bool = True
    """It does not if an earlier run of it did, or if the cap does not cover it."""
    locked_out: bool = False
    """It needs a secret, and the vault is locked."""
    over_budget: str | None = None
    agent_hold: AgentHold | None = None


@dataclass(frozen=True)
class Standing:
    busy: bool
    holds: frozenset[HoldKind]
    next_steps: Sequence[NextStep]
    steps_left: int
    waiting: bool
    """For another queue to land, or for the time of a retry."""
    at_rest: Move
    """What it does when no step is left."""


@dataclass(frozen=True)
class Plan:
    move: Move = Move.WAIT
    offered: Sequence[int] = ()
    held: NextStep | None = None
    """The step that the move's hold is about."""


def plan(queue: Standing) -> Plan:
    """A step that cannot go holds the queue only once no other is going."""
    if queue.holds & {HoldKind.QUESTION, HoldKind.DECISION}:
        return Plan()
    stands_still = queue.waiting or bool(queue.holds.difference(DERIVED_HOLDS.values()))
    offered, stuck, left = [], [], queue.steps_left
    for step in queue.next_steps:
        # The cap gates only the taking of a new step, so a retry goes on, and a queue that ends at its cap lands.
        if step.takes_from_cap and left <= 0:
            stuck.append(Plan(Move.HOLD_AT_CAP, held=step))
        elif stands_still:
            continue
        elif move := _obstacle(step):
            stuck.append(Plan(move, held=step))
        else:
            offered.append(step.id)
            left -= step.takes_from_cap
    if offered or queue.busy:
        return Plan(offered=offered)
    if stuck:
        return stuck[0]
    return Plan() if stands_still else Plan(queue.at_rest)


def _obstacle(step: NextStep) -> Move | None:
    if step.over_budget:
        return Move.HOLD_AT_BUDGET
    if step.agent_hold:
        return Move.HOLD_FOR_QUOTA if step.agent_hold.kind == "quota" else Move.HOLD_FOR_SIGN_IN
    return Move.HOLD_FOR_VAULT if step.locked_out else None
