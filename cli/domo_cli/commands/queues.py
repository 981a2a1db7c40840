"""`domo queues`: proposing, reading and editing work."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from domo_cli import amounts
from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.commands import steering
from domo_cli.commands.steering import Cap, Follow, Landing
from domo_cli.failure import Failure
from domo_cli.following import Follower
from domo_cli.inputs import STDIN, ProjectArgument, QueueArgument, given, name, queue_id, read_steps, read_text
from domo_cli.terminal import table
from domo_cli.views import queues
from domo_contracts import limits
from domo_contracts.queues import Queue, QueueKind, QueueState
from domo_contracts.values import gist

app = group("Work: propose it, accept it, steer it, land it.")

Steps = Annotated[list[str] | None, Option("--step", metavar="TEXT", help="One instruction. Repeat it for more.")]
StepsFile = Annotated[
    Path | None,
    Option(
        metavar="FILE", readable=False, help="A step on each line; indented lines continue it. - is standard input."
    ),
]
AgentName = Annotated[str | None, Option(metavar="NAME", help="Default: the only agent.")]


def _steps(typed: list[str] | None, file: Path | None) -> list[str]:
    return [*(typed or ()), *(read_steps(file) if file else ())]


@command(app, "add")
def add(
    gateway: Gateway,
    output: Output,
    project: ProjectArgument,
    title: Annotated[str, Argument(metavar="TITLE", help="Also the one step, if none is given.")],
    step: Steps = None,
    steps_file: StepsFile = None,
    agent: AgentName = None,
    role: Annotated[
        str | None, Option(metavar="NAME", help="Default: worker-external. Any remote agent may book `free`.")
    ] = None,
    after: Annotated[int | None, Option(parser=queue_id, metavar="QUEUE", help="It must land first.")] = None,
    cap: Cap = None,
    landing: Landing = None,
    tokens: amounts.Tokens = None,
    usd: amounts.Dollars = None,
    time: amounts.Time = None,
    follow: Follow = False,
) -> None:
    """Propose work, or with --cap accept it at once."""
    budget = amounts.limits_given(tokens, usd, time) or None
    if (landing or budget) and not cap:
        what = "--landing" if landing else "A budget"
        raise Failure(f"{what} is chosen on acceptance. Add --cap, or give it to `domo queues accept`.")
    if not (steps := _steps(step, steps_file)):
        steps, title = [title], gist(title, limits.TITLE_CHARS)
    body = given(project=project, steps=steps, agent=agent, role=role, after=after) | {"title": title}
    queue = gateway.send("POST", "/queues", Queue, body)
    if cap is None:
        output.show(queue, *queues.record(queue))
        return
    try:
        acceptance = given(steps_cap=cap, landing=landing, budget=budget)
        accepted = gateway.send("POST", f"/queues/{queue.id}/accept", Queue, acceptance)
    except Failure as failure:
        raise Failure(f"Queue {queue.id} is proposed, but accepting it failed. {failure}") from None
    steering.report(output, accepted, Follower(gateway, output, queue.id) if follow else None)


@command(app, "list")
def list_queues(
    gateway: Gateway,
    output: Output,
    project: Annotated[str | None, Option(parser=name, metavar="NAME")] = None,
    state: Annotated[QueueState | None, Option(case_sensitive=False)] = None,
    kind: Annotated[QueueKind | None, Option(case_sensitive=False, help="Default: all but cron.")] = None,
    search: Annotated[str | None, Option(metavar="WORDS", help="In the title, the steps or the briefs.")] = None,
) -> None:
    """List the queues, newest first."""
    filters = {"q": search or None, "project": project, "state": state and state.value, "kind": kind and kind.value}
    found = list(gateway.items("/queues", Queue, **filters))
    rows = [
        (each.id, each.project, queues.state(each), queues.steps_used(each), queues.cost(each.usage), each.title)
        for each in found
    ]
    output.show(found, table(("id", "project", "state", "steps", "cost", "title"), rows, empty="No queues."))


@command(app, "show")
def show(gateway: Gateway, output: Output, queue: QueueArgument) -> None:
    """Show a queue's steps, briefs and reviews."""
    found = gateway.get(f"/queues/{queue}", Queue)
    output.show(found, *queues.record(found))


@command(app, "edit")
def edit(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    title: Annotated[str | None, Option(metavar="TEXT")] = None,
    step: Steps = None,
    steps_file: StepsFile = None,
    no_steps: Annotated[bool, Option("--no-steps", help="Drop the steps not yet taken.")] = False,
    agent: Annotated[str | None, Option(metavar="NAME", help="Hand it over. A new session is told the briefs.")] = None,
    role: Annotated[str | None, Option(metavar="NAME", help="The same, for another role.")] = None,
    tokens: amounts.Tokens = None,
    usd: amounts.Dollars = None,
    time: amounts.Time = None,
    position: Annotated[int | None, Option(metavar="N", help="1 goes first.")] = None,
    after: Annotated[str | None, Option(metavar="QUEUE", help="It must land first. '' ends the wait.")] = None,
) -> None:
    """Change a queue. New steps replace those not yet taken."""
    steps = _steps(step, steps_file) or ([] if no_steps else None)
    body = given(title=title, steps=steps, agent=agent, role=role, position=position, after=after and queue_id(after))
    wanted = amounts.limits_given(tokens, usd, time)
    body |= given(budget=amounts.merged(wanted, lambda: gateway.get(f"/queues/{queue}", Queue).budget))
    edited = gateway.send("PATCH", f"/queues/{queue}", Queue, body)
    output.show(edited, *queues.record(edited))


@command(app, "contest")
def contest(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    reason: Annotated[str, Argument(metavar="REASON", help="What is wrong. - is standard input.")],
) -> None:
    """Propose to mend what a closed queue did."""
    body = {"queue": queue, "reason": read_text(STDIN) if reason == "-" else reason}
    child = gateway.send("POST", "/contest", Queue, body)
    output.show(child, f"Queue {child.id} contests queue {queue}.", *queues.standing(child))


app.add_typer(steering.app)
