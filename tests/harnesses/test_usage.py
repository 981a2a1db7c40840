"""A run's usage, from the totals that a CLI reports for its whole session."""

import json

import pytest

from domo_contracts.orders import Session
from domo_contracts.runs import EndCause, Usage
from domo_sandbox.harnesses.drivers import driver_for
from domo_sandbox.harnesses.sessions import account

BEFORE = Session(id="s", totals=Usage(input_tokens=500, cached_tokens=200, output_tokens=50, cost_usd=0.1))


def test_a_run_that_reported_nothing_is_unknown_and_keeps_the_totals():
    assert account(BEFORE, "s", None) == (Usage(), BEFORE)


def test_a_count_that_began_again_is_all_the_runs_own():
    totals = Usage(input_tokens=100, cached_tokens=0, output_tokens=60, cost_usd=0.02)

    assert account(BEFORE, "s", totals) == (totals, Session(id="s", totals=totals))


def test_a_figure_that_fell_or_is_missing_is_unknown():
    usage, _ = account(BEFORE, "s", Usage(input_tokens=700, output_tokens=40, cost_usd=0.3))

    assert usage == Usage(input_tokens=200, cached_tokens=None, output_tokens=None, cost_usd=0.2)


@pytest.mark.parametrize("line", ["plain words", "[1]", '{"no": "type"}', "[" * 100_000], ids=range(4))
def test_a_line_that_is_no_event_is_plain_output(agent, line):
    assert driver_for(agent.situation()).read(line) is None


def test_events_of_a_shape_not_known_are_passed_over(agent):
    driver = driver_for(agent.situation())
    for kind in ("system", "assistant", "user", "result", "item.completed", "turn.failed", "new"):
        for odd in (None, 7, [None], {"content": [7, {"type": "text"}], "id": "a", "type": "command_execution"}):
            fields = dict.fromkeys(("message", "item", "error", "modelUsage", "result"), odd)
            assert driver.read(json.dumps({"type": kind, **fields})) == []

    conclusion = driver.conclude(0, "")

    assert (conclusion.cause, conclusion.usage) == (EndCause.FAILED, Usage())
