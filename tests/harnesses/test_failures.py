"""Keys, servers, and each way in which a CLI's run can fail."""

import socket
import time

import pytest

from domo_contracts.agents import Harness
from domo_contracts.runs import EndCause
from domo_sandbox.harnesses.driver import RunRefused
from domo_sandbox.harnesses.drivers import driver_for
from domo_sandbox.harnesses.model_server import RETRIES
from tests.doubles.model_server import KEY_VARIABLE, Fail, OutOfQuota, Run, Say, TooLong

NO_WAITING = {"CLAUDE_CODE_MAX_RETRIES": "0"}


async def test_a_wrong_key_is_tried_only_a_few_times_and_the_right_one_goes_on(agent, model, harness):
    model.always(Say("In."))
    agent.configure(secrets={KEY_VARIABLE[harness]: "sk-wrong"})

    refused = await agent.run()

    assert refused.cause == EndCause.SIGN_IN
    assert f"refused the key of agent ada ({KEY_VARIABLE[harness]})" in refused.detail
    assert "Store a valid key as the secret the-key." in refused.detail
    assert refused.last_words == ""
    assert 1 <= len(model.requests) <= 1 + RETRIES

    agent.configure(secrets={KEY_VARIABLE[harness]: model.key})
    mended = await agent.run(session=refused.session)
    assert (mended.cause, mended.usage.output_tokens) == (EndCause.FINISHED, 10)


def test_an_agent_without_a_key_is_told_which_variable_to_map(agent, harness):
    agent.configure(secrets={"MY_KEY": "sk-misplaced"}, base_url=None)
    with pytest.raises(RunRefused) as refusal:
        driver_for(agent.situation()).launch()
    assert refusal.value.cause == EndCause.SIGN_IN
    assert f"map the agent's variable {KEY_VARIABLE[harness]}" in refusal.value.detail


async def test_a_local_server_needs_no_key_and_may_be_named_with_its_version(agent, model):
    model.key = None
    model.always(Say("Local."))
    agent.configure(secrets={}, base_url=f"{model.url}/v1")

    assert (await agent.run()).last_words == "Local."
    assert model.requests[0].key is None


@pytest.mark.parametrize(
    ("harness", "variable"),
    [("claude", "CLAUDE_CODE_OAUTH_TOKEN"), ("claude", "ANTHROPIC_AUTH_TOKEN"), ("codex", "CODEX_API_KEY")],
    indirect=["harness"],
)
async def test_the_other_key_variables_work(agent, model, variable):
    model.always(Say("In."))
    agent.configure(secrets={variable: model.key})

    assert (await agent.run()).last_words == "In."


@pytest.mark.parametrize(
    ("answer", "cause", "remedy"),
    [
        (OutOfQuota(), EndCause.QUOTA, "Add credit"),
        (Fail(429), EndCause.MODEL_UNAVAILABLE, "rate limiting"),
        (Fail(500), EndCause.MODEL_UNAVAILABLE, "overloaded"),
        (Fail(404), EndCause.FAILED, "model name and base URL"),
        (Fail(400, "Unsupported: rate limit tier 401"), EndCause.FAILED, "Unsupported: rate limit tier 401"),
    ],
    ids=["no-credit", "429", "500", "404", "400"],
)
@pytest.mark.slow
async def test_each_refusal_has_its_cause(agent, model, answer, cause, remedy):
    model.always(answer)
    agent.env = NO_WAITING

    outcome = await agent.run()

    assert outcome.cause == cause
    assert remedy in outcome.detail


async def test_a_used_up_subscription_is_a_quota_and_no_rate_limit(agent, model, harness):
    if harness == Harness.CLAUDE:
        agent.configure(secrets={"CLAUDE_CODE_OAUTH_TOKEN": model.key})
    model.always(Run("true"), quota := OutOfQuota(subscription=True))

    outcome = await agent.run()

    assert (outcome.cause, outcome.resets_at.timestamp()) == (EndCause.QUOTA, quota.resets_at)
    assert len(model.requests) == 2
    assert (outcome.usage.input_tokens, outcome.usage.cost_usd) == (100, None)


@pytest.mark.slow
@pytest.mark.parametrize("harness", ["codex"], indirect=True)
@pytest.mark.parametrize("ahead", [120, 3 * 24 * 3600, -3600])
async def test_codex_may_name_the_reset_only_in_its_message(agent, model, ahead):
    moment = int(time.time()) + ahead
    model.always(Fail(429, type="usage_limit_reached", more={"resets_at": moment}))

    outcome = await agent.run()

    assert outcome.cause == EndCause.QUOTA
    assert moment < outcome.resets_at.timestamp() <= moment + 60


@pytest.mark.slow
async def test_a_session_that_is_too_long_refused_or_damaged_is_lost(agent, model, harness):
    model.next(Say("Begun."))
    session = (await agent.run()).session
    refusals = {
        Harness.CLAUDE: Fail(400, "messages.1: `tool_use` ids were found without `tool_result` blocks after them"),
        Harness.CODEX: Fail(400, "The encrypted content could not be verified.", "invalid_encrypted_content"),
    }
    answer = TooLong()
    model.always(lambda _: answer)
    too_long = await agent.run(session=session)
    answer = refusals[harness]
    refused = await agent.run(session=session)
    [file] = agent.home.rglob(f"*{session.id}.jsonl")
    file.write_bytes(b"\0\xff damaged\n")
    damaged = await agent.run(session=session)

    for outcome in (too_long, refused, damaged):
        assert outcome.cause == EndCause.SESSION_LOST, outcome.detail
        assert "new session" in outcome.detail


@pytest.mark.slow
async def test_a_door_that_is_away_is_our_fault(agent, model):
    agent.given = {"mcp_url": f"{model.url}/mcp"}
    agent.env = {"DOMO_TOKEN": "a-token"}
    model.always(Say("Done."))

    try:
        outcome = await agent.run()
    except RunRefused as refusal:
        outcome = refusal

    assert outcome.cause == EndCause.LOST, outcome.detail
    assert "check that the door is up" in outcome.detail


async def test_one_hiccup_of_the_server_is_retried(agent, model):
    model.next(Fail(503))
    model.always(Say("Back."))

    outcome = await agent.run()

    assert (outcome.cause, outcome.last_words) == (EndCause.FINISHED, "Back.")


async def test_a_server_that_is_down_is_named(agent):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        agent.configure(base_url=url)
        agent.env = NO_WAITING
        outcome = await agent.run()

    assert outcome.cause == EndCause.MODEL_UNAVAILABLE
    assert f"{url} is unreachable" in outcome.detail


async def test_a_cli_that_rejects_its_arguments_is_quoted(agent):
    agent.configure(command=[*agent.agent.command, "--no-such-flag"])

    outcome = await agent.run()

    assert (outcome.cause, outcome.session) == (EndCause.FAILED, None)
    assert "--no-such-flag" in outcome.detail
