"""`domo demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from domo_cli.commands.up import run_stack
from domo_cli.failure import Failure
from domo_cli.terminal import say

app = typer.Typer()


@app.command()
def demo(
    with_agora: Annotated[
        bool, Option("--agora", help="A pipeline instead: a bug that the review passes and the blind audit catches.")
    ] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="With --agora: keep its HTML report there.")
    ] = None,
) -> None:
    """Watch a sample go from proposal to landing.

    It uses a temporary stack and a scripted agent, and needs no API key.
    """
    if report and not with_agora:
        raise Failure("Only a pipeline has a report. Add --agora.")

    from domo_cli.tours import agora, queue
    from domo_cli.tours.staging import LOG_LEVEL
    from domo_runtime.lifecycle import unless_signalled

    landed = False

    async def whole_tour() -> None:
        nonlocal landed
        await (agora.tour(report) if with_agora else queue.tour())
        landed = True

    run_stack(unless_signalled(whole_tour()), LOG_LEVEL)
    if not landed:
        raise Failure("The demo was interrupted. Its stack and its folder are gone.")
    say("The demo's stack and folder are gone. For your own repositories: `make run`, or `domo up`")
