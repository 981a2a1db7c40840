"""Runs as the operator sees them: one execution of an agent or a check in the cage."""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from pydantic import Field

from domo_contracts.agents import Lane
from domo_contracts.calls import ENGINE, GATEWAY, Call
from domo_contracts.errors import NotFound
from domo_contracts.events import Event
from domo_contracts.refused_hosts import RefusedHost
from domo_contracts.values import ById, Id, Model, Nothing, Page, Paging


class RunKind(StrEnum):
    STEP = "step"
    CHECK = "check"
    BOOKING = "booking"
    """A step that a free agent does elsewhere."""


class RunState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    HANDING_OVER = "handing_over"
    """Its processes are gone, and the train does not hold its commits yet."""
    ENDED = "ended"


class EndCause(StrEnum):
    FINISHED = "finished"
    """The agent ended its turn, or the command exited 0."""
    FAILED = "failed"
    """The agent's CLI reported an error that no other cause names, or the command exited otherwise."""
    STOPPED = "stopped"
    """The engine asked for it: a pause, a cancel, an interrupt or the stop switch."""
    TIMED_OUT = "timed_out"
    SILENT = "silent"
    """No output and no note for `silence_seconds`."""
    OVER_BUDGET = "over_budget"
    MEMORY_LIMIT = "memory_limit"
    """It passed the project's `memory_mb`. The next three are for `processes`, `disk_mb` and `output_mb`."""
    PROCESS_LIMIT = "process_limit"
    DISK_LIMIT = "disk_limit"
    OUTPUT_LIMIT = "output_limit"
    EXPIRED = "expired"
    """A booking's deadline passed."""
    RELEASED = "released"
    """A free agent gave its booking up."""
    LOST = "lost"
    """Our fault: a restart, a crash or an outage."""
    VAULT_LOCKED = "vault_locked"
    SESSION_LOST = "session_lost"
    """The CLI cannot resume the session: it is gone, corrupt, or too long for the model."""
    SIGN_IN = "sign_in"
    """The key or the log-in is missing or was refused."""
    QUOTA = "quota"
    MODEL_UNAVAILABLE = "model_unavailable"
    """The model's server is unreachable, overloaded or rate limiting."""
    SETUP_FAILED = "setup_failed"
    CANNOT_START = "cannot_start"
    """The operator must mend something first: a missing CLI or secret, an unreachable repository, no Landlock."""


class Usage(Model):
    """A null is unknown, not zero."""

    input_tokens: int | None = None
    """All input, cached or not."""
    cached_tokens: int | None = None
    """The part of the input that was read from the vendor's cache."""
    output_tokens: int | None = None
    cost_usd: float | None = None


class Run(Model):
    id: int
    queue: int
    step: int | None
    kind: RunKind
    lane: Lane
    state: RunState
    agent: str | None
    sandbox: str | None
    session_id: str | None
    commit: str | None
    """What a check ran on, or what a step's run left as the head."""
    cause: EndCause | None
    detail: str | None
    usage: Usage
    started_at: datetime | None
    ended_at: datetime | None
    refused: list[RefusedHost] = Field(default=[])
    """The hosts that the proxy refused it. The latest first."""


class RunQuery(Paging):
    queue: Id | None = None
    state: RunState | None = None


class RunOffered(Event):
    """A sandbox has something to claim."""

    source: ClassVar = ENGINE
    type: ClassVar = "run.offered"
    queue: int
    run: int


class RunStarted(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "run.started"
    queue: int
    run: int
    step: int | None
    sandbox: str | None
    """None for a booking."""


class RunStopping(Event):
    """The sandbox learns which run to stop when it next renews, so it should renew now."""

    source: ClassVar = ENGINE
    type: ClassVar = "run.stopping"
    queue: int
    run: int


class RunEnded(Event):
    """Its processes are gone, and its slot is free."""

    source: ClassVar = ENGINE
    type: ClassVar = "run.ended"
    queue: int
    run: int
    cause: EndCause
    usage: Usage


class SessionReplaced(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "session.replaced"
    queue: int
    session_id: str
    why: str


GET_RUN = Call(ENGINE, "runs.get", ById[Nothing], Run, {GATEWAY}, (NotFound,))
LIST_RUNS = Call(ENGINE, "runs.list", RunQuery, Page[Run], {GATEWAY})
"""Oldest first. Waiting runs are listed only when asked for by state."""
