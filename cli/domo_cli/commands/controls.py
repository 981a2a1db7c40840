"""The stack as a whole: its status, the stop switch and the slots."""

from collections import Counter
from typing import Annotated

from rich.text import Text, TextType
from typer import Argument

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.commands.sandboxes import state as sandbox_state
from domo_cli.failure import Failure
from domo_cli.terminal import fields, plain, table
from domo_contracts.inbox import InboxItem
from domo_contracts.queues import Queue, QueueState
from domo_contracts.sandboxes import Sandbox
from domo_contracts.settings import Settings
from domo_contracts.vault import VaultState, VaultStatus
from domo_contracts.wording import counted

app = group()


def _lanes(settings: Settings) -> TextType:
    rows = [(lane, settings.running.get(lane, 0), count) for lane, count in settings.slots.items()]
    return table(("lane", "running", "slots"), rows, empty="No lanes.")


@command(app, "status")
def status(gateway: Gateway, output: Output) -> None:
    """Show the vault, the sandboxes and what runs."""
    settings = gateway.get("/settings", Settings)
    unready = gateway.unready()
    vault = gateway.get("/vault", VaultStatus).state
    sandboxes = list(gateway.items("/sandboxes", Sandbox))
    waiting = len(list(gateway.items("/inbox", InboxItem)))
    states = [state.value for state in QueueState if state is not QueueState.CLOSED]
    queues = Counter(queue.state for state in states for queue in gateway.items("/queues", Queue, state=state))
    data = {"url": gateway.url, "ready": unready is None, "vault": vault, "inbox": waiting, "queues": queues}
    facts = [
        ("stack", f"{gateway.url}: {unready or 'ready'}"),
        ("vault", vault if vault is VaultState.UNLOCKED else plain(f"{vault}: `domo login` unlocks it", "yellow")),
        ("stop switch", plain("on: `domo start` lets work go on", "yellow") if settings.stopped else "off"),
        *(("sandbox", Text.assemble(f"{each.name}: ", sandbox_state(each))) for each in sandboxes),
        ("queues", ", ".join(f"{count} {state}" for state, count in queues.items()) or "none under way"),
        ("inbox", counted(waiting, "item")),
    ]
    output.show({**data, **dict(settings), "sandboxes": sandboxes}, fields(facts), "", _lanes(settings))


@command(app, "stop")
def stop(gateway: Gateway, output: Output) -> None:
    """Throw the stop switch: halt all runs and pushes."""
    settings = gateway.send("PATCH", "/settings", Settings, {"stopped": True})
    output.show(settings, "The stop switch is on: runs are stopped, and nothing is pushed. `domo start` goes on.")


@command(app, "start")
def start(gateway: Gateway, output: Output) -> None:
    """Release the stop switch."""
    settings = gateway.send("PATCH", "/settings", Settings, {"stopped": False})
    output.show(settings, "The stop switch is off: accepted work goes on.")


@command(app, "slots")
def slots(
    gateway: Gateway, output: Output, changes: Annotated[list[str] | None, Argument(metavar="LANE=N")] = None
) -> None:
    """Show or set how many runs each lane may have."""
    if not changes:
        settings = gateway.get("/settings", Settings)
    elif all("=" in change for change in changes):
        wanted = {f"{lane}_slots": count for lane, count in (change.lower().split("=", 1) for change in changes)}
        settings = gateway.send("PATCH", "/settings", Settings, wanted)
    else:
        raise Failure("Give each lane with its number, as in: domo slots external=4 check=2")
    output.show(settings, _lanes(settings))
