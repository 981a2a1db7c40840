"""Work, from its proposal to its landing."""

import json
import shlex

import pytest

from domo_contracts import limits
from tests.support.repositories import git

COMMITS = "echo $$ >> work.txt; git add work.txt; git commit -qm Work; echo Worked."
HOSTILE = "[bold]x[/nope] :smile: \x1b]0;title\x07 \x1b[2J \x9b \u202e \r"
DEFUSED = r"[bold]x[/nope] :smile: \x1b]0;title\x07 \x1b[2J \x9b \u202e"


def add(domo, project, *args):
    return domo.json("queues", "add", project, *args, "--agent", project)["id"]


def settle(domo, queue, *more):
    """Type what the inbox says."""
    [item] = [item for item in domo.json("inbox") if item["queue"] == queue]
    assert f"$ {item['command']}" in domo("inbox")
    return domo(*shlex.split(item["command"])[1:], *more)


@pytest.mark.slow
def test_the_inbox_leads_from_a_proposal_to_the_commit_that_was_shown(domo, project, tmp_path):
    domo("agents", "set", project, "--", "sh", "-c", COMMITS)
    queue = add(domo, project, "Do some work")
    assert "--cap" in domo.fails("queues", "accept", queue)
    assert "does not wait" in domo.fails("queues", "land", queue, "--yes")

    followed = settle(domo, queue, "--follow")
    assert "Step 1: Do some work\n" in followed
    assert "  Worked.\n" in followed
    assert "paused: confirm" in followed
    diff = domo.json("queues", "diff", queue)
    assert f"--commit {diff['commit'][:12]}" in domo.fails("queues", "land", queue)
    assert domo.converse(["queues", "land", queue], (r"Land it\? \[y/N\]", ""))[0] == 1

    assert "cart.py:12" in domo.fails("queues", "comment", queue, "work.txt", "Once more")
    assert "typo.txt" in domo.fails("queues", "comment", queue, "typo.txt:1", "Once more")
    followed = domo("queues", "comment", queue, "./work.txt:1", "Once more", "--follow")
    assert "On line 1 of `work.txt`" in domo.json("queues", "show", queue)["steps"][1]["prompt"]
    assert "Step 1" not in followed
    domo.fails("queues", "land", queue, "--commit", diff["commit"])
    code, shown = domo.converse(["queues", "land", queue, "--follow"], (r"Land it\? \[y/N\]", "y"))
    assert code == 0
    assert f"Commit {git(tmp_path / 'remote.git', 'rev-parse', 'main')[:12]}" in shown

    lines = [json.loads(line) for line in domo("follow", queue, "--json").splitlines()]
    assert [line["run"]["kind"] for line in lines if "run" in line] == ["step", "check", "step", "check"]
    assert lines[-1]["queue"]["outcome"] == "landed"
    assert [project, "4", "-", "-", "-", "-"] in [line.split()[1:] for line in domo("usage", "--days", 2).splitlines()]


@pytest.mark.slow
def test_a_question_is_answered_from_the_inbox(domo, project):
    asks = "[ -e ~/asked ] && exec echo Thanks.; touch ~/asked; domo-door deliver --blocked --brief 'Which colour?'"
    domo("agents", "set", project, "--", "sh", "-c", asks)
    queue = add(domo, project, "Paint", "--cap", "3")
    assert "Which colour?" in domo("follow", f"#{queue}")
    assert f"Queue {queue} is done" in settle(domo, queue, "--follow")


