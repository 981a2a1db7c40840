"""`domo agora`: starting and reading pipelines."""

from typing import Annotated

from typer import Argument, Option

from domo_cli import amounts
from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.commands import decisions, reports
from domo_cli.commands.decisions import Follow, go_on
from domo_cli.commands.steering import Cap, whole_diff
from domo_cli.failure import Failure
from domo_cli.inputs import STDIN, ProjectArgument, QueueArgument, given, listed, name, queue_id, read_text
from domo_cli.pipeline_following import PipelineFollower
from domo_cli.terminal import table
from domo_cli.views import diffs, pipelines, queues
from domo_contracts.pipelines import Pipeline, PipelineSummary, Scoreboard
from domo_contracts.queues import Queue
from domo_contracts.values import gist

app = group("Two agents on one task, a blind audit, and a verdict computed by code.")

Kind = Annotated[str | None, Option(metavar="KIND", help="fast, standard or max.")]
Agents = Annotated[
    str | None, Option(metavar="A,B", help="A implements and B reviews. Default: a Claude Code and a Codex agent.")
]
OfProject = Annotated[str | None, Option(parser=name, metavar="NAME")]


@command(app, "start")
def start(
    gateway: Gateway,
    output: Output,
    project: ProjectArgument,
    task: Annotated[str, Argument(metavar="TASK", help="What must hold when it is done. - is standard input.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="Default: the task's first line.")] = None,
    kind: Kind = None,
    agents: Agents = None,
    after: Annotated[int | None, Option(parser=queue_id, metavar="QUEUE", help="It must land first.")] = None,
    cap: Cap = None,
    tokens: amounts.Tokens = None,
    usd: amounts.Dollars = None,
    time: amounts.Time = None,
    follow: Follow = False,
) -> None:
    """Propose a pipeline, or with --cap accept it at once.

    Without --kind, triage picks one and suggests a cap.
    """
    budget = amounts.limits_given(tokens, usd, time) or None
    if budget and not cap:
        raise Failure("A budget is chosen on acceptance. Add --cap, or give it to `domo queues accept`.")
    if not (task := (read_text(STDIN) if task == "-" else task).strip()):
        raise Failure("The task is empty. Say what is to be done.")
    title = title or gist(task.splitlines()[0].lstrip("# ") or task, 80)
    body = given(project=project, title=title, task=task, kind=kind, agents=listed(agents), after=after)
    pipeline = gateway.send("POST", "/pipelines", Pipeline, body)
    if cap:
        try:
            gateway.send("POST", f"/queues/{pipeline.queue}/accept", Queue, given(steps_cap=cap, budget=budget))
        except Failure as failure:
            raise Failure(f"Queue {pipeline.queue} is proposed, but accepting it failed. {failure}") from None
    go_on(gateway, output, pipeline, follow=follow)


@command(app, "choose")
def choose(gateway: Gateway, output: Output, queue: QueueArgument, kind: Kind = None, agents: Agents = None) -> None:
    """Choose the pipeline or its agents, until its work has begun."""
    body = given(kind=kind, agents=listed(agents))
    go_on(gateway, output, gateway.send("PATCH", f"/pipelines/{queue}", Pipeline, body), follow=False)


@command(app, "triage")
def triage(gateway: Gateway, output: Output, queue: QueueArgument, follow: Follow = False) -> None:
    """Let one short call pick the pipeline of a proposal."""
    go_on(gateway, output, gateway.send("POST", f"/pipelines/{queue}/triage", Pipeline), follow=follow)


@command(app, "list")
def list_pipelines(gateway: Gateway, output: Output, project: OfProject = None) -> None:
    """List the pipelines and the audited queues, newest first."""
    found = list(gateway.items("/pipelines", PipelineSummary, project=project))
    rows = [
        (
            *(each.queue, each.project, each.kind, pipelines.state(each)),
            *(pipelines.status(each.status), queues.cost(each.usage), each.title),
        )
        for each in found
    ]
    output.show(
        found, table(("id", "project", "kind", "state", "verdict", "cost", "title"), rows, empty="No pipelines.")
    )


@command(app, "show")
def show(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    full: Annotated[bool, Option("--full", help="Also the plans, the critiques and any malformed output.")] = False,
) -> None:
    """Show a pipeline's phases, findings, verdict and decisions."""
    pipeline = gateway.get(f"/pipelines/{queue}", Pipeline)
    output.show(pipeline, *pipelines.record(pipeline, gateway.get(f"/queues/{queue}", Queue), full=full))


@command(app, "diff")
def diff(
    gateway: Gateway,
    output: Output,
    queue: QueueArgument,
    examination: Annotated[int, Argument(metavar="EXAMINATION", min=1, help="Its number, as `show` has it.")],
) -> None:
    """Show the change that was examined, such as either result of max."""
    whole = whole_diff(gateway, queue, examination)
    output.show(whole, *diffs.patches(whole), *diffs.summary(whole))


@command(app, "follow")
def follow_pipeline(gateway: Gateway, output: Output, queue: QueueArgument) -> None:
    """Show each phase as it ends, until the pipeline closes or waits for you."""
    PipelineFollower(gateway, output, queue).follow()


@command(app, "scoreboard")
def scoreboard(gateway: Gateway, output: Output, project: OfProject = None) -> None:
    """Show what the blind audit caught and the review missed, by agent."""
    board = gateway.get("/pipelines/scoreboard", Scoreboard, project=project)
    output.show(board, *pipelines.scores(board))


app.add_typer(decisions.app)
app.add_typer(reports.app)
