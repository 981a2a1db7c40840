"""`domo demo`."""

import typer

from domo_cli.commands.up import run_stack
from domo_cli.failure import Failure
from domo_cli.terminal import say

app = typer.Typer()


@app.command()
def demo() -> None:
    """Watch a sample go from proposal to landing.

    It uses a temporary stack and a scripted agent, and needs no API key.
    """
    from domo_cli.tour import LOG_LEVEL, tour
    from domo_runtime.lifecycle import unless_signalled

    landed = False

    async def whole_tour() -> None:
        nonlocal landed
        await tour()
        landed = True

    run_stack(unless_signalled(whole_tour()), LOG_LEVEL)
    if not landed:
        raise Failure("The demo was interrupted. Its stack and its folder are gone.")
    say("The demo's stack and folder are gone. For your own repositories: domo up")
