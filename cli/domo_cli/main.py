"""The `domo` command."""

import sys

import typer

from domo_cli.commands import up
from domo_cli.failure import Failure
from domo_cli.terminal import err, plain, say

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(up.app)


@app.callback()
def domo() -> None:
    """A butler for coding agents: accepted work, caged runs, checked landings."""


def main() -> None:
    try:
        app(prog_name="domo")
    except Failure as failure:
        say(plain(failure, "red"), console=err)
        sys.exit(1)
