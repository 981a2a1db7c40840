"""`domo sandboxes`."""

from collections.abc import Iterable

from rich.text import Text

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.inputs import NameArgument
from domo_cli.terminal import plain, table, when
from domo_contracts.sandboxes import Sandbox

app = group("The machines that run workers.")


def state(sandbox: Sandbox) -> Text:
    if not sandbox.online:
        return plain(f"silent since {when(sandbox.seen_at)}", "red")
    if problem := sandbox.cage.problem or (sandbox.short_of_space and "short of space"):
        return plain(problem, "red")
    if sandbox.draining:
        return plain("draining" if sandbox.queues or sandbox.running else "drained", "yellow")
    return plain("can run workers", "green")


def _table(sandboxes: Iterable[Sandbox]) -> Text:
    rows = [
        (each.name, state(each), each.running, each.queues, None if each.free_mb is None else f"{each.free_mb:,} MiB")
        for each in sandboxes
    ]
    return table(("name", "state", "running", "queues", "free"), rows, empty="No sandbox has joined.")


@command(app, "list")
def list_sandboxes(gateway: Gateway, output: Output) -> None:
    """List the sandboxes, with their work and their free space."""
    sandboxes = list(gateway.items("/sandboxes", Sandbox))
    output.show(sandboxes, _table(sandboxes))


@command(app, "drain")
def drain(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Let a sandbox finish its queues, and give it nothing new."""
    sandbox = gateway.send("POST", f"/sandboxes/{name}/drain", Sandbox)
    output.show(sandbox, _table([sandbox]))


@command(app, "resume")
def resume(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Give a drained sandbox new work again."""
    sandbox = gateway.send("POST", f"/sandboxes/{name}/resume", Sandbox)
    output.show(sandbox, _table([sandbox]))


@command(app, "remove")
def remove(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Give a sandbox up, and move its queues.

    They go on elsewhere from the commits that it has handed over, each in a new session.
    """
    gateway.delete(f"/sandboxes/{name}")
    output.show({"removed": name}, f"Removed {name}. Its queues go on elsewhere.")
