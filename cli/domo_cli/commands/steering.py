"""`domo queues`: the operator's verbs, from accepting to landing."""

import re
import sys
from collections.abc import Mapping
from typing import Annotated

import typer
from typer import Argument, Option

from domo_cli import amounts
from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.failure import Failure
from domo_cli.following import Follower
from domo_cli.inputs import STDIN, QueueArgument, given, read_text
from domo_cli.terminal import plain, say
from domo_cli.views import diffs, queues
from domo_cli.views.remedies import remedy
from domo_contracts import limits
from domo_contracts.projects import LandingMode
from domo_contracts.queues import HoldKind, Queue, QueueKind, QueueState
from domo_contracts.repositories import Diff

app = group()

Cap = Annotated[
    int | None, Option(min=1, max=limits.STEPS_CAP, metavar="N", help="Accept it, and allow this many steps in all.")
]
Landing = Annotated[LandingMode | None, Option(case_sensitive=False, help="Default: the project's.")]
Follow = Annotated[bool, Option("--follow", "-f", help="Then follow it, as `domo follow` does.")]


def report(output: Output, queue: Queue, following: Follower | None) -> None:
    if following is None:
        at_work = queue.state in (QueueState.OPEN, QueueState.LANDING)
        follow = "domo agora follow" if queue.kind is QueueKind.PIPELINE else "domo follow"
        output.show(queue, *queues.standing(queue), *([queues.next_move(f"{follow} {queue.id}")] * at_work))
        return
    if not output.as_json:
        say(f"Following queue {queue.id}. Ctrl-C leaves it running.")
    following.follow()


def _act(
    gateway: Gateway,
    output: Output,
    queue: int,
    verb: str,
    body: Mapping[str, object] | None = None,
    *,
    follow: bool = False,
) -> None:
    following = Follower(gateway, output, queue) if follow else None
    if following:
        following.skip_the_past()
    report(output, gateway.send("POST", f"/queues/{queue}/{verb}", Queue, body), following)


def can_ask(output: Output) -> bool:
    return sys.stdin.isatty() and not output.as_json


@command(app, "accept")
def accept(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    cap: Cap = None,
    landing: Landing = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="For a proposal that has none.")] = None,
    tokens: amounts.Tokens = None,
    usd: amounts.Dollars = None,
    time: amounts.Time = None,
    follow: Follow = False,
) -> None:
    """Start a queue with a step cap, or raise its cap or its budget."""
    wanted = amounts.limits_given(tokens, usd, time)
    found = gateway.get(f"/queues/{queue}", Queue)
    if wanted:
        cap = cap or found.steps_cap
    if cap is None:
        if not can_ask(output):
            raise Failure(f"Give a step cap. Suggested: {remedy('proposal', found)}")
        say(*queues.record(found), "")
        cap = typer.prompt("How many steps may it take in all", default=found.suggested_cap, type=int)
    body = given(steps_cap=cap, landing=landing, agent=agent, budget=amounts.merged(wanted, lambda: found.budget))
    _act(gateway, output, queue, "accept", body, follow=follow)


@command(app, "reject")
def reject(gateway: Gateway, output: Output, queue: QueueArgument) -> None:
    """Turn a proposal down."""
    _act(gateway, output, queue, "reject")


@command(app, "pause")
def pause(gateway: Gateway, output: Output, queue: QueueArgument) -> None:
    """Stop a queue's run, and hold it."""
    _act(gateway, output, queue, "pause")


@command(app, "resume")
def resume(gateway: Gateway, output: Output, queue: QueueArgument, follow: Follow = False) -> None:
    """Go on after a pause or a failure."""
    _act(gateway, output, queue, "resume", follow=follow)


@command(app, "cancel")
def cancel(gateway: Gateway, output: Output, queue: QueueArgument) -> None:
    """Close a queue without landing, or end a conversation. Commits are kept."""
    _act(gateway, output, queue, "cancel")


