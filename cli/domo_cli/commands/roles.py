"""`domo roles`."""

from collections.abc import Iterable
from typing import Annotated

from rich.text import TextType
from typer import Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.inputs import NameArgument, expanded, given, listed
from domo_cli.terminal import table
from domo_contracts.agents import Role, Tool

app = group("What an agent may do.")


def _table(roles: Iterable[Role]) -> TextType:
    rows = [
        (role.name, role.lane, " ".join(role.tools), " ".join(map(str, role.ports)), "\n".join(role.read_paths))
        for role in roles
    ]
    return table(("name", "lane", "tools", "ports", "also reads"), rows, empty="No roles.")


@command(app, "list")
def list_roles(gateway: Gateway, output: Output) -> None:
    """List the roles."""
    roles = list(gateway.items("/roles", Role))
    output.show(roles, _table(roles))


@command(app, "set")
def save(
    gateway: Gateway,
    output: Output,
    name: NameArgument,
    lane: Annotated[str | None, Option("--lane", metavar="LANE", help="external, internal or conversation.")] = None,
    tools: Annotated[str | None, Option(metavar="A,B", help=f"Of {', '.join(Tool)}.")] = None,
    read_path: Annotated[
        list[str] | None, Option(metavar="DIR", help="A folder that runs may read and execute. Repeat it for more.")
    ] = None,
    ports: Annotated[str | None, Option(metavar="N,N", help="Further TCP ports that runs may use.")] = None,
) -> None:
    """Create a role, or replace the settings given.

    '' empties a list.
    """
    paths = [str(expanded(path).absolute()) for path in read_path if path] if read_path else None
    body = given(lane=lane, tools=listed(tools), read_paths=paths, ports=listed(ports))
    role = gateway.send("PUT", f"/roles/{name}", Role, body)
    output.show(role, _table([role]))
