"""Projects, documents, agents, roles, secrets and slots."""

import re

import pytest

from domo_cli import amounts
from domo_cli.commands.projects import default_name
from domo_cli.failure import Failure
from tests.support.repositories import checkout


@pytest.mark.slow
def test_a_project_defaults_to_the_repository_that_one_stands_in(domo, tmp_path, monkeypatch):
    repository = checkout(tmp_path / "Caffè shop", {"src/main.c": ""}, branch="trunk")
    monkeypatch.chdir(repository / "src")
    project = domo.json("projects", "add")
    assert (project["name"], project["repo"], project["base"]) == ("Caffe-shop", str(repository), "trunk")


def test_a_quoted_tilde_is_expanded(domo, name, tmp_path):
    checkout(tmp_path / name)
    assert domo.json("projects", "add", f"~/{name}/", HOME=str(tmp_path))["repo"] == str(tmp_path / name)


@pytest.mark.parametrize(
    "repo", ["git@example.invalid:shop.git", "https://example.invalid/a/shop.git/", "/srv/shop/.git", "/srv/shop"]
)
def test_a_name_comes_from_any_form_of_address(repo):
    assert default_name(repo) == "shop"


def test_only_the_given_settings_change_and_an_empty_one_clears(domo, project):
    domo("projects", "set", project, "--setup", "make deps", "--min-docs", "plan, notes")
    changed = domo.json("projects", "set", project, "--check", "")
    assert (changed["setup"], changed["check"], changed["min_docs"]) == ("make deps", None, ["plan", "notes"])
    assert "make deps" in domo("projects", "show", project)
    domo("projects", "remove", project)
    assert project not in [each["name"] for each in domo.json("projects", "list")]


def test_a_document_saved_on_windows_comes_back_as_written(domo, project, tmp_path):
    (tmp_path / "plan.md").write_bytes("\ufeff# Piano\r\n\r\n\tperché [b]no[/b] :smile:\r\n".encode())
    domo("docs", "put", project, "plan", tmp_path / "plan.md")
    domo("docs", "put", project, "plan", "--version", "1", stdin="Second")
    assert domo("docs", "show", project, "plan", "--version", "1") == "# Piano\n\n\tperché [b]no[/b] :smile:\n"
    domo.fails("docs", "put", project, "plan", "--version", "1", stdin="Stale")
    assert [each["version"] for each in domo.json("docs", "history", project, "plan")] == [2, 1]
    assert "operator" in domo("docs", "list", project)


def test_a_key_is_stored_and_mapped_and_never_shown(domo):
    shown = domo("agents", "add", "codex", "--key", stdin="sk-not-a-real-key\n")
    assert "OPENAI_API_KEY=agent-codex-key" in shown
    assert "Its API key stays out of the cage" in shown
    assert "OPENAI_API_KEY (kept out)" in domo("agents", "list")
    assert "sk-not" not in shown + domo("secrets", "list")
    stored = domo.json("secrets", "list")
    assert "domo agents set codex --key" in domo.fails("agents", "add", "codex", "--key", stdin="sk-another-key")
    assert domo.json("secrets", "list") == stored


@pytest.mark.slow
def test_a_channel_is_stored_tried_and_removed(domo, name, hooks):
    assert "Apprise URL" in domo.fails("notifications", "set", name, stdin="my topic")
    refusal = domo.fails("notifications", "set", name, stdin="unknown://s3cret")
    assert "Apprise cannot use it" in refusal
    assert "s3cret" not in refusal
    domo("notifications", "set", name, stdin=f" {hooks.url('s3cret')}\r\n")
    domo("notifications", "test", name)
    assert hooks.titles("s3cret") == ["A test from Maggiordomo"]
    hooks.statuses["s3cret"] = 404
    assert "404" in domo.fails("notifications", "test", name)
    listed = domo("notifications", "list")
    assert "404" in listed
    assert "s3cret" not in listed
    domo("notifications", "remove", name)
    assert "no channel" in domo.fails("notifications", "test", name)


