"""Conversations, cron jobs, budgets and contests."""

import re

import pytest

from tests.cli.test_queues import add, settle


def test_a_conversation_is_opened_and_goes_on_in_a_terminal(domo, project):
    domo("agents", "set", project, "--", "sh", "-c", "grep -o 'ping [0-9]*' | tail -n 1 | sed s/ping/pong/")
    first = domo.run("chat", "--project", project, "--agent", project, "ping 1")
    assert (first.code, first.out.count("pong 1")) == (0, 1), first
    number = re.search(r"domo chat --continue (\d+)", first.err)[1]

    dialogue = [(r"(?s)pong 1.*Ctrl-D", "say this:\\\nping 2"), (r"(?s)pong 2.*> ", "\x04")]
    assert domo.converse(["chat", "--continue", number], *dialogue)[0] == 0
    [listed] = domo.json("queues", "list", "--kind", "conversation", "--project", project)
    assert [step["prompt"] for step in listed["steps"]] == ["ping 1", "say this:\nping 2"]
    domo("queues", "cancel", number)
    assert "has ended" in domo.fails("chat", "--continue", number, "More")
    assert "empty" in domo.fails("chat", "--project", project)


def test_a_job_is_declared_run_changed_and_removed(domo, project):
    job = (project, "nightly")
    assert "timezone: must be" in domo.fails("cron", "add", *job, "@daily", "--timezone", "Rome", "--command", "true")
    shown = domo("cron", "add", *job, "30 2 1 1 *", "--timezone", "asia/tokyo", "--command", "echo Broken; exit 3")
    assert shown.count("-01-01 02:30 JST") == 5
    assert "Broken" in domo("cron", "run", *job, "--follow")
    assert "failed" in domo("cron", "history", *job)
    assert "proposal" in domo("cron", "disable", *job)
    assert not domo.json("cron", "set", *job, "--command", "true")["enabled"]
    domo("cron", "enable", *job)
    assert "02:30 JST" in domo("cron", "list", "--project", project)
    domo("cron", "remove", *job)
    assert "no job 'nightly'" in domo.fails("cron", "show", *job)


@pytest.mark.slow
def test_the_inbox_raises_a_budget_and_a_closed_queue_is_contested(domo, project):
    domo("agents", "set", project, "--", "sleep", "600")
    queue = add(domo, project, "Take long")
    assert "budget.usd" in domo.fails("queues", "accept", queue, "--cap", 2, "--usd", "0")
    assert "paused: budget" in domo("queues", "accept", queue, "--cap", 2, "--time", "1s", "--tokens", "2M", "--follow")
    domo("settings", "--daily-time", "1s")
    try:
        settle(domo, queue)
        settle(domo, queue)
        assert domo.json("settings")["daily_budget"]["seconds"] > 1
    finally:
        domo("settings", "--daily-time", "")
    budget = domo.json("queues", "cancel", queue)["budget"]
    assert (budget["tokens"], budget["seconds"] > 1) == (2_000_000, True)

    child = domo.json("queues", "contest", queue, "-", stdin="It did nothing.")["id"]
    assert re.search(rf"contested by +queue {child} \(proposed\)", domo("queues", "show", queue))
    assert re.search(rf"contests +queue {queue}\n", domo("queues", "show", child))
