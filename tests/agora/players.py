"""The demo's scripted agent, on the sample project, with other lines for the phases that a story names."""

import shlex
from pathlib import Path

from domo_runtime import sample
from tests.support.waiting import eventually

FOLDER = Path(sample.__file__).parent
FILES = {name: (FOLDER / "repository" / name).read_text() for name in ("greet.sh", "check.sh", "README.md")}
TASK = sample.AGORA_TASK
CORRECT = """printf '#!/bin/sh\\nfor name in "${@:-world}"; do echo "Hello, $name!"; done\\n' > greet.sh"""
"""Writes what the task asks for, at the first try."""


def script(part, **phases):
    """Each phase's shell lines can read `$prompt`. `part` is `a` or `b`."""
    cases = "".join(f"{phase.replace('_', '-')})\n{lines}\n;;\n" for phase, lines in phases.items())
    usual = shlex.join(["sh", "-c", (FOLDER / "agora-agent.sh").read_text(), "agent", part])
    phase = """$(printf '%s\\n' "$prompt" | sed -n 's/^# Agora: //p' | head -n 1)"""
    return f'prompt=$(cat)\ncase {phase} in\n{cases}*) printf "%s\\n" "$prompt" | {usual} ;;\nesac'


def say(text):
    return f"printf '%s\\n' {shlex.quote(text)}"


async def add_player(operator, name, part, phases):
    await operator.post("/agents", name=name, harness="command", command=["sh", "-ec", script(part, **phases or {})])


async def add_players(operator, ada=None, bo=None):
    await add_player(operator, "ada", "a", ada)
    await add_player(operator, "bo", "b", bo)


async def propose(operator, **fields):
    fields = {"project": "shop", "title": "Greet them all", "task": TASK, "agents": ["ada", "bo"], **fields}
    return (await operator.post("/pipelines", **fields))["queue"]


async def until(operator, queue, within=180, **wanted):
    async def reached():
        found = await operator.get(f"/pipelines/{queue}")
        assert {field: found[field] for field in wanted} == wanted, (found["question"], found["phases"][-3:])
        return found

    return await eventually(reached, within=within)


async def accept(operator, queue):
    """With the cap that the queue suggests."""
    await operator.post(f"/queues/{queue}/accept", steps_cap=(await operator.queue(queue))["suggested_cap"])


async def decide(operator, pipeline, action, **fields):
    return await operator.post(
        f"/pipelines/{pipeline['queue']}/decisions", action=action, tree=pipeline["tree"], **fields
    )
