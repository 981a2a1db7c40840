"""Harness `acp` in the real cage, with a small agent on the SDK."""

import asyncio
import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from domo_contracts.agents import Harness, Tool
from domo_contracts.orders import Session
from domo_contracts.runs import EndCause, Usage
from tests.support.waiting import eventually

COMMAND = [sys.executable, str(Path(__file__).with_name("agent.py"))]
MCP_URL = "http://127.0.0.1:1/mcp"


@pytest.fixture
def agent(bench):
    """The agent only reports the door's address, so none is there."""
    bench.configure(harness=Harness.ACP, command=COMMAND)
    situation = bench.situation
    bench.situation = lambda session: replace(situation(session), mcp_url=MCP_URL)
    bench.env["DOMO_TOKEN"] = "the-token"
    return bench


@pytest.mark.slow
async def test_two_turns_share_a_session_and_the_role_answers_for_the_operator(agent):
    agent.configure(tools=[Tool.SHELL, Tool.READ], model="large")
    first = await agent.run("work")

    assert first.cause == EndCause.FINISHED, first
    assert [(entry.kind, entry.tool, entry.text, entry.failed) for entry in first.entries] == [
        ("thinking", None, "Let me think.", False),
        ("tool_call", "shell", "ls", False),
        ("tool_result", None, "allow_once", False),
        ("tool_call", "edit", 'Call two\n{"path": "a.txt"}', False),
        ("notice", None, "Refused, as role worker-external lacks the tool: Call two", True),
        ("tool_result", None, "reject_once", True),
        ("text", None, "Reading through the client: Method not found", False),
    ]

    second = await agent.run("tell", first.session)

    assert (second.cause, second.session.id) == (EndCause.FINISHED, first.session.id)
    assert [entry.text for entry in second.entries] == [second.last_words]
    assert json.loads(second.last_words) == {
        "history": ["work", "tell"],
        "model": "large",
        "servers": [["domo", MCP_URL, "Bearer the-token"]],
        "capabilities": {"fs": {"read_text_file": False, "write_text_file": False}, "terminal": False},
    }
    assert first.usage == second.usage == Usage(input_tokens=100, cached_tokens=40, output_tokens=15, cost_usd=0.25)


async def test_a_stop_cancels_the_turn_and_keeps_its_words_and_its_usage(agent):
    running = asyncio.create_task(agent.run("wait"))
    await eventually((agent.checkout / "waiting").exists)
    agent.caged.interrupt()
    stopped = await running

    assert "was cancelled" in stopped.detail
    assert (stopped.last_words, stopped.usage.input_tokens) == ("Waiting.", 100)
    assert (agent.home / stopped.session.id).exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "prompt", "session", "cause", "words"),
    [
        ({}, "tell", "gone", EndCause.SESSION_LOST, "Resource not found"),
        ({"command": [*COMMAND, "--plain"]}, "tell", "any", EndCause.SESSION_LOST, "cannot load sessions"),
        ({}, "sign_in", None, EndCause.SIGN_IN, "Agent ada is not signed in"),
        ({}, "crash", None, EndCause.FAILED, "exited with status 7. Its output ends:\nOut of memory"),
        ({"model": "huge"}, "tell", None, EndCause.CANNOT_START, "refuses the model huge"),
        ({"command": ["sh", "-c", "echo Usage: x >&2; exit 2"]}, "tell", None, EndCause.CANNOT_START, "Usage: x"),
        ({"command": ["./missing"]}, "tell", None, EndCause.CANNOT_START, "No such file"),
    ],
    ids=["unknown session", "no loading", "sign in", "crash", "model", "no ACP", "no program"],
)
async def test_a_failure_is_named(agent, settings, prompt, session, cause, words):
    agent.configure(**settings)
    outcome = await agent.run(prompt, session and Session(id=session))

    assert outcome.cause == cause, outcome
    assert words in outcome.detail
