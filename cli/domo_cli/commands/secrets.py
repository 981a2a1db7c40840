"""`domo secrets`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.inputs import NameArgument, read_secret, read_text
from domo_cli.terminal import table, when
from domo_contracts.vault import Secret

app = group("API keys and repository credentials, in the vault.")


@command(app, "set")
def save(
    gateway: Gateway,
    output: Output,
    name: NameArgument,
    file: Annotated[
        Path | None, Option("--file", metavar="FILE", readable=False, help="Read the value, such as an SSH key, here.")
    ] = None,
) -> None:
    """Store a value from a hidden prompt, standard input or a file."""
    value = read_text(file) if file else read_secret(f"Value of {name}")
    output.show(gateway.send("PUT", f"/secrets/{name}", Secret, {"value": value}), f"Stored secret {name}.")


@command(app, "list")
def list_secrets(gateway: Gateway, output: Output) -> None:
    """List the secrets. No command shows a value."""
    secrets = list(gateway.items("/secrets", Secret))
    rows = [(secret.name, secret.use, when(secret.updated_at)) for secret in secrets]
    output.show(secrets, table(("name", "used for", "stored"), rows, empty="No secrets."))


@command(app, "remove")
def remove(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Remove a secret."""
    gateway.delete(f"/secrets/{name}")
    output.show({"removed": name}, f"Removed secret {name}.")
