"""`domo up`: the whole stack, in the foreground."""

from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from domo_cli.addresses import DEFAULT_URL, address
from domo_cli.failure import Failure
from domo_cli.inputs import expanded
from domo_cli.terminal import plain, say

if TYPE_CHECKING:
    from domo_cli.stack.up import Stack

app = typer.Typer()


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


@app.command()
def up(
    home: Annotated[
        Path | None,
        Option(envvar="DOMO_HOME", help="Holds all state.", show_default="~/.local/share/maggiordomo", metavar="DIR"),
    ] = None,
    port: Annotated[int, Option(envvar="DOMO_PORT", min=1, max=65535, metavar="PORT", help="The gateway's.")] = 7806,
    door_port: Annotated[
        int, Option(envvar="DOMO_DOOR_PORT", min=1, max=65535, metavar="PORT", help="The door's.")
    ] = 7807,
    host: Annotated[
        str, Option(envvar="DOMO_HOST", metavar="ADDRESS", help="Where the gateway listens.")
    ] = "127.0.0.1",
    door_host: Annotated[
        str, Option(envvar="DOMO_DOOR_HOST", metavar="ADDRESS", help="Where the door listens.")
    ] = "127.0.0.1",
    url: Annotated[str | None, Option(envvar="DOMO_URL", metavar="<url>", help="The gateway's public address.")] = None,
    door_url: Annotated[
        str | None, Option(envvar="DOMO_DOOR_URL", metavar="<url>", help="The door's public address.")
    ] = None,
    passphrase_file: Annotated[
        Path | None, Option(envvar="DOMO_PASSPHRASE_FILE", help="Create or unlock the vault from this file.")
    ] = None,
    metrics_port: Annotated[
        int | None,
        Option(envvar="DOMO_METRICS_PORT", min=1, max=65534, metavar="PORT", help="Serve metrics on it and the next."),
    ] = None,
    metrics_host: Annotated[
        str, Option(envvar="DOMO_METRICS_HOST", metavar="ADDRESS", help="Where metrics are served.")
    ] = "127.0.0.1",
    log_level: Annotated[LogLevel, Option(envvar="DOMO_LOG_LEVEL", case_sensitive=False)] = LogLevel.INFO,
) -> None:
    """Start the stack, and run it until Ctrl-C."""
    from domo_cli.stack.home import default_home
    from domo_cli.stack.up import stack
    from domo_cli.stack.wiring import Options
    from domo_runtime.lifecycle import until_signalled

    options = Options(
        home=expanded(home or default_home()),
        host=host,
        port=port,
        door_host=door_host,
        door_port=door_port,
        url=address(url) if url else None,
        door_url=address(door_url) if door_url else None,
        passphrase_file=expanded(passphrase_file) if passphrase_file else None,
        log_level=log_level,
        metrics_host=metrics_host,
        metrics_port=metrics_port,
    )

    @asynccontextmanager
    async def announced() -> AsyncIterator[None]:
        async with stack(options) as running:
            _announce(running, options.home)
            yield

    run_stack(until_signalled(announced()), log_level)


def run_stack(program: Coroutine[object, object, None], log_level: str) -> None:
    import asyncio

    from domo_runtime import logs
    from domo_runtime.lifecycle import CannotStart

    logs.configure(log_level)
    try:
        asyncio.run(program)
    except CannotStart as error:
        raise Failure(str(error)) from None


def _announce(running: "Stack", home: Path) -> None:
    say(
        plain("Maggiordomo is ready. Ctrl-C stops it.", "bold green"),
        f"  gateway  {running.url}",
        f"  door     {running.door_url}",
        f"  home     {home.resolve()}",
        "",
    )
    if running.setup_code:
        link = f"{running.url}/ui/setup#{running.setup_code}"
        say("Choose the vault's passphrase with this one-time link:", plain(f"  {link}", "bold"))
        say("This does the same in another terminal:", f"  domo login '{link}'")
    else:
        elsewhere = "" if running.url == DEFAULT_URL else f" --url {running.url}"
        say("Log in from another terminal, which also unlocks the vault:", f"  domo login{elsewhere}")
