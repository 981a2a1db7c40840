"""`domo agora`: the operator's decisions. Those that land work name the tree that was shown."""

from typing import Annotated

import typer
from typer import Argument, Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.commands.steering import can_ask, whole_diff
from domo_cli.failure import Failure
from domo_cli.inputs import STDIN, QueueArgument, given, listed, name, read_text
from domo_cli.pipeline_following import PipelineFollower
from domo_cli.terminal import say
from domo_cli.views import diffs, pipelines, queues
from domo_contracts.pipelines import Action, Pipeline, Question
from domo_contracts.queues import Queue

app = group()

Follow = Annotated[bool, Option("--follow", "-f", help="Then follow it, as `domo agora follow` does.")]
Tree = Annotated[str | None, Option(metavar="HASH", help="Confirm this tree, which you have read.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Confirm the tree that waits, without asking.")]
Note = Annotated[str | None, Option("--reason", metavar="TEXT", help="The implementer is told it.")]


def go_on(gateway: Gateway, output: Output, pipeline: Pipeline, *, follow: bool) -> None:
    if follow:
        PipelineFollower(gateway, output, pipeline.queue, past=pipeline.phases).follow()
    else:
        output.show(pipeline, *pipelines.standing(pipeline, gateway.get(f"/queues/{pipeline.queue}", Queue)))


def _decide(gateway: Gateway, output: Output, queue: int, action: Action, follow: bool, **details: object) -> None:
    decided = gateway.send("POST", f"/pipelines/{queue}/decisions", Pipeline, given(action=action, **details))
    go_on(gateway, output, decided, follow=follow)


def _offering(gateway: Gateway, queue: int, action: Action) -> tuple[Pipeline, Question]:
    pipeline = gateway.get(f"/pipelines/{queue}", Pipeline)
    if pipeline.question is None:
        raise Failure(f"Queue {queue} waits for no decision. See: domo agora show {queue}")
    if not pipeline.question.actions:
        raise Failure(f"Queue {queue} offers no decision now. {pipeline.question.detail}")
    if action not in pipeline.question.actions:
        offered = ", ".join(each.replace("_", "-") for each in pipeline.question.actions)
        raise Failure(f"You cannot {action} queue {queue} now: its verdict is {pipeline.status}. You can: {offered}.")
    return pipeline, pipeline.question


def _confirmed(gateway: Gateway, output: Output, queue: int, action: Action, *, yes: bool) -> dict[str, str]:
    """The tree and the question that were shown."""
    pipeline, question = _offering(gateway, queue, action)
    tree = pipeline.tree or ""
    if not output.as_json:
        diff = whole_diff(gateway, queue, pipeline.current)
        say(*(() if yes else diffs.patches(diff)), *diffs.summary(diff))
        say(f"Tree {tree[:12]}:", *pipelines.asked(question, gateway.get(f"/queues/{queue}", Queue)))
    if not yes and not can_ask(output):
        raise Failure(f"Not confirmed. To land this, add: --tree {tree[:12]}")
    if not yes and not typer.confirm("Land it?"):
        raise Failure(f"Not confirmed. For what else you can do: domo agora show {queue}")
    return {"tree": tree, "question": question.key}


@command(app, "merge")
def merge(
    gateway: Gateway, output: Output, queue: QueueArgument, tree: Tree = None, yes: Yes = False, follow: Follow = False
) -> None:
    """Show the diff of approved work, and confirm that very tree."""
    read = {"tree": tree} if tree else _confirmed(gateway, output, queue, Action.MERGE, yes=yes)
    _decide(gateway, output, queue, Action.MERGE, follow, **read)


@command(app, "override")
def override(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    reason: Annotated[str, Argument(metavar="REASON", help="Why it may land. - is standard input.")],
    tree: Tree = None,
    yes: Yes = False,
    follow: Follow = False,
) -> None:
    """Land work that is not approved. The reason is kept."""
    read = {"tree": tree} if tree else _confirmed(gateway, output, queue, Action.OVERRIDE, yes=yes)
    reason = read_text(STDIN) if reason == "-" else reason
    _decide(gateway, output, queue, Action.OVERRIDE, follow, reason=reason, **read)


@command(app, "fix")
def fix(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    findings: Annotated[list[str] | None, Argument(metavar="[FINDING]...", help="Such as 1-A1.")] = None,
    reason: Note = None,
    follow: Follow = False,
) -> None:
    """Have these findings fixed. The result is examined anew."""
    # A finding's id names its examination, and so its tree.
    _, question = _offering(gateway, queue, Action.FIX)
    named = listed(" ".join(findings or ()))
    read = {"tree": question.tree, "question": question.key}
    _decide(gateway, output, queue, Action.FIX, follow, findings=named, reason=reason, **read)


@command(app, "accept-plan")
def accept_plan(
    gateway: Gateway, output: Output, queue: QueueArgument, reason: Note = None, follow: Follow = False
) -> None:
    """Go on with a plan that was not ratified."""
    _decide(gateway, output, queue, Action.ACCEPT_PLAN, follow, reason=reason)


@command(app, "pick")
def pick(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    agent: Annotated[str, Argument(parser=name, metavar="AGENT", help="Whose result goes on.")],
    follow: Follow = False,
) -> None:
    """Break a tie between the two results of max."""
    _decide(gateway, output, queue, Action.PICK, follow, agent=agent)


@command(app, "retry")
def retry(gateway: Gateway, output: Output, queue: QueueArgument, follow: Follow = False) -> None:
    """Take again the turns whose output was malformed twice."""
    _decide(gateway, output, queue, Action.RETRY, follow)


@command(app, "reject")
def reject(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    reason: Annotated[str | None, Option(metavar="TEXT", help="It is kept with the decision.")] = None,
) -> None:
    """Close it without landing. Its commits are kept."""
    _decide(gateway, output, queue, Action.REJECT, follow=False, reason=reason)


@command(app, "propose")
def propose(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    finding: Annotated[str, Argument(metavar="FINDING", help="Such as 1-A1.")],
) -> None:
    """Propose ordinary work to mend a finding."""
    child = gateway.send("POST", f"/pipelines/{queue}/proposals", Queue, {"finding": finding})
    output.show(child, *queues.standing(child))
