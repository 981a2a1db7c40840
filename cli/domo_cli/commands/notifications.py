"""`domo notifications`."""

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.inputs import NameArgument, read_secret
from domo_cli.terminal import table, when
from domo_cli.views.queues import next_move
from domo_contracts.notifications import Channel

app = group("The channels that are told of each new inbox item.")


@command(app, "set")
def save(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Store a channel's Apprise URL, from a hidden prompt or standard input."""
    channel = gateway.send("PUT", f"/notifications/{name}", Channel, {"url": read_secret(f"Apprise URL of {name}")})
    output.show(channel, f"Stored channel {name} ({channel.service}).", next_move(f"domo notifications test {name}"))


@command(app, "list")
def list_channels(gateway: Gateway, output: Output) -> None:
    """List the channels. No command shows a URL."""
    channels = list(gateway.items("/notifications", Channel))
    rows = [(each.name, each.service, each.sent_at and when(each.sent_at), each.error) for each in channels]
    output.show(channels, table(("name", "service", "last sent", "error"), rows, empty="No channels."))


@command(app, "test")
def send_test(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Send a notification now."""
    output.show(gateway.send("POST", f"/notifications/{name}/test", Channel), f"Sent a test to {name}.")


@command(app, "remove")
def remove(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Remove a channel."""
    gateway.delete(f"/notifications/{name}")
    output.show({"removed": name}, f"Removed channel {name}.")
