"""An agent's model server and its key, as the CLIs and the cage need them spelled."""

from collections.abc import Sequence

from domo_contracts import log_ins, relay
from domo_contracts.agents import Agent
from domo_contracts.runs import EndCause
from domo_sandbox.cage.network import server_of
from domo_sandbox.harnesses.driver import RunRefused, Situation
from domo_sandbox.proxying import LOOPBACK

RETRIES = 2
"""The CLIs retry even a wrong key. A longer outage is the engine's to wait out, which holds no slot meanwhile."""


def ports_of(base_url: str | None) -> list[int]:
    """The server's port, if it is on loopback, where programs do not ask the proxy."""
    host, port = server_of(base_url or "")
    return [port] if base_url and host in LOOPBACK else []


def variables_for_any_program(situation: Situation) -> dict[str, str]:
    """Ours, and for a relayed key the one that its vendor's library reads."""
    agent, base_url = situation.agent, situation.base_url
    env = {"DOMO_MODEL": agent.model, "DOMO_BASE_URL": base_url}
    if base_url and (route := relay.route_of(agent)):
        spelled = relay.without_version if route.variable == "ANTHROPIC_API_KEY" else relay.with_version
        env[relay.SDK_VARIABLES[route.variable]] = spelled(base_url)
    return {name: value for name, value in env.items() if value}


def key_variable(situation: Situation, accepted: Sequence[str]) -> str | None:
    """The first of these that the agent has. Only a server of the operator's own choosing may need none."""
    variable = next((name for name in accepted if situation.secrets.get(name)), None)
    if variable is None and situation.agent.base_url is None:
        remedy = how_to_give_a_key(situation.agent, accepted)
        raise RunRefused(EndCause.SIGN_IN, f"Agent {situation.agent.name} has no key. {remedy}")
    return variable


def how_to_give_a_key(agent: Agent, accepted: Sequence[str]) -> str:
    first, *others = accepted
    variable = f"{first} (or {' or '.join(others)})" if others else first
    sign_in = f" Or sign it in: `domo agents sign-in {agent.name}`." if agent.harness in log_ins.VARIABLES else ""
    return f"Store one as a secret, and map the agent's variable {variable} to that secret.{sign_in}"
