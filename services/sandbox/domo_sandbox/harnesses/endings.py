"""What the operator is told when a run does not finish: the cause, and the remedy."""

import signal
from collections.abc import Sequence

from domo_contracts.runs import EndCause
from domo_sandbox.harnesses.driver import Situation
from domo_sandbox.harnesses.model_server import how_to_give_a_key


def door_refused(cli: str) -> str:
    return f"{cli} could not reach the door's MCP server. If that lasts, check that the door is up."


def exited(who: str, exit_code: int, output: str) -> str:
    how = f"exited with status {exit_code}"
    if exit_code < 0:
        how = f"was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    end = "\n".join(output.strip().splitlines()[-10:])
    return f"{who} {how}. Its output ends:\n{end}" if end else f"{who} {how}, and printed nothing."


def explained(cause: EndCause, cli: str, said: str, situation: Situation, key_variables: Sequence[str]) -> str:
    """Our account of a failure that the CLI reported, and then the CLI's own words."""
    agent = situation.agent
    server = f"The model server at {agent.base_url}" if agent.base_url else "The model server"
    key = next((name for name in key_variables if name in agent.secrets), None)
    match cause:
        case EndCause.SIGN_IN if key:
            ours = (
                f"{server} refused the key of agent {agent.name} ({key}). "
                f"Store a valid key as the secret {agent.secrets[key]}."
            )
        case EndCause.SIGN_IN:
            ours = f"{server} wants a key, and agent {agent.name} has none. {how_to_give_a_key(agent, key_variables)}"
        case EndCause.QUOTA:
            ours = f"The account of agent {agent.name} is out of quota or credit. Add credit, or wait for it to renew."
        case EndCause.MODEL_UNAVAILABLE:
            ours = f"{server} is unreachable, overloaded or rate limiting. If that lasts, check that it is up."
        case EndCause.SESSION_LOST:
            ours = "The session is gone, damaged, or too long for the model. The work can go on in a new session."
        case EndCause.OVER_BUDGET:
            ours = "The money budget is spent. The commits are kept. Raise the budget to let the work go on."
        case _:
            ours = f"{cli} failed. If its words point to the model, check agent {agent.name}'s model name and base URL."
    return f"{ours} {cli} said: {said.strip()}"
