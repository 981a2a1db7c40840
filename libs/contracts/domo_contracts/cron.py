"""Cron jobs. Each firing is a queue of kind `cron` with one step, on a checkout of the base that is thrown away."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar

from pydantic import AfterValidator

from domo_contracts.calls import ENGINE, GATEWAY, Call, Command
from domo_contracts.errors import InUse, LimitReached, NameTaken, NotFound, WrongState
from domo_contracts.events import Event
from domo_contracts.schedules import Schedule, Zone
from domo_contracts.values import ById, Input, Model, Name, Nothing, Page, Paging, Text, for_a_shell


class JobSettings(Input):
    command: Annotated[Text, AfterValidator(for_a_shell)] | None = None
    """A shell command, which fails the job unless it exits 0. A job has this or a `prompt`."""
    prompt: Text | None = None
    """What an agent is to check or report."""
    agent: Name | None = None
    """For a prompt. Default: the only agent that there is."""
    role: Name | None = None
    """Default: `worker-external`."""
    document: Name | None = None
    """The project's document that gets each result. Default: the job's name."""
    enabled: bool = True


class NewJob(JobSettings):
    project: Name
    name: Name
    schedule: Schedule
    """Five cron fields, or a nickname such as `@daily`."""
    timezone: Zone


class JobChange(JobSettings):
    """Only the fields that are sent change. A command replaces a prompt, and a prompt a command."""

    schedule: Schedule | None = None
    timezone: Zone | None = None


class Result(StrEnum):
    RUNNING = "running"
    """Or waiting to."""
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Firing(Model):
    queue: int
    """It has the runs, with their transcripts."""
    result: Result
    commit: str | None
    """The base that it ran on."""
    at: datetime
    ended_at: datetime | None


class Job(Model):
    id: int
    project: str
    name: str
    schedule: str
    timezone: str
    command: str | None
    prompt: str | None
    agent: str | None
    role: str
    document: str
    enabled: bool
    next_runs: list[datetime]
    """The next five. None while it is disabled."""
    last: Firing | None
    proposal: int | None
    """The queue that was proposed to mend it, until it passes again."""
    created_at: datetime


class JobQuery(Paging):
    project: Name | None = None


class JobSaved(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "cron.saved"
    job: int


class JobRemoved(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "cron.removed"
    job: int


ADD_JOB = Command(ENGINE, "cron.add", NewJob, Job, {GATEWAY}, (NotFound, NameTaken, InUse, LimitReached))
CHANGE_JOB = Command(ENGINE, "cron.change", ById[JobChange], Job, {GATEWAY}, (NotFound, InUse))
REMOVE_JOB = Command(ENGINE, "cron.remove", ById[Nothing], Nothing, {GATEWAY}, (NotFound,))
RUN_JOB = Command(ENGINE, "cron.run", ById[Nothing], Firing, {GATEWAY}, (NotFound, WrongState))
"""Now, even if it is disabled; but not while it runs."""
GET_JOB = Call(ENGINE, "cron.get", ById[Nothing], Job, {GATEWAY}, (NotFound,))
LIST_JOBS = Call(ENGINE, "cron.list", JobQuery, Page[Job], {GATEWAY}, (NotFound,))
LIST_FIRINGS = Call(ENGINE, "cron.history", ById[Paging], Page[Firing], {GATEWAY}, (NotFound,))
"""Newest first."""
