"""Agents for the stories that run the real CLIs against the scripted model."""

import pytest

from tests.doubles.model_server import KEY_VARIABLE, Mcp, Run, cli

HARNESSES = ("claude", "codex")
with_each_cli = pytest.mark.parametrize("harness", HARNESSES)


async def add_cli(operator, harness, model, *, key=None, variable=None):
    """The agent and its secret are named after the harness."""
    await operator.put(f"/secrets/{harness}", value=key or model.key)
    secrets = {variable or KEY_VARIABLE[harness]: harness}
    await operator.post(
        "/agents", name=harness, harness=harness, base_url=model.url, command=[cli(harness)], secrets=secrets
    )


def commit(name):
    return Run(f"echo {name} > {name} && git add {name} && git commit --quiet --allow-empty -m {name}")


def deliver(brief):
    return Mcp("deliver", {"brief": brief})


async def causes(operator, queue):
    return [run["cause"] for run in await operator.items("/runs", queue=queue, state="ended") if run["step"]]
