"""`domo hosts`."""

from typing import Annotated

from rich.text import TextType
from typer import Argument

from domo_cli.client import Gateway
from domo_cli.command import JsonOption, Output, command, group
from domo_cli.inputs import ProjectArgument
from domo_cli.terminal import indented, plain, table
from domo_cli.views import hosts as view
from domo_contracts.ecosystems import PRESETS
from domo_contracts.egress import ProjectHosts
from domo_contracts.projects import Project

app = group("What a project's runs may reach on the network.")

Rules = Annotated[
    list[str],
    Argument(metavar="HOST...", help="A name, *.name, an address or a range, each with :PORT if need be; or a preset."),
]


def suggestions(gateway: Gateway, output: Output, project: str) -> list[TextType]:
    if output.as_json:
        return []
    return list(view.suggested(project, gateway.get(f"/projects/{project}/hosts", ProjectHosts)))


def _allowed(project: str, rules: list[str]) -> list[TextType]:
    if not rules:
        return [plain(f"The runs of {project} reach only their agent's vendor.")]
    return [plain(f"The runs of {project} reach their agent's vendor, and:"), indented("\n".join(rules))]


@command(app, "list")
def list_hosts(gateway: Gateway, output: Output, project: ProjectArgument) -> None:
    """Show what is allowed, was refused lately, and is suggested."""
    hosts = gateway.get(f"/projects/{project}/hosts", ProjectHosts)
    refused = [plain("\nIn the last week:"), *view.refused(project, hosts.refused)] if hosts.refused else []
    output.show(hosts, *_allowed(project, hosts.allowed), *refused, *view.suggested(project, hosts))


@command(app, "allow")
def allow(gateway: Gateway, output: Output, project: ProjectArgument, hosts: Rules) -> None:
    """Allow more hosts, for runs under way too."""
    changed = gateway.send("POST", f"/projects/{project}/hosts", Project, {"allow": hosts})
    output.show(changed, *_allowed(project, changed.hosts))


@command(app, "remove")
def remove(gateway: Gateway, output: Output, project: ProjectArgument, hosts: Rules) -> None:
    """Take hosts off the list, and cut the connections to them."""
    changed = gateway.send("POST", f"/projects/{project}/hosts", Project, {"remove": hosts})
    output.show(changed, *_allowed(project, changed.hosts))


@app.command("presets")
def presets(as_json: JsonOption = False) -> None:
    """List the names that stand for a package ecosystem's hosts."""
    hosts = {name: preset.hosts.split() for name, preset in PRESETS.items()}
    rows = [(name, ", ".join(rules)) for name, rules in hosts.items()]
    Output(as_json).show(hosts, table(("preset", "hosts"), rows, empty=""))
