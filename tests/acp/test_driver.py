"""What the driver makes of its settings and of the client's events, with no process."""

import json
from pathlib import Path

import pytest

from domo_contracts.agents import Harness, Preset, Tool
from domo_contracts.runs import EndCause, Usage
from domo_sandbox.harnesses.acp.failures import _cause_in
from domo_sandbox.harnesses.driver import RunRefused
from domo_sandbox.harnesses.drivers import driver_for
from tests.harnesses.bench import EGRESS_PORT

KEY = "sk-the-key"


def launched(bench, preset, variable, **settings):
    bench.configure(harness=Harness.ACP, preset=preset, command=["/bin/true"], secrets={variable: KEY}, **settings)
    launch = driver_for(bench.situation()).launch()
    plan = Path(launch.argv[-1]).read_text()
    assert KEY not in f"{plan}{launch.argv}{launch.env}"
    return launch, json.loads(plan)


def test_the_presets_pass_on_the_model_the_server_and_the_keys_name(bench):
    server = {"model": "big", "base_url": "http://models.test:8000"}

    launch, plan = launched(bench, Preset.OPENCODE, "OPENAI_API_KEY", tools=[Tool.READ], **server)
    config = json.loads(launch.env["OPENCODE_CONFIG_CONTENT"])
    assert (plan["argv"], config["model"]) == (["/bin/true", "acp"], "domo/big")
    options = {"baseURL": f"http://127.0.0.1:{EGRESS_PORT}/model/v1", "apiKey": "{env:OPENAI_API_KEY}"}
    assert config["provider"]["domo"]["options"] == options
    assert config["permission"] == {"bash": "deny", "edit": "deny", "read": "allow", "skill": "deny"}

    launch, plan = launched(bench, Preset.GEMINI, "GEMINI_API_KEY", tools=list(Tool), **server)
    assert plan["argv"] == ["/bin/true", "--acp"]
    assert (launch.env["GEMINI_MODEL"], launch.env["GOOGLE_GEMINI_BASE_URL"]) == tuple(server.values())

    _, plan = launched(bench, Preset.HERMES, "OPENROUTER_API_KEY", base_url=None)
    assert json.loads(plan["files"][".hermes/config.yaml"])["model"] == {"default": "big", "provider": "openrouter"}

    with pytest.raises(RunRefused, match="has no model"):
        launched(bench, Preset.HERMES, "OPENAI_API_KEY", model=None)
    with pytest.raises(RunRefused, match=r"has no key.*GEMINI_API_KEY"):
        launched(bench, Preset.GEMINI, "OTHER_KEY")


def concluded(bench, *events):
    bench.configure(harness=Harness.ACP, command=["agent"])
    driver = driver_for(bench.situation())
    for event in events:
        driver.read(json.dumps(event))
    return driver.conclude(0, "")


def test_the_cause_is_read_from_the_agents_error(bench):
    for code, message, cause in [
        (-32603, 'Internal error {"statusCode": 401}', EndCause.SIGN_IN),
        (400, "API key not valid. Please pass a valid API key.", EndCause.SIGN_IN),
        (-32603, "HTTP 429: You exceeded your current quota", EndCause.QUOTA),
        (429, "Try again later.", EndCause.MODEL_UNAVAILABLE),
        (-32603, "connect ECONNREFUSED", EndCause.MODEL_UNAVAILABLE),
        (-32603, "Cannot parse line 503", EndCause.FAILED),
    ]:
        conclusion = concluded(bench, {"failed": "prompt", "code": code, "message": message})
        assert (conclusion.cause, message in conclusion.detail) == (cause, True), message

    assert concluded(bench, {"ended": {"stopReason": "max_tokens"}}).cause == EndCause.FAILED
    assert concluded(bench).cause == EndCause.FAILED


def test_nonsense_from_the_agent_reaches_neither_the_session_nor_the_usage(bench):
    conclusion = concluded(
        bench,
        [],
        {"session": "a\0b"},
        {"update": {"sessionUpdate": "usage_update", "cost": {"currency": "USD", "amount": float("nan")}}},
        {"update": {"sessionUpdate": "usage_update", "cost": {"currency": "EUR", "amount": 3}}},
        {"update": {"sessionUpdate": "tool_call", "toolCallId": "x", "status": [], "content": [7], "kind": {}}},
        {"update": {"sessionUpdate": "plan", "entries": [None]}},
        {"ended": {"stopReason": "end_turn", "usage": {"totalTokens": 10**30, "inputTokens": 1, "outputTokens": 1}}},
    )
    assert (conclusion.cause, conclusion.session, conclusion.usage) == (EndCause.FINISHED, None, Usage())


@pytest.mark.parametrize("preset", [Preset.HERMES, Preset.GEMINI])
def test_an_agent_whose_shell_cannot_be_switched_off_is_refused_a_role_without_one(bench, preset):
    with pytest.raises(RunRefused, match="cannot be kept from running commands"):
        launched(bench, preset, "GEMINI_API_KEY", tools=[Tool.READ], model="large")


def test_a_limit_by_the_minute_is_no_spent_quota():
    assert _cause_in("You exceeded your current quota. Please retry in 23.4s.") == EndCause.MODEL_UNAVAILABLE
    assert _cause_in("You exceeded your current quota, please check your plan.") == EndCause.QUOTA
