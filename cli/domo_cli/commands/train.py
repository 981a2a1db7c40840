"""What lands and what has landed: `train`, `why`, `revert` and `intake`."""

import subprocess
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.commands.steering import Cap, Follow, report
from domo_cli.failure import Failure
from domo_cli.following import Follower
from domo_cli.inputs import STDIN, ProjectArgument, QueueArgument, given, name, read_text
from domo_cli.terminal import say
from domo_cli.views import landings, provenance, queues
from domo_contracts import limits
from domo_contracts.intake import Taken
from domo_contracts.provenance import Provenance, pasted_commit
from domo_contracts.queues import Queue
from domo_contracts.train import Landing
from domo_contracts.values import Page
from domo_contracts.wording import counted

app = group()


@command(app, "train")
def train(
    gateway: Gateway,
    output: Output,
    project: Annotated[str | None, Option(parser=name, metavar="NAME", help="Only its landings.")] = None,
    recent: Annotated[int, Option(min=0, max=limits.PAGE_ITEMS, metavar="N", help="How many that have ended.")] = 5,
) -> None:
    """Show what is landing, and what each landing waits for.

    To hold, retry or remove one, use `domo queues` with pause, resume or cancel.
    """
    under_way = list(gateway.items("/landings", Landing, project=project))
    ended = gateway.get("/landings", Page[Landing], project=project, ended=True, limit=recent).items if recent else []
    held = {each.queue: gateway.get(f"/queues/{each.queue}", Queue) for each in under_way if each.holds}
    output.show([*under_way, *ended], *landings.under_way(under_way, held), *landings.ended(ended))


def _commit_id(typed: str) -> str:
    if commit := pasted_commit(typed):
        return commit
    ask = ["git", "rev-parse", "--quiet", "--verify", "--end-of-options", f"{typed.strip()}^{{commit}}"]
    with suppress(OSError, subprocess.CalledProcessError):
        return subprocess.run(ask, capture_output=True, text=True, check=True).stdout.strip()
    raise Failure("Give at least 4 digits of a commit's id, or in a clone a name that git knows, such as origin/main.")


@command(app, "why")
def why(
    gateway: Gateway,
    output: Output,
    commit: Annotated[str, Argument(metavar="COMMIT", help="Its id, its URL, or in a clone any name of it.")],
) -> None:
    """Show how a commit came to land: who allowed it, who made it, what checked it."""
    found = gateway.get(f"/provenance/{_commit_id(commit)}", Provenance)
    output.show(found, *provenance.record(found))


@command(app, "revert")
def revert(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    reason: Annotated[str | None, Option(metavar="TEXT", help="For the commit. - is standard input.")] = None,
    cap: Cap = None,
    follow: Follow = False,
) -> None:
    """Propose to undo a queue's landing, or with --cap accept that at once."""
    body = given(reason=read_text(STDIN) if reason == "-" else reason)
    undoing = gateway.send("POST", f"/queues/{queue}/revert", Queue, body)
    if not output.as_json:
        say(f"Queue {undoing.id} undoes queue {queue}. To read it: domo queues diff {undoing.id}")
    if cap:
        undoing = gateway.send("POST", f"/queues/{undoing.id}/accept", Queue, {"steps_cap": cap})
    report(output, undoing, Follower(gateway, output, undoing.id) if follow and cap else None)


@command(app, "intake")
def intake(gateway: Gateway, output: Output, project: ProjectArgument) -> None:
    """Read a project's labelled issues now, and propose the new ones."""
    taken = gateway.send("POST", f"/projects/{project}/intake", Taken)
    text = [f"{counted(len(taken.queues), 'issue')} proposed." if taken.queues else "No issue was proposed."]
    if taken.waiting:
        text.append(f"Left until you have decided on some proposals: {counted(taken.waiting, 'issue')}.")
    output.show(taken, *text, *[queues.next_move("domo inbox")] * bool(taken.queues or taken.waiting))
