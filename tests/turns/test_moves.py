import pytest

from domo_contracts.agents import AgentHold
from domo_contracts.queues import HoldKind
from domo_engine.queues.moves import Move, NextStep, Standing, plan

A, B = NextStep(1), NextStep(2)
FREE = NextStep(3, takes_from_cap=False)
NO_QUOTA = NextStep(4, agent_hold=AgentHold(kind="quota", detail="Spent.", until=None))
USUAL = {"busy": False, "holds": frozenset(), "steps_left": 5, "waiting": False, "at_rest": Move.FINISH}


@pytest.mark.parametrize(
    ("steps", "facts", "offered", "move"),
    [
        ([A, B], {}, [1, 2], Move.WAIT),
        ([A, B], {"steps_left": 1}, [1], Move.WAIT),
        ([B], {"steps_left": 0, "busy": True}, [], Move.WAIT),
        ([B], {"steps_left": 0}, [], Move.HOLD_AT_CAP),
        ([A, FREE], {"steps_left": 0}, [3], Move.WAIT),
        ([NO_QUOTA, B], {"steps_left": 1}, [2], Move.WAIT),
        ([NO_QUOTA], {"busy": True}, [], Move.WAIT),
        ([NO_QUOTA], {}, [], Move.HOLD_FOR_QUOTA),
        ([A, B], {"holds": frozenset({HoldKind.FAILED})}, [], Move.WAIT),
        ([A], {"holds": frozenset({HoldKind.DECISION}), "steps_left": 0}, [], Move.WAIT),
        ([A], {"holds": frozenset({HoldKind.STEP_CAP})}, [1], Move.WAIT),
        ([], {"waiting": True}, [], Move.WAIT),
        ([], {"busy": True}, [], Move.WAIT),
        ([], {"steps_left": 0}, [], Move.FINISH),
    ],
)
def test_steps_go_side_by_side_and_one_that_cannot_holds_up_no_other(steps, facts, offered, move):
    planned = plan(Standing(next_steps=steps, **(USUAL | facts)))
    assert (list(planned.offered), planned.move) == (offered, move)
