"""Pipelines on the real services, with the test as the sandbox and both agents."""

import json
import re

from domo_contracts import orders
from domo_contracts.runs import Usage
from tests.observatory.records import REFUNDS
from tests.support.played_sandbox import Turn
from tests.support.repositories import git
from tests.support.waiting import eventually

PLAN = "## Partial refunds\n\n1. Add `refund(order, cents)` to `shop/refunds.py`.\n2. Refuse more than the total."
AT_REST = {("proposed", "proposed"), ("asking", "decision"), ("closed", "closed")}
USUAL = {
    "triage": {"pipeline": "standard", "reason": "It moves money, so it is worth an audit."},
    "plan": PLAN,
    "critique": "It says nothing of **currencies**: an order in yen has no cents.",
    "merge": f"{PLAN}\n3. Use the order's currency.",
    "ratify": {"ratify": True, "objections": []},
    "review": {"findings": []},
    "audit": {"findings": []},
    "cross-review": {"responses": []},
    **dict.fromkeys(("implement", "fix"), "Refunds work."),
}


def found(*claims, file="shop/refunds.py"):
    place = {"file": file, "first_line": 3, "last_line": 4, "severity": "high"}
    return {"findings": [{**place, "claim": claim, "evidence": "Refund 60 of 100 twice."} for claim in claims]}


async def play(sandbox, queue, **lines):
    """Takes each run until the pipeline waits or closes, and returns it. A line may be a function of the agent."""
    op, script = sandbox.world.operator, USUAL | {name.replace("_", "-"): line for name, line in lines.items()}

    async def turn_or_rest():
        if order := (await sandbox.claim()).execute:
            return Turn(sandbox, order)
        pipeline, its_queue = await op.get(f"/pipelines/{queue}"), await op.queue(queue)
        return pipeline if (pipeline["state"], its_queue["reason"] or its_queue["state"]) in AT_REST else None

    while isinstance(turn := await eventually(turn_or_rest, within=60), Turn):
        await (_answer(turn, script) if isinstance(turn.task, orders.StepTask) else turn.end(last_words="212 passed"))
    return turn


async def _answer(turn, script):
    checkout, agent = turn.order.checkout, turn.task.agent.name
    phase = re.search(r"^# Agora: (.+)", turn.task.prompt, re.MULTILINE)[1]
    line = script[phase](agent) if callable(script[phase]) else script[phase]
    ending = {
        "last_words": line if isinstance(line, str) else json.dumps(line),
        "usage": Usage(input_tokens=30_000, output_tokens=900, cost_usd=0.12),
    }
    if checkout.mode is orders.CheckoutMode.BRANCH:
        source = "".join(f"{text}\n" for text in (*REFUNDS, f"# Run {turn.lease.run}"))
        await turn.finish(files={"shop/refunds.py": source}, **ending)
    else:
        await turn.end(reading=checkout.commit and orders.Reading(tree=_tree(turn, checkout.commit)), **ending)


def _tree(turn, commit):
    for folder in turn.sandbox.world.folder.glob("queue-*"):
        head, tree = git(folder, "rev-parse", "HEAD", "HEAD^{tree}").split()
        if head == commit:
            return tree
    raise AssertionError(f"No workspace is at {commit}.")


async def started(op, kind, agents=("claude", "codex"), title="Refund part of an order"):
    """Accepted, in the project `shop`."""
    task = "Let support refund part of an order. The refunds of one order must never exceed its total."
    pipeline = await op.post("/pipelines", project="shop", title=title, task=task, kind=kind, agents=agents)
    await op.post(f"/queues/{pipeline['queue']}/accept", steps_cap=pipeline["suggested_cap"])
    return pipeline["queue"]
