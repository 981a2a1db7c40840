"""`domo cron`."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Annotated
from zoneinfo import ZoneInfo

from rich.text import Text, TextType
from typer import Argument, Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.commands.steering import Follow
from domo_cli.failure import Failure
from domo_cli.following import Follower
from domo_cli.inputs import NameArgument, ProjectArgument, given, name
from domo_cli.terminal import fields, plain, table
from domo_cli.views.queues import next_move
from domo_contracts.cron import Firing, Job, Result
from domo_contracts.wording import duration, explained

app = group("Commands and prompts that run on a schedule.")

Command = Annotated[str | None, Option("--command", metavar="SHELL", help="The job fails unless it exits 0.")]
Prompt = Annotated[str | None, Option(metavar="TEXT", help="For an agent, in place of a command.")]
AgentName = Annotated[str | None, Option(metavar="NAME", help="For a prompt. Default: the only agent.")]
RoleName = Annotated[str | None, Option(metavar="NAME", help="Default: worker-external.")]
Document = Annotated[str | None, Option(metavar="NAME", help="It gets each result. Default: the job's name.")]

_SCHEDULE = "Five fields in quotes, like '30 2 * * MON-FRI', or @hourly, @daily, @weekly."
_ZONE = "An IANA name, like Europe/Rome."
_COLOURS = {Result.RUNNING: "cyan", Result.PASSED: "green", Result.FAILED: "red"}


def _find(gateway: Gateway, project: str, wanted: str) -> Job:
    for job in gateway.items("/cron", Job, project=project):
        if job.name == wanted:
            return job
    raise Failure(f"The project '{project}' has no job '{wanted}'. `domo cron list` shows the jobs.")


def _local(moment: datetime, job: Job) -> str:
    return moment.astimezone(ZoneInfo(job.timezone)).strftime("%a %Y-%m-%d %H:%M %Z")


def _result(firing: Firing) -> Text:
    return plain(firing.result.value, _COLOURS.get(firing.result, "dim"))


def _record(job: Job) -> Iterator[TextType]:
    yield plain(f"{job.project} / {job.name}", "bold")
    facts = {
        "schedule": f"{job.schedule} in {job.timezone}\n{explained(job.schedule)}",
        "command": job.command,
        "prompt": job.prompt,
        "agent": job.agent,
        "role": job.role,
        "document": job.document,
        "last run": job.last and Text.assemble(_result(job.last), f", {_local(job.last.at, job)}"),
        "proposal": job.proposal and f"queue {job.proposal}",
        "next runs": "\n".join(_local(moment, job) for moment in job.next_runs) or plain("disabled", "yellow"),
    }
    yield fields((label, value) for label, value in facts.items() if value is not None)


def _change(gateway: Gateway, output: Output, project: str, job: str, changes: Mapping[str, object]) -> None:
    changed = gateway.send("PATCH", f"/cron/{_find(gateway, project, job).id}", Job, changes)
    output.show(changed, *_record(changed))


@command(app, "add")
def add(
    gateway: Gateway,
    output: Output,
    project: ProjectArgument,
    name: NameArgument,
    schedule: Annotated[str, Argument(metavar="SCHEDULE", help=_SCHEDULE)],
    timezone: Annotated[str, Option(metavar="ZONE", help=_ZONE)] = "UTC",
    shell: Command = None,
    prompt: Prompt = None,
    agent: AgentName = None,
    role: RoleName = None,
    document: Document = None,
) -> None:
    """Declare a job, which accepts each of its runs."""
    body = given(command=shell, prompt=prompt, agent=agent, role=role, document=document)
    body |= {"project": project, "name": name, "schedule": schedule, "timezone": timezone}
    job = gateway.send("POST", "/cron", Job, body)
    output.show(job, *_record(job))


@command(app, "list")
def list_jobs(
    gateway: Gateway, output: Output, project: Annotated[str | None, Option(parser=name, metavar="NAME")] = None
) -> None:
    """List the jobs, with their last results."""
    jobs = list(gateway.items("/cron", Job, project=project))
    rows = [
        (
            job.project,
            job.name,
            job.schedule,
            job.last and _result(job.last),
            _local(job.next_runs[0], job) if job.next_runs else "disabled",
        )
        for job in jobs
    ]
    output.show(jobs, table(("project", "name", "schedule", "last", "next"), rows, empty="No jobs."))


@command(app, "show")
def show(gateway: Gateway, output: Output, project: ProjectArgument, name: NameArgument) -> None:
    """Show a job and its next runs."""
    job = _find(gateway, project, name)
    output.show(job, *_record(job))


@command(app, "set")
def change(
    gateway: Gateway,
    output: Output,
    project: ProjectArgument,
    name: NameArgument,
    schedule: Annotated[str | None, Option("--schedule", metavar="SCHEDULE", help=_SCHEDULE)] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help=_ZONE)] = None,
    shell: Command = None,
    prompt: Prompt = None,
    agent: AgentName = None,
    role: RoleName = None,
    document: Document = None,
) -> None:
    """Change the settings given."""
    task = given(command=shell, prompt=prompt, agent=agent, role=role, document=document)
    _change(gateway, output, project, name, task | given(schedule=schedule, timezone=timezone))


@command(app, "disable")
def disable(gateway: Gateway, output: Output, project: ProjectArgument, name: NameArgument) -> None:
    """Keep a job, but run it only when asked."""
    _change(gateway, output, project, name, {"enabled": False})


@command(app, "enable")
def enable(gateway: Gateway, output: Output, project: ProjectArgument, name: NameArgument) -> None:
    """Run a job on its schedule again."""
    _change(gateway, output, project, name, {"enabled": True})


@command(app, "run")
def run(gateway: Gateway, output: Output, project: ProjectArgument, name: NameArgument, follow: Follow = False) -> None:
    """Run a job now, even if it is disabled."""
    firing = gateway.send("POST", f"/cron/{_find(gateway, project, name).id}/run", Firing)
    if follow:
        Follower(gateway, output, firing.queue).follow()
    else:
        output.show(firing, f"It runs as queue {firing.queue}.", next_move(f"domo follow {firing.queue}"))


@command(app, "history")
def history(
    gateway: Gateway,
    output: Output,
    project: ProjectArgument,
    name: NameArgument,
    last: Annotated[int, Option(min=1, max=10**9, metavar="N", help="How many to list.")] = 20,
) -> None:
    """List a job's runs, newest first.

    `domo follow QUEUE` shows the transcript of one.
    """
    job = _find(gateway, project, name)
    firings = list(islice(gateway.items(f"/cron/{job.id}/history", Firing), last))
    rows = [
        (
            each.queue,
            _local(each.at, job),
            _result(each),
            each.ended_at and duration(round((each.ended_at - each.at).total_seconds())),
            each.commit and each.commit[:12],
        )
        for each in firings
    ]
    output.show(firings, table(("queue", "time", "result", "took", "base"), rows, empty="It has not run yet."))


@command(app, "remove")
def remove(gateway: Gateway, output: Output, project: ProjectArgument, name: NameArgument) -> None:
    """Remove a job. Its document stays."""
    gateway.delete(f"/cron/{_find(gateway, project, name).id}")
    output.show({"removed": name}, f"Removed {name}.")
