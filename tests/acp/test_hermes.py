"""The real `hermes acp`, which scripts/hermes installs, against the scripted model."""

import asyncio

import pytest

from domo_cli.stack.ports import free_port
from domo_contracts.agents import Harness, Preset
from domo_contracts.orders import Session
from domo_contracts.runs import EndCause
from tests.doubles.model_server import Fail, Mcp, OutOfQuota, Run, Say, Use
from tests.doubles.script import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.repositories import git

pytestmark = pytest.mark.slow


async def test_hermes_works_two_steps_in_one_session_in_the_cage_and_the_queue_lands(world, model, hermes):
    outside = world.folder / "outside"
    outside.mkdir(mode=0o777)
    outside.chmod(0o777)
    commit = "git add . && git commit -qm 'Add {}'".format
    model.when(
        "Make two",
        Run(f"echo two > two.txt && {commit('two')} && domo-door deliver --brief 'Added two.'"),
    )
    model.when(
        "Make one",
        Use("write_file", {"path": "one.txt", "content": "one\n"}),
        Run(f"{commit('one')}; touch {outside}/escaped"),
        Mcp("deliver", {"brief": "Added one.", "artifacts": ["one.txt"]}),
        Say("The password is swordfish."),
    )
    op = world.operator
    remote = await world.add_project(check="cat one.txt two.txt", landing="auto")
    await op.put("/secrets/key", value=model.key)
    secrets = {"OPENAI_API_KEY": "key"}
    settings = {"model": "scripted", "base_url": model.url, "command": [hermes], "secrets": secrets}
    await op.post("/agents", name="hermes", harness="acp", preset="hermes", **settings)
    await world.start("sandbox")

    queue = await op.start("Make one.", "Make two.")
    landed = await op.until(queue, outcome="landed", within=240)

    assert (await asyncio.to_thread(git, remote, "log", "--format=%s")).split("\n") == ["Add two", "Add one", "Begin"]
    assert [step["brief"] for step in landed["steps"]] == ["Added one.", "Added two."]
    runs = [run for run in await op.items("/runs", queue=queue) if run["kind"] == "step"]
    assert [run["session_id"] for run in runs] == [landed["session_id"]] * 2
    last = model.requests[-1]
    assert "swordfish" not in last.prompt
    assert "The password is swordfish." in last

    entries = [(entry["kind"], entry["text"]) for entry in await op.transcript(queue)]
    assert entries.count(("text", "The password is swordfish.")) == 1
    assert any(kind == "tool_result" and "cannot touch" in text for kind, text in entries)
    assert list(outside.iterdir()) == []
    asked, usage = len(model.requests), landed["usage"]
    tokens = [usage[f"{kind}_tokens"] for kind in ("input", "cached", "output")]
    assert tokens == [asked * INPUT_TOKENS, asked * CACHED_TOKENS, asked * OUTPUT_TOKENS]
    assert landed["refused"] == []


@pytest.mark.parametrize(
    ("reply", "session", "cause"),
    [
        (Fail(401), None, EndCause.SIGN_IN),
        (OutOfQuota(), None, EndCause.QUOTA),
        (Say("Never asked."), Session(id="gone"), EndCause.SESSION_LOST),
    ],
    ids=["key", "quota", "session"],
)
@pytest.mark.exhaustive
async def test_what_hermes_calls_a_finished_turn_may_be_a_failure(bench, model, hermes, reply, session, cause):
    model.always(reply)
    settings = {"model": "scripted", "base_url": model.url, "secrets": {"OPENAI_API_KEY": model.key}}
    bench.configure(harness=Harness.ACP, preset=Preset.HERMES, command=[hermes, "acp"], **settings)

    outcome = await bench.run(session=session)

    assert outcome.cause == cause, outcome


@pytest.mark.exhaustive
async def test_a_session_of_hermes_goes_on_when_the_relay_has_moved(bench, model, hermes, monkeypatch):
    model.always(Say("The password is swordfish."))
    settings = {"model": "scripted", "base_url": model.url, "secrets": {"OPENAI_API_KEY": model.key}}
    bench.configure(harness=Harness.ACP, preset=Preset.HERMES, command=[hermes], **settings)
    first = await bench.run()
    monkeypatch.setattr("tests.harnesses.bench.EGRESS_PORT", free_port())
    monkeypatch.setattr("tests.harnesses.bench.STAND_IN", "domo_model_another")

    second = await bench.run(session=first.session)

    assert (second.cause, second.session.id) == (EndCause.FINISHED, first.session.id), second
    assert "swordfish" in model.requests[-1]