@command(app, "message")
def message(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    text: Annotated[str, Argument(metavar="TEXT", help="- is standard input.")],
    interrupt: Annotated[bool, Option("--interrupt", help="Stop the run, and resume it with this.")] = False,
    follow: Follow = False,
) -> None:
    """Answer the agent's question, or steer it."""
    body = {"text": read_text(STDIN) if text == "-" else text, "interrupt": interrupt}
    _act(gateway, output, queue, "messages", body, follow=follow)


def whole_diff(gateway: Gateway, queue: int, examination: int | None = None) -> Diff:
    path = f"/pipelines/{queue}/examinations/{examination}/diff" if examination else f"/queues/{queue}/diff"
    pages = [gateway.get(path, Diff, limit=limits.PAGE_ITEMS)]
    while after := pages[-1].next:
        pages.append(gateway.get(path, Diff, limit=limits.PAGE_ITEMS, after=after))
        if pages[-1].commit != pages[0].commit:
            raise Failure(f"The commit of queue {queue} changed while its diff was read. Try again.")
    return pages[-1].model_copy(update={"items": [file for page in pages for file in page.items]})


@command(app, "diff")
def diff(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    stat: Annotated[bool, Option("--stat", help="Only list the files.")] = False,
) -> None:
    """Show what a queue would land."""
    whole = whole_diff(gateway, queue)
    output.show(whole, *(() if stat else diffs.patches(whole)), *diffs.summary(whole))


@command(app, "comment")
def comment(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    place: Annotated[str, Argument(metavar="PATH:LINE", help="A file of the diff, and a line of its new text.")],
    text: Annotated[str, Argument(metavar="TEXT", help="- is standard input.")],
    follow: Follow = False,
) -> None:
    """Comment on a line of the diff. It goes to the agent as a step."""
    if not (found := re.fullmatch(r"(?:\./)?(.+):([0-9]{1,9})", place.strip(), re.DOTALL)):
        raise Failure("Give the file and the line, as in: src/cart.py:12")
    path, line = found[1], int(found[2])
    shown = gateway.get(f"/queues/{queue}/diff", Diff, path=path)
    remark = {"path": path, "line": line, "text": read_text(STDIN) if text == "-" else text}
    _act(gateway, output, queue, "comments", {"commit": shown.commit, "comments": [remark]}, follow=follow)


@command(app, "land")
def land(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    commit: Annotated[str | None, Option(metavar="SHA", help="Confirm this commit, which you have read.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Confirm the commit that waits, without asking.")] = False,
    follow: Follow = False,
) -> None:
    """Show the diff, and confirm that very commit."""
    if commit is None:
        found = gateway.get(f"/queues/{queue}", Queue)
        if found.kind is QueueKind.PIPELINE:
            raise Failure(f"Queue {queue} is a pipeline, which lands by your decision. See: domo agora show {queue}")
        if all(hold.kind is not HoldKind.CONFIRM for hold in found.holds):
            raise Failure(f"Queue {queue} does not wait for a confirmation: it is {queues.state(found)}.")
        whole = whole_diff(gateway, queue)
        commit = whole.commit
        if not output.as_json:
            say(*(() if yes else diffs.patches(whole)), *diffs.summary(whole))
            if found.landing_status and found.landing_status.unchecked:
                say(plain("The project has no check, so nothing has tested this commit.", "yellow"))
            if found.landing_status and (protected := found.landing_status.protected):
                say(plain(f"It changes protected paths, which a push alone may run: {', '.join(protected)}", "yellow"))
        if not yes and not can_ask(output):
            raise Failure(f"Not confirmed. To land this: domo queues land {queue} --commit {commit[:12]}")
        if not yes and not typer.confirm("Land it?"):
            raise Failure(f"Not confirmed. To ask for changes: domo queues message {queue} 'What to change'")
    _act(gateway, output, queue, "land", {"commit": commit}, follow=follow)


@command(app, "waive")
def waive(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    reason: Annotated[str, Argument(metavar="REASON", help="For the record. - is standard input.")],
    follow: Follow = False,
) -> None:
    """Let a queue land without the required checks that are overdue."""
    _act(gateway, output, queue, "waive", {"reason": read_text(STDIN) if reason == "-" else reason}, follow=follow)
