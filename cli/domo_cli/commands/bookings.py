"""`domo bookings`."""

from typing import Annotated

from typer import Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.terminal import table, when
from domo_contracts.bookings import Booking
from domo_contracts.values import gist

app = group()


@command(app, "bookings")
def bookings(
    gateway: Gateway,
    output: Output,
    end: Annotated[int | None, Option(metavar="BOOKING", min=1, help="End it, so that its step is free again.")] = None,
) -> None:
    """List the steps that free agents hold."""
    if end is not None:
        gateway.delete(f"/bookings/{end}")
        output.show({"ended": end}, f"Ended booking {end}. What was pushed is kept.")
        return
    held = list(gateway.items("/bookings", Booking))
    rows = [(one.booking, one.agent, when(one.expires_at), one.project, one.queue, gist(one.title)) for one in held]
    headers = ("booking", "agent", "until", "project", "queue", "title")
    output.show(held, table(headers, rows, empty="No step is booked."))
