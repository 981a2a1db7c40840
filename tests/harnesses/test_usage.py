"""A run's usage, from the totals that a CLI reports for its whole session."""

import json
import os

import pytest

from domo_contracts.orders import Session
from domo_contracts.runs import EndCause, Usage
from domo_sandbox.harnesses.codex_rollout import Rollout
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
    for kind in ("system", "assistant", "user", "result", "item.completed", "turn.failed", "stream_event", "new"):
        for odd in (None, 7, [None], {"content": [7, {"type": "text"}], "id": "a", "type": "command_execution"}):
            fields = dict.fromkeys(("message", "event", "item", "error", "modelUsage", "result"), odd)
            assert driver.read(json.dumps({"type": kind, **fields})) == []

    conclusion = driver.conclude(0, "")

    assert (conclusion.cause, conclusion.usage) == (EndCause.FAILED, Usage())


def record(tokens):
    usage = {"input_tokens": tokens, "cached_input_tokens": 1, "output_tokens": 2}
    return json.dumps({"type": "token_usage_record", "payload": {"usage": usage}}) + "\n"


@pytest.fixture
def session_file(tmp_path):
    file = tmp_path / "home/.codex/sessions/2030/01/02/rollout-2030-01-02T03-04-05-s.jsonl"
    file.parent.mkdir(parents=True)
    return file


def test_a_session_file_is_followed_past_long_broken_and_unfinished_lines(tmp_path, session_file):
    session_file.write_text(record(5000))
    rollout = Rollout(tmp_path / "home")
    rollout.skip_earlier_runs("s")
    noise = "x" * 3_000_000 + '\n{"token_count"\n' + '["token_count",' * 10_000 + "\n"

    with session_file.open("a") as file:
        print(record(100), noise, record(-7), record(10**30), record(30)[:20], sep="", end="", file=file, flush=True)
        rollout.catch_up("s")
        assert rollout.tokens.input == 100
        file.write(record(30)[20:])
    rollout.catch_up("s")

    assert rollout.tokens.input == 130


@pytest.mark.parametrize("kind", ["link", "pipe"])
def test_a_session_file_that_is_a_link_out_or_a_pipe_is_not_read(tmp_path, session_file, kind):
    (tmp_path / "another").write_text(record(100))
    session_file.symlink_to(tmp_path / "another") if kind == "link" else os.mkfifo(session_file)
    rollout = Rollout(tmp_path / "home")

    rollout.catch_up("s")

    assert rollout.tokens.as_usage() is None
