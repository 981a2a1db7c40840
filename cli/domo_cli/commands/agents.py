"""`domo agents`."""

import shlex
from typing import Annotated

from rich.text import TextType
from typer import Argument, Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.failure import Failure
from domo_cli.inputs import NameArgument, given, read_secret
from domo_cli.terminal import fields, table
from domo_contracts.agents import Agent, Harness
from domo_contracts.vault import Secret

app = group("Named configurations of Claude Code, Codex or a command.")

_KEY_VARIABLES = {Harness.CLAUDE: "ANTHROPIC_API_KEY", Harness.CODEX: "OPENAI_API_KEY"}

Argv = Annotated[
    list[str] | None,
    Argument(metavar="-- COMMAND", help="What harness `command` runs, or the CLI if it is not on PATH."),
]
ModelName = Annotated[str | None, Option("--model", metavar="MODEL", help="Default: the CLI's own.")]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="A model server that speaks the vendor's API.")]
Secrets = Annotated[
    list[str] | None, Option("--secret", metavar="VAR=SECRET", help="Give it a stored secret in a variable.")
]
Key = Annotated[bool, Option("--key", help="Store its API key, from a hidden prompt or standard input.")]


def _variables(pairs: list[str] | None) -> dict[str, str]:
    if not all("=" in pair for pair in pairs or ()):
        raise Failure("--secret takes VAR=SECRET: a variable, and the name of a secret from `domo secrets set`.")
    return {variable.strip(): secret.strip() for variable, secret in (pair.split("=", 1) for pair in pairs or ())}


def _store_key(gateway: Gateway, name: str, harness: Harness) -> dict[str, str]:
    if harness not in _KEY_VARIABLES:
        raise Failure("--key is for claude and codex. Use `domo secrets set SECRET`, then --secret VAR=SECRET.")
    variable = _KEY_VARIABLES[harness]
    secret = gateway.send("PUT", f"/secrets/agent-{name}-key", Secret, {"value": read_secret(variable)})
    return {variable: secret.name}


def _described(agent: Agent) -> TextType:
    settings = fields(
        [
            ("agent", agent.name),
            ("harness", agent.harness),
            ("model", agent.model),
            ("base URL", agent.base_url),
            ("command", agent.command and shlex.join(agent.command)),
            ("secrets", "\n".join(f"{variable}={secret}" for variable, secret in agent.secrets.items()) or None),
        ]
    )
    if agent.harness in _KEY_VARIABLES and not agent.secrets:
        return settings + f"\n\nWorkers cannot use your log-in. Add a key: domo agents set {agent.name} --key"
    return settings


@command(app, "add")
def add(
    gateway: Gateway,
    output: Output,
    name: NameArgument,
    argv: Argv = None,
    harness: Annotated[
        Harness | None, Option(case_sensitive=False, help="Default: NAME if it is one, else `command` for a COMMAND.")
    ] = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    secret: Secrets = None,
    key: Key = False,
) -> None:
    """Add an agent."""
    harness = harness or next((each for each in Harness if each == name.lower()), Harness.COMMAND if argv else None)
    if harness is None:
        raise Failure(f"Say how {name} is driven: --harness claude, --harness codex, or a command after --.")
    variables = _variables(secret)
    if key:
        # Asked first, or the key of the agent that has this name would be overwritten.
        if any(agent.name == name for agent in gateway.items("/agents", Agent)):
            raise Failure(f"There is an agent named {name} already. To replace its key: domo agents set {name} --key")
        variables |= _store_key(gateway, name, harness)
    body = given(name=name, harness=harness, model=model, base_url=base_url, command=argv or None, secrets=variables)
    agent = gateway.send("POST", "/agents", Agent, body)
    output.show(agent, _described(agent))


@command(app, "list")
def list_agents(gateway: Gateway, output: Output) -> None:
    """List the agents."""
    agents = list(gateway.items("/agents", Agent))
    rows = [(agent.name, agent.harness, agent.model, ", ".join(agent.secrets) or None) for agent in agents]
    empty = "No agents. Add one: domo agents add claude --key"
    output.show(agents, table(("name", "harness", "model", "secrets"), rows, empty=empty))


@command(app, "show")
def show(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Show an agent's settings."""
    agent = gateway.get(f"/agents/{name}", Agent)
    output.show(agent, _described(agent))


@command(app, "set")
def change(
    gateway: Gateway,
    output: Output,
    name: NameArgument,
    argv: Argv = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    secret: Secrets = None,
    key: Key = False,
) -> None:
    """Change the settings given; '' clears one.

    `--secret VAR=` takes a variable away, and `-- ''` the command.
    """
    body = given(model=model, base_url=base_url, command="" if argv == [""] else argv or None)
    if secret or key:
        agent = gateway.get(f"/agents/{name}", Agent)
        variables = agent.secrets | _variables(secret) | (_store_key(gateway, name, agent.harness) if key else {})
        body["secrets"] = {variable: stored for variable, stored in variables.items() if stored}
    agent = gateway.send("PATCH", f"/agents/{name}", Agent, body)
    output.show(agent, _described(agent))


@command(app, "remove")
def remove(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Remove an agent. Its secrets stay."""
    gateway.delete(f"/agents/{name}")
    output.show({"removed": name}, f"Removed agent {name}.")
