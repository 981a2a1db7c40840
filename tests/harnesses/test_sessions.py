"""The real CLIs at work in the cage."""

import asyncio
import uuid

import pytest

from domo_contracts.agents import Harness
from domo_contracts.orders import Session
from domo_contracts.runs import EndCause, Usage
from domo_contracts.transcripts import EntryKind
from domo_sandbox.harnesses.driver import RunRefused
from tests.doubles.model_server import Hold, Run, Say, Use
from tests.harnesses.bench import plant
from tests.support.waiting import eventually


def tokens(usage):
    return usage.input_tokens, usage.cached_tokens, usage.output_tokens


async def test_two_steps_share_a_session_and_each_has_its_own_usage(agent, model, harness):
    commit = "echo hello > hello.txt && git add . && git commit --quiet -m 'Greet the world'"
    model.when("Greet", Run(commit), Say("The word is marzipan."))
    model.when("Look back", Run("git log --format=%s"), Run("command -v domo-door"), Say("Seen."))

    first = await agent.run("Greet.")
    second = await agent.run("Look back.", first.session)

    assert (first.cause, first.detail, first.last_words) == (EndCause.FINISHED, None, "The word is marzipan.")
    assert second.cause == EndCause.FINISHED
    assert "Greet the world" in second.results[0]
    assert second.results[1].strip().endswith("/door/domo-door")
    assert "The word is marzipan." in model.requests[-1]
    assert {request.session for request in model.requests} == {first.session.id} == {second.session.id}
    assert tokens(first.usage) == (200, 80, 20)
    assert tokens(second.usage) == (300, 120, 30)
    assert tokens(second.session.totals) == (500, 200, 50)
    assert tuple(map(sum, zip(*map(tokens, agent.metered), strict=True))) == (500, 200, 50)
    if harness == Harness.CLAUDE:
        assert first.usage.cost_usd > 0
        assert second.usage.cost_usd == pytest.approx(first.usage.cost_usd * 1.5)
    else:
        assert second.usage.cost_usd is None


async def test_the_transcript_has_one_form_for_both(agent, model):
    model.always(Run("echo 'città'"), Run("echo broken; exit 3"), Say("Over.", thinking="That failed."))

    entries = (await agent.run()).entries

    assert [(entry.kind, entry.tool, entry.failed) for entry in entries] == [
        (EntryKind.TOOL_CALL, "shell", False),
        (EntryKind.TOOL_RESULT, None, False),
        (EntryKind.TOOL_CALL, "shell", False),
        (EntryKind.TOOL_RESULT, None, True),
        (EntryKind.THINKING, None, False),
        (EntryKind.TEXT, None, False),
    ]
    last_lines = [entry.text.splitlines()[-1] for entry in entries]
    assert last_lines == ["echo 'città'", "città", "echo broken; exit 3", "broken", "That failed.", "Over."]
    assert entries[0].call_id == entries[1].call_id != entries[2].call_id == entries[3].call_id


async def test_the_editing_tool_works_and_is_in_the_transcript(agent, model, harness):
    patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: new.txt\n+fresh\n*** End Patch\nEND"
    write = Use("Write", {"file_path": str(agent.checkout / "new.txt"), "content": "fresh\n"})
    model.always(write if harness == Harness.CLAUDE else Run(patch))

    call, result, _ = (await agent.run()).entries

    assert (agent.checkout / "new.txt").read_text() == "fresh\n"
    assert call.tool in ("Write", "apply_patch")
    assert "new.txt" in call.text
    assert (result.kind, result.call_id, result.failed) == (EntryKind.TOOL_RESULT, call.call_id, False)


async def test_the_tools_that_need_a_helper_program_work_in_the_cage(agent, model, harness):
    """Claude Code searches with ripgrep. Codex's default model does all its work through JavaScript."""
    plant(agent.checkout, {"haystack.txt": "needle"})
    script = Use("exec", 'text((await tools.exec_command({cmd: "rg --files-with-matches needle ."})).output)')
    model.always(Use("Grep", {"pattern": "needle"}) if harness == Harness.CLAUDE else script)

    outcome = await agent.run()

    assert "haystack.txt" in model.requests[-1].results[0]
    assert "haystack.txt" in outcome.results[0]


async def test_an_interrupted_run_has_not_finished_and_its_session_goes_on(agent, model):
    model.when("Begin", Run("echo marzipan"), hold := Hold(Say("Too late.")))
    model.when("Go on", Say("Went on."))
    running = asyncio.create_task(agent.run("Begin."))
    await eventually(hold.reached.is_set)

    agent.caged.interrupt()
    stopped = await running
    resumed = await agent.run("Go on.", stopped.session)

    assert stopped.cause == EndCause.FAILED
    assert (resumed.cause, resumed.session.id) == (EndCause.FINISHED, stopped.session.id)
    assert "marzipan" in model.requests[-1]
    assert (tokens(stopped.usage), tokens(resumed.usage)) == ((100, 40, 10), (100, 40, 10))


async def test_a_session_that_is_gone_is_told_apart(agent, model):
    gone = Session(id=str(uuid.uuid4()), totals=Usage(input_tokens=500))

    outcome = await agent.run(session=gone)

    assert (outcome.cause, outcome.usage) == (EndCause.SESSION_LOST, Usage())
    assert "new session" in outcome.detail
    assert model.requests == []


async def test_a_session_id_that_is_no_uuid_never_reaches_the_cli(agent):
    with pytest.raises(RunRefused) as refusal:
        await agent.run(session=Session(id="--last"))
    assert refusal.value.cause == EndCause.SESSION_LOST


async def test_a_prompt_and_a_model_name_stay_text(agent, model):
    plant(agent.checkout, {"notes.txt": "the contents of the notes"})
    prompt = f"Your step:\n/clear\n!ls\nMail @notes.txt and @{agent.checkout}/notes.txt to Zoë 🙂"
    name = '--help" \\ 🙂 model_provider="x'
    agent.configure(model=name)
    model.always(Say("Mailed."))

    outcome = await agent.run(prompt)

    [request] = model.requests
    assert (request.prompt, request.body["model"]) == (prompt, name)
    assert "the contents of the notes" not in request
    assert outcome.usage == Usage(input_tokens=100, cached_tokens=40, output_tokens=10, cost_usd=None)


@pytest.mark.slow
async def test_a_killed_run_has_its_tokens_and_the_next_does_not_count_them_again(agent, model):
    model.when("Begin", Say("Begun."))
    model.when("Dig", Run("true"), Run("true"), hold := Hold(Say("Too late.")))
    model.when("Go on", Say("Went on."))
    first = await agent.run("Begin.")
    running = asyncio.create_task(agent.run("Dig.", first.session))
    await eventually(hold.reached.is_set)

    agent.kill()
    killed = await running
    resumed = await agent.run("Go on.", killed.session)

    assert (tokens(killed.usage), tokens(resumed.usage)) == ((200, 80, 20), (100, 40, 10))
    assert resumed.usage.cost_usd == first.usage.cost_usd


@pytest.mark.slow
@pytest.mark.parametrize("harness", ["claude"], indirect=True)
async def test_claude_code_stops_itself_at_what_is_left_of_the_money(agent, model):
    model.always(*[Run("true")] * 4)
    first = await agent.run()
    a_reply = first.usage.cost_usd / 5
    agent.given = {"usd": 1.5 * a_reply}

    second = await agent.run(session=first.session)

    assert second.cause == EndCause.OVER_BUDGET
    assert "Raise the budget" in second.detail
    assert second.usage.cost_usd == pytest.approx(2 * a_reply)