def test_an_agents_variables_change_one_by_one(domo, name):
    domo("secrets", "set", name, stdin="a value to keep")
    domo("agents", "add", name, "--harness", "claude", "--model", "m", "--secret", f"A={name}", "--secret", f"B={name}")
    agent = domo.json("agents", "set", name, "--secret", "A=", "--secret", f"C={name}", "--model", "")
    assert (agent["secrets"], agent["model"]) == ({"B": name, "C": name}, None)
    assert re.search(r"B \(in the cage\).*\n +C \(in the cage\)", domo("agents", "list"))
    domo("agents", "remove", name)
    domo("secrets", "remove", name)
    assert name in domo.fails("agents", "show", name)


def test_a_role_keeps_what_is_not_given(domo, name, tmp_path):
    domo("roles", "set", name, "--tools", "read,edit", "--ports", "5000, 5001", "--read-path", tmp_path)
    domo("roles", "set", name, "--ports", "")
    [role] = [each for each in domo.json("roles", "list") if each["name"] == name]
    assert (role["tools"], role["ports"], role["read_paths"]) == (["read", "edit"], [], [str(tmp_path)])


def test_the_stop_switch_and_the_slots(domo):
    domo("stop")
    status = domo("status")
    assert not domo.json("start")["stopped"]
    assert "on: `domo start`" in status
    assert domo.json("slots", "conversation=7")["conversation_slots"] == 7


def test_settings_change_one_by_one(domo):
    domo("settings", "--daily-tokens", "900B", "--daily-usd", "$1,000", "--silence", "1h 30m")
    shown = domo("settings", "--daily-tokens", "", "--retention-days", 30)
    now = domo.json("settings", "--daily-usd", "")
    assert ("of $1,000.00" in shown, "tokens" in shown, "1 h 30 min" in shown) == (True, False, True)
    assert (now["silence_seconds"], now["retention_days"], set(now["daily_budget"].values())) == (5400, 30, {None})


@pytest.mark.parametrize(
    ("read", "typed", "meant"),
    [
        *((amounts.tokens, typed, 2_500_000) for typed in ("2500000", "2,500,000", " 2.5 M", "2500k")),
        *((amounts.seconds, typed, 5400) for typed in ("90m", "1.5h", "1H30min", "1 hour 30 minutes", "5400s")),
        *((amounts.dollars, typed, 0.5) for typed in ("0.5", "$.50")),
        *((amounts.tokens, typed, None) for typed in ("500.000", "2,5M", "0,500", "-1", "many")),
        *((amounts.seconds, typed, None) for typed in ("90", "1h30", "5ms", "")),
        *((amounts.dollars, typed, None) for typed in ("0,50", "nan", "5€")),
    ],
)
def test_an_amount_is_read_as_it_is_typed_or_refused(read, typed, meant):
    if meant is None:
        with pytest.raises(Failure, match="Write it"):
            read(typed)
    else:
        assert read(typed) == meant


def test_a_sandbox_is_drained_and_resumed(domo):
    [name] = [sandbox["name"] for sandbox in domo.json("sandboxes", "list")]
    drained = domo("sandboxes", "drain", name)
    assert "can run workers" in domo("sandboxes", "resume", name)
    assert "drain" in drained
    assert "nowhere" in domo.fails("sandboxes", "remove", "nowhere")


def test_the_doctor_says_what_is_enforced_and_fails_only_if_work_cannot_run(domo, tmp_path):
    report = domo.json("doctor")
    found = {finding["name"]: finding["status"] for finding in report["findings"]}
    assert report["ok"]
    assert {found[name] for name in ("PostgreSQL", "cage: files", "cage: hosts", "stack")} == {"ok"}

    without_git = domo.run("doctor", PATH=str(tmp_path))
    assert without_git.code == 1
    assert "Work cannot run. Mend: git" in without_git.out

    [sandbox] = domo.json("sandboxes", "list")
    findings = domo.json("doctor", "--stack", PATH=str(tmp_path))["findings"]
    assert {"name": sandbox["name"], "status": "ok"}.items() <= findings[1].items()
