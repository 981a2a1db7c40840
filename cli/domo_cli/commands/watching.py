"""What waits, what runs and what happened: `inbox`, `follow`, `events` and `usage`."""

import json
from typing import Annotated

from rich.text import TextType
from typer import Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.following import Follower
from domo_cli.inputs import QueueArgument, queue_id
from domo_cli.terminal import indented, plain, table, when
from domo_cli.views import hosts, queues
from domo_cli.views.remedies import SEE_INBOX, agent_remedy, daily_remedy, keyed_remedy, remedy
from domo_cli.views.transcripts import RunsView
from domo_contracts.agents import Agent
from domo_contracts.events import Recorded
from domo_contracts.inbox import InboxItem
from domo_contracts.overview import UsageReport
from domo_contracts.queues import Queue
from domo_contracts.refused_hosts import MAY_LACK_A_HOST
from domo_contracts.settings import Settings
from domo_contracts.values import gist

app = group()


@command(app, "inbox")
def inbox(gateway: Gateway, output: Output) -> None:
    """List what waits for you, and how to settle it."""
    data: list[dict[str, object]] = []
    text: list[TextType] = []
    for item in gateway.items("/inbox", InboxItem):
        until, refused = None, []
        if item.key:
            move = keyed_remedy(item, gateway.url)
        elif item.queue:
            queue = gateway.get(f"/queues/{item.queue}", Queue)
            move, refused = remedy(item.kind, queue), queue.refused if item.kind in MAY_LACK_A_HOST else []
            if move == SEE_INBOX:
                move = daily_remedy(gateway.get("/settings", Settings))
        elif item.agent:
            agent = gateway.get(f"/agents/{item.agent}", Agent)
            move, until = agent_remedy(item.kind, agent), agent.hold and agent.hold.until
        else:
            move = "domo sandboxes list"
        data.append({**dict(item), "command": move})
        about = f"queue {item.queue} of {item.project}, " if item.queue else ""
        text += [
            plain(f"{item.kind}: {gist(item.title)}", "bold yellow"),
            indented(f"{about}since {when(item.opened_at)}", "dim"),
            indented(item.detail),
            *([indented(f"The next try is at {when(until)}, your time.")] if until else []),
            *hosts.refused(item.project or "", refused),
            queues.next_move(move),
            "",
        ]
    output.show(data, *(text[:-1] or ["Nothing waits for you."]))


@command(app, "follow")
def follow(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    full: Annotated[bool, Option("--full", help="Also prompts, thinking, and whole tool results.")] = False,
) -> None:
    """Show a queue's transcript, live.

    It starts at the first run, and ends when the queue closes or waits for you.
    """
    Follower(gateway, output, queue, RunsView(full=full)).follow()


def _details(event: Recorded) -> str:
    known = {name: value for name, value in event.data.items() if name != "queue" and value not in (None, [])}
    return gist(" ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in known.items()), 90)


@command(app, "events")
def events(
    gateway: Gateway,
    output: Output,
    queue: Annotated[int | None, Option("--queue", parser=queue_id, metavar="QUEUE", help="Only its events.")] = None,
    after: Annotated[int | None, Option(min=0, metavar="SEQ", help="Only later events.")] = None,
) -> None:
    """List what happened, oldest first."""
    found = list(gateway.items("/events", Recorded, after, queue=queue))
    rows = [(event.seq, when(event.at), event.queue, event.type, _details(event)) for event in found]
    output.show(found, table(("seq", "time", "queue", "event", "details"), rows, empty="No events."))


@command(app, "usage")
def usage(
    gateway: Gateway, output: Output, days: Annotated[int | None, Option(metavar="N", help="Default: 14.")] = None
) -> None:
    """Show runs, tokens and cost by day and project. A dash is unknown."""
    report = gateway.get("/usage", UsageReport, days=days)
    rows = []
    for item in report.items:
        counts = (item.runs, item.usage.input_tokens, item.usage.cached_tokens, item.usage.output_tokens)
        shown = (None if count is None else f"{count:,}" for count in counts)
        rows.append((item.day, item.project, *shown, queues.cost(item.usage)))
    headers = ("day (UTC)", "project", "runs", "tokens in", "cached", "out", "cost")
    output.show(report, table(headers, rows, empty=f"No runs since {report.days[0]}."))
