"""`domo agents`."""

import shlex
from typing import Annotated

from rich.text import TextType
from typer import Argument, Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.failure import Failure
from domo_cli.inputs import NameArgument, given, listed, read_secret
from domo_cli.terminal import fields, plain, table, when
from domo_contracts.agents import Agent, AgentWithToken, Harness, Preset
from domo_contracts.relay import caged_secrets
from domo_contracts.vault import Secret

app = group("Named configurations of Claude Code, Codex, an ACP agent or a command; and remote agents.")

_KEY_VARIABLES = {Harness.CLAUDE: "ANTHROPIC_API_KEY", Harness.CODEX: "OPENAI_API_KEY"}

Argv = Annotated[
    list[str] | None,
    Argument(metavar="-- COMMAND", help="What harness `command` or `acp` runs, or the CLI if it is not on PATH."),
]
ModelName = Annotated[str | None, Option("--model", metavar="MODEL", help="Default: the CLI's own.")]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="A model server that speaks the vendor's API.")]
Secrets = Annotated[
    list[str] | None, Option("--secret", metavar="VAR=SECRET", help="Give it a stored secret in a variable.")
]
PresetName = Annotated[Preset | None, Option(case_sensitive=False, help="The agent that harness `acp` starts.")]
Projects = Annotated[
    str | None, Option(metavar="A,B", help="The projects that a remote agent may see. Default: all, later ones too.")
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


def _standing(agent: Agent) -> str | None:
    if agent.hold:
        return f"held: {agent.hold.kind}" + (f", until {when(agent.hold.until)}" if agent.hold.until else "")
    if agent.harness != Harness.REMOTE:
        return None
    seen = f"seen {when(agent.seen_at)}" if agent.seen_at else "never seen"
    return f"revoked, {seen}" if agent.revoked else seen


def _whereabouts(agent: Agent) -> str | None:
    caged = caged_secrets(agent)
    return "\n".join(f"{name} ({'in the cage' if name in caged else 'kept out'})" for name in agent.secrets) or None


def _with_token(agent: AgentWithToken) -> TextType:
    if agent.snippet is None:
        return f"{agent.name} is added, but the reply with its token was lost. Run: domo agents token {agent.name}"
    return f"# The token of {agent.name} is shown only now. On the agent's machine:\n{agent.snippet}"


def _described(agent: Agent) -> TextType:
    if agent.harness == Harness.REMOTE:
        projects = "all" if agent.projects is None else ", ".join(agent.projects) or "none"
        return fields(
            [("agent", agent.name), ("harness", agent.harness), ("projects", projects), ("state", _standing(agent))]
        )
    settings = fields(
        [
            ("agent", agent.name),
            ("harness", f"{agent.harness} ({agent.preset})" if agent.preset else agent.harness),
            ("model", agent.model),
            ("base URL", agent.base_url),
            ("command", agent.command and shlex.join(agent.command)),
            ("secrets", "\n".join(f"{variable}={secret}" for variable, secret in agent.secrets.items()) or None),
        ]
    )
    if agent.exposure:
        settings += plain(f"\n\n{agent.exposure}")
    if agent.hold:
        remedy = f"To try again now: domo agents resume {agent.name}"
        return settings + plain(f"\n\nIt is {_standing(agent)}. {agent.hold.detail}\n{remedy}")
    if agent.harness in _KEY_VARIABLES and not agent.secrets:
        remedy = f"domo agents set {agent.name} --key, or domo agents sign-in {agent.name}"
        return settings + f"\n\nIt needs a key or a log-in: {remedy}"
    return settings


@command(app, "add")
def add(
    gateway: Gateway,
    output: Output,
    name: NameArgument,
    argv: Argv = None,
    harness: Annotated[
        Harness | None, Option(case_sensitive=False, help="Default: NAME if it is one, else what the rest implies.")
    ] = None,
    preset: PresetName = None,
    projects: Projects = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    secret: Secrets = None,
    key: Key = False,
) -> None:
    """Add an agent. A remote one gets a token, which is shown once."""
    if harness in (None, Harness.ACP) and not argv:
        preset = preset or next((each for each in Preset if each == name.lower()), None)
    implied = Harness.ACP if preset else Harness.REMOTE if projects else Harness.COMMAND if argv else None
    harness = harness or next((each for each in Harness if each == name.lower()), implied)
    if harness is None:
        raise Failure(f"Say how {name} is driven: --harness claude, codex or remote, --preset, or a command after --.")
    variables = _variables(secret)
    if key:
        # Asked first, or the key of the agent that has this name would be overwritten.
        if any(agent.name == name for agent in gateway.items("/agents", Agent)):
            raise Failure(f"There is an agent named {name} already. To replace its key: domo agents set {name} --key")
        variables |= _store_key(gateway, name, harness)
    body = given(name=name, harness=harness, model=model, base_url=base_url, command=argv or None, secrets=variables)
    agent = gateway.send("POST", "/agents", AgentWithToken, body | given(preset=preset, projects=listed(projects)))
    output.show(agent, _with_token(agent) if harness == Harness.REMOTE else _described(agent))


@command(app, "list")
def list_agents(gateway: Gateway, output: Output) -> None:
    """List the agents."""
    agents = list(gateway.items("/agents", Agent))
    rows = [(one.name, one.harness, one.model, _whereabouts(one), _standing(one)) for one in agents]
    empty = "No agents. Add one: domo agents add claude --key"
    output.show(agents, table(("name", "harness", "model", "secrets", "state"), rows, empty=empty))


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
    preset: PresetName = None,
    projects: Projects = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    secret: Secrets = None,
    key: Key = False,
) -> None:
    """Change the settings given; '' clears one.

    `--secret VAR=` takes a variable away, `-- ''` the command, and `--projects ''` the limit on projects.
    """
    body = given(model=model, base_url=base_url, command="" if argv == [""] else argv or None)
    body |= given(preset=preset, projects=projects and listed(projects))
    if secret or key:
        agent = gateway.get(f"/agents/{name}", Agent)
        variables = agent.secrets | _variables(secret) | (_store_key(gateway, name, agent.harness) if key else {})
        body["secrets"] = {variable: stored for variable, stored in variables.items() if stored}
    agent = gateway.send("PATCH", f"/agents/{name}", Agent, body)
    output.show(agent, _described(agent))


@command(app, "resume")
def resume(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Lift an agent's hold for a spent quota or a bad log-in, so that its queues try again."""
    agent = gateway.send("POST", f"/agents/{name}/resume", Agent)
    output.show(agent, f"Resumed agent {name}.")


@command(app, "token")
def token(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Give a remote agent a new token. The old one stops working."""
    agent = gateway.send("POST", f"/agents/{name}/token", AgentWithToken)
    output.show(agent, _with_token(agent))


@command(app, "revoke")
def revoke(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Shut a remote agent out, and end its bookings."""
    gateway.delete(f"/agents/{name}/token")
    output.show({"revoked": name}, f"Revoked the token of {name}. To let it in again: domo agents token {name}")


@command(app, "remove")
def remove(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Remove an agent. Its secrets stay."""
    gateway.delete(f"/agents/{name}")
    output.show({"removed": name}, f"Removed agent {name}.")
