"""`standard` on `domo up`, with the real Claude Code and Codex against the scripted model."""

import re
import shlex

import pytest

from tests.agora.players import FILES, accept, decide, propose, script, until
from tests.doubles.model_server import Hold, Run, Say
from tests.e2e.agents import add_cli
from tests.e2e.conftest import model, stack  # noqa: F401
from tests.support.repositories import bare_remote, git
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MARKER = "PLAN-MARKER"


def phase_of(request):
    return re.search(r"(?m)^# Agora: (.*)", request.prompt)[1]


def play(request):
    """The model has its CLI's shell tool run the scripted agent."""
    agent = script("a" if "x-claude-code-session-id" in request.headers else "b")
    return Run(f"echo '<<'; printf %s {shlex.quote(request.prompt)} | sh -ec {shlex.quote(agent)}; echo '>>'")


def answer(request):
    text = re.search(r"(?s)<<\n(.*)>>", request.results[0])[1]
    return Say(f"Here it is.\n\n```json\n{text}```\n" if text.startswith("{") else f"{text}\n{MARKER}")


async def test_standard_with_both_clis_outlives_a_kill_of_everything_in_mid_audit(stack, model):  # noqa: F811
    op, remote = stack.operator, bare_remote(stack.folder / "shop.git", FILES)
    in_mid_audit = Hold(answer)
    model.when(lambda request: phase_of(request) == "audit" and "thread-id" in request.headers, play, in_mid_audit)
    model.always(play, answer)
    await stack.up()
    for harness in ("codex", "claude"):
        await add_cli(op, harness, model)
    await op.post("/projects", name="shop", repo=str(remote), check="sh check.sh")
    queue = await propose(op, kind="standard", agents=None)
    await accept(op, queue)

    await eventually(in_mid_audit.reached.is_set, within=180)
    phases = (await op.get(f"/pipelines/{queue}"))["phases"]
    finished = [phase for phase in phases if phase["state"] == "done"]
    assert len(finished) >= 8
    await stack.kill(stack.processes())
    in_mid_audit.release()
    await stack.up()

    pipeline = await until(op, queue, within=180, state="asking")
    assert (pipeline["agents"], pipeline["status"], pipeline["caught"]) == (["claude", "codex"], "approved", 1)
    assert all(phase in pipeline["phases"] for phase in finished)
    begun = [phase_of(request) for request in model.requests if not request.results]
    assert [begun.count(name) for name in ("plan", "critique", "merge", "ratify", "implement")] == [2, 2, 1, 2, 1]
    assert all(phase["usage"]["output_tokens"] for phase in pipeline["phases"] if phase["agent"])
    for request in model.requests:
        if (phase := phase_of(request)) != "plan":
            assert (MARKER in request) == (phase not in ("audit", "cross-review")), phase

    await decide(op, pipeline, "merge")
    await op.until(queue, outcome="landed")
    assert git(remote, "rev-parse", "main^{tree}") == pipeline["tree"]