@pytest.mark.slow
def test_nobodys_text_steers_the_terminal(domo, project):
    domo(
        "agents",
        "set",
        project,
        "--",
        "sh",
        "-c",
        'echo "$0" | tee "$1"; git add .; git commit -qm x',
        HOSTILE,
        "\x1b[2J",
    )
    domo("docs", "put", project, "plan", stdin=HOSTILE)
    queue = add(domo, project, HOSTILE, "--cap", "1")
    for args in (("follow", queue, "--full"), ("queues", "show", queue), ("queues", "diff", queue), ("inbox",)):
        assert DEFUSED in domo(*args)
    for args in (
        *(("follow", queue), ("queues", "show", queue), ("queues", "diff", queue), ("queues", "list"), ("inbox",)),
        *(("events", "--queue", queue), ("docs", "show", project, "plan"), ("agents", "show", project)),
        ("docs", "search", "smile"),
    ):
        assert (domo(*args) + domo(*args, "--json")).replace("\n", "").isprintable()


def test_tables_fit_80_columns_and_cut_nothing(domo, project):
    queue = add(domo, project, "Rename the configuration loader and all of its callers " * 3 + "finally")
    for args in (("queues", "list", "--project", project), ("events", "--queue", queue), ("projects", "list")):
        assert max(map(len, domo(*args).splitlines())) <= 80
    assert {str(queue), project, "proposed", "finally"} <= set(domo("queues", "list", "--project", project).split())


def test_a_title_too_long_for_a_title_is_still_the_whole_step(domo, project):
    wish = "word " * 100 + "end"
    queue = domo.json("queues", "show", add(domo, project, wish))
    assert [step["prompt"] for step in queue["steps"]] == [wish]
    assert len(queue["title"]) == limits.TITLE_CHARS


@pytest.mark.parametrize(
    "saved",
    [
        "First\nSecond\n  in two lines\n",
        "\ufeffFirst \r\n\r\nSecond\r\n\tin two lines",
        "First\rSecond\r  in two lines\r",
        "# The plan\n\n1. First\n2) Second\n   in two lines\n\n\n",
        "  - [ ] First\n  * Second\n    in two lines\n  -\n",
    ],
)
def test_a_steps_file_is_read_as_people_write_it(domo, project, tmp_path, saved):
    (tmp_path / "steps.md").write_bytes(saved.encode())
    queue = domo.json("queues", "show", add(domo, project, "Plan", "--steps-file", tmp_path / "steps.md"))
    assert [step["prompt"] for step in queue["steps"]] == ["First", "Second\nin two lines"]


def test_queues_and_documents_are_searched(domo, project):
    wanted, _ = add(domo, project, "Weigh the quinces"), add(domo, project, "Count the figs")
    assert [queue["id"] for queue in domo.json("queues", "list", "--search", "quince")] == [wanted]
    domo("docs", "put", project, "plan", stdin="Quinces are\nweighed.")
    assert "Quinces are weighed." in domo("docs", "search", "weigh", "quince", "--project", project)


def test_a_queue_is_edited_held_and_closed(domo, project):
    first = add(domo, project, "First")
    second = add(domo, project, "Second", "--after", first, "--cap", "2")
    assert f"$ domo queues resume {second}" in domo("queues", "pause", second)
    assert f"Queue {second} is open" in domo("queues", "resume", second)
    domo("queues", "pause", second)
    edited = domo.json("queues", "edit", second, "--title", "Other", "--step", "a", "--step", "b", "--after", "")
    assert (edited["title"], edited["steps_pending"], edited["after"]) == ("Other", 2, None)
    assert "is cancelled" in domo("queues", "cancel", second)
    assert "is rejected" in domo("queues", "reject", first)


def test_every_page_is_followed(domo, project, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_ITEMS", 5)  # What the CLI asks for.
    many = limits.PAGE_ITEMS + 1
    domo("agents", "set", project, "--", "sh", "-c", f"seq {many} | xargs touch; git add .; git commit -qm Many")
    queue = add(domo, project, "Many files", "--cap", "1")
    domo("follow", queue)
    assert len(domo.json("queues", "diff", queue)["items"]) == many

    events = [event["seq"] for event in domo.json("events")]
    assert len(events) >= many
    assert events == list(range(1, len(events) + 1))
