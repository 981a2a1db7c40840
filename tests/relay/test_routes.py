"""Whose key is relayed, what the operator is told, and where a call goes."""

from datetime import UTC, datetime

import pytest

from domo_contracts.agents import Agent
from domo_contracts.relay import caged_secrets, exposure, route_of
from domo_egress.relay.rules import operation_of

SERVER = "http://models.test"
OUT, IN = "Its API key stays out of the cage", "enters the cage"


def agent(harness, base_url, *variables, preset=None):
    fields = {"name": "a", "model": None, "command": None, "created_at": datetime.now(UTC)}
    secrets = {variable: variable.lower() for variable in variables}
    return Agent(harness=harness, base_url=base_url, secrets=secrets, preset=preset, **fields)


@pytest.mark.parametrize(
    ("one", "upstream", "caged", "told"),
    [
        (agent("claude", None, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "https://api.anthropic.com", [], OUT),
        (agent("codex", None, "CODEX_API_KEY", "NPM"), "https://api.openai.com/v1", ["NPM"], f"NPM {IN}"),
        (agent("codex", SERVER), SERVER, [], None),
        (agent("codex", None), None, [], None),
        (agent("codex", SERVER, "CODEX_LOG_IN", "OPENAI_API_KEY"), None, ["CODEX_LOG_IN"], f"Its log-in {IN}"),
        (agent("acp", SERVER, "OPENROUTER_API_KEY", preset="hermes"), SERVER, [], OUT),
        (agent("acp", None, "OPENAI_API_KEY", preset="opencode"), None, ["OPENAI_API_KEY"], "name its model server"),
        (agent("acp", SERVER, "GEMINI_API_KEY", preset="gemini"), None, ["GEMINI_API_KEY"], f"GEMINI_API_KEY {IN}"),
        (agent("command", SERVER, "OPENAI_API_KEY"), SERVER, [], OUT),
        (agent("command", SERVER, "MY_KEY"), None, ["MY_KEY"], f"MY_KEY {IN}"),
    ],
)
def test_a_key_is_relayed_or_the_operator_is_told_that_it_is_not(one, upstream, caged, told):
    route = route_of(one)

    assert (route and route.base_url, list(caged_secrets(one))) == (upstream, caged)
    assert told in exposure(one) if told else exposure(one) is None


def test_a_key_is_not_promised_to_stay_out_by_a_server_that_would_not_keep_it_out():
    assert "name its model server" not in exposure(agent("acp", None, "NPM", preset="hermes"))


@pytest.mark.parametrize(
    ("base_url", "target", "url"),
    [
        ("https://a.test", "/model/v1/messages?beta=true", "https://a.test/v1/messages?beta=true"),
        ("https://a.test/v1", "/model/v1/messages/count_tokens", "https://a.test/v1/messages/count_tokens"),
        ("https://a.test/v2/anthropic", "/model/v1/messages", "https://a.test/v2/anthropic/v1/messages"),
        ("https://a.test/api", "/model/responses/compact", "https://a.test/api/v1/responses/compact"),
        ("https://a.test/v1beta/openai", "/model/v1/chat/completions", "https://a.test/v1beta/openai/chat/completions"),
    ],
)
def test_a_call_goes_where_the_vendors_client_would_send_it(base_url, target, url):
    assert operation_of("POST", target).at(base_url) == url


def test_nothing_but_a_call_to_the_model_has_an_endpoint():
    paths = [
        *("files", "models", "messages/batches", "organizations/api_keys", "responses/resp_1/cancel"),
        *(
            "messages/../files",
            "messages/%2e%2e/files",
            "messages/",
            "/messages",
            "messages;x",
            "messages#",
            "Messages",
        ),
        *("messages?beta=true&api_base=http://models.test", "messages\n", "@models.test/messages"),
    ]
    assert [path for path in paths if operation_of("POST", f"/model/v1/{path}")] == []
    assert [method for method in ("GET", "DELETE", "PUT") if operation_of(method, "/model/v1/responses")] == []
