"""What passes between the engine and Agora.

The engine lists the cases: the queues that need Agora. Agora reconciles its own records with that list. It asks for
turns and checks until they have ended, holds the queue for the operator, and at last lands it, sends it back or closes
it. Every call but the proposal can be repeated as it is, so either side can be killed at any moment. Every event of
the engine that names a queue is a reason to look again.

A case goes in rounds. A round ends when the queue goes to the train, is sent back to its agent, or gets more work from
the operator. Its unfinished turns are then cancelled, and calls that name it raise `LeaseLost`.
"""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar

from pydantic import Field, StringConstraints

from domo_contracts import limits
from domo_contracts.calls import AGORA, ENGINE, TRAIN, Call, Command
from domo_contracts.errors import HeadMoved, LeaseLost, LimitReached, NotFound, WrongState
from domo_contracts.landings import Stage
from domo_contracts.projects import Project
from domo_contracts.queue_events import QueueEvent
from domo_contracts.queues import HoldKind, NewQueue, Outcome, Queue, QueueKind, QueueState
from domo_contracts.runs import EndCause, Usage
from domo_contracts.values import ById, GitPath, Model, Nothing

WorkspaceName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=64)]


class View(StrEnum):
    """What a turn's agent has before it."""

    BRANCH = "branch"
    """A branch of the workspace's own, from the base. Its commits are handed over after each run."""
    COPY = "copy"
    """A clone at one commit, with its history, made anew for each run. Nothing that is done in it is kept."""
    BLIND = "blind"
    """The files of one commit, made anew for each run: no history, and none of the agent instruction files that the
    change touched. The prompt reaches the agent exactly as it is, and the door gives it nothing."""


class Work(Model):
    """A commit that the train holds for a queue."""

    commit: str
    tree: str
    fork: str
    """Where it leaves the base. `git diff FORK COMMIT` is the change, which is empty if no file has changed."""
    changed: list[str]
    """Every path that the change adds, alters or removes. A rename is both of its paths. At most `CHANGED_PATHS`."""


class Setback(Model):
    """Why the train gave a pipeline back. Whatever was audited or decided is void."""

    stage: Stage
    """`conflict`, `red` or `refused`; or `altered`, if a clean rebase changed the patch."""
    workspace: str
    """The one whose commit was to land."""
    prompt: str
    """For a turn in that workspace: what to mend, and how."""


class Case(Model):
    queue: int
    round: int
    kind: QueueKind
    """`pipeline`; or `work`, for a queue that waits at the audit's gate."""
    project: Project
    title: str
    task: str
    """What the operator accepted. For work: its planned steps, and none that an agent wrote."""
    agent: str | None
    """For work: its author. For a pipeline: the one that the proposal named, if any."""
    state: QueueState
    accepted: bool
    """Until it is, only triage runs."""
    with_agora: bool
    """The round is going on."""
    landing: bool
    """The train has it. There is nothing to do until it closes, or comes back in a new round."""
    outcome: Outcome | None
    holds: list[HoldKind]
    steps_cap: int | None
    steps_used: int
    head: str | None
    """For work: the commit to audit. For a pipeline: the one last put before the operator or the train."""
    setback: Setback | None
    """What began this round, if the train did."""
    landed_commit: str | None


class Cases(Model):
    items: list[Case]
    """Every pipeline that is not closed, and the work at the gate: in the operator's order, as many as fit."""


class InRound(Model):
    queue: int
    round: int


class TurnRequest(InRound):
    key: Annotated[str, StringConstraints(min_length=1, max_length=200)]
    """Unique in the queue, over all rounds. The first request with a key makes the turn; later ones only read it."""
    title: Annotated[str, StringConstraints(min_length=1, max_length=limits.TITLE_CHARS)]
    """For people: `Plan`, `Discovery audit`."""
    agent: str
    prompt: Annotated[str, StringConstraints(min_length=1, max_length=limits.TURN_PROMPT_CHARS)]
    """It must stand by itself, since a session may be lost."""
    workspace: WorkspaceName
    """A new name is a new home and session. Turns that share one go in order, resume its session, and must agree in
    `agent` and `view`. Turns in different workspaces run side by side, as far as there are slots."""
    view: View
    commit: str | None = None
    """For `copy` and `blind`: a commit of one of the queue's branches. A `copy` without one is of the base."""
    triage: bool = False
    """It runs before the acceptance, without the door, `setup` or supplied files. Only in a `copy`, and at most
    `limits.TRIAGE_TURNS` times."""


class TurnState(StrEnum):
    WAITING = "waiting"
    """For a slot, a retry, or the remedy of a hold. A run that fails holds the queue, and is tried again on resume."""
    RUNNING = "running"
    DONE = "done"
    CANCELLED = "cancelled"
    """Its round ended first, or the queue closed; or it is triage that failed before the acceptance."""


class Turn(Model):
    key: str
    step: int
    agent: str
    state: TurnState
    text: str = ""
    """The agent's final message, up to `limits.TEXT_CHARS`; or the last 20,000 characters of a command's output."""
    work: Work | None = None
    """Once it is done: what a `branch` holds now, or what a `copy` or `blind` turn was given. None for the base."""
    tree_read: str | None = None
    """For `copy` and `blind`: the tree that the sandbox found in the checkout, before it took anything out."""
    withheld: list[str] = Field(default=[])
    """For `blind`: the instruction files that were taken out."""
    problems: list[str] = Field(default=[])
    """For `branch`: why `work` is not all that the agent did, though it was reminded. For triage: why it failed."""
    cause: EndCause | None = None
    """Of its last run."""
    runs: list[int] = Field(default=[])
    started_at: datetime | None = None
    ended_at: datetime | None = None
    seconds: float = 0
    usage: Usage = Usage()
    """Of all its runs."""


class OfWork(InRound):
    commit: str


class Check(Model):
    run: int | None
    """None if the project has no check."""
    passed: bool | None
    """None until it has ended, and if there is none."""
    output: str = ""
    """The end of it."""
    seconds: float = 0


class Span(Model):
    path: GitPath
    first: int = Field(ge=1)
    last: int = Field(ge=1)


class SpansRequest(Model):
    queue: int
    commit: str
    spans: list[Span] = Field(max_length=limits.PAGE_ITEMS)


class Excerpt(Model):
    lines: list[str]
    """From the span's first line on. A long span or line is cut."""
    length: int | None
    """How many lines the file has. None if the commit has no such file."""


class Excerpts(Model):
    items: list[Excerpt]
    """One for each span."""


class WorkQuery(Model):
    project: Project
    queue: int
    commit: str


class SpansQuery(SpansRequest):
    project_id: int


class NewPipeline(Model):
    queue: NewQueue
    """Of kind `pipeline`. Its steps, joined, are the task."""
    triage: bool = False
    """The operator asked for triage, which accepts that turn and nothing else."""


class Suggestion(Model):
    queue: int
    steps_cap: int = Field(ge=1, le=limits.STEPS_CAP)
    """The total, with the turns already taken. Set it again whenever more turns come into sight."""
    note: str = ""
    """Shown with the proposal: which pipeline it is, and why."""


class Question(InRound):
    detail: str | None
    """What the operator must decide. None ends the hold."""
    commit: str | None = None
    """The work in question. It becomes a pipeline's `head`, so that the queue's diff shows it."""


class Release(OfWork):
    tree: str
    """What the verdict or the decision is bound to."""
    confirmed: bool
    """A person decided on this tree, so the train does not ask again. A pipeline lands in no other way."""


class Findings(OfWork):
    prompt: Annotated[str, StringConstraints(min_length=1, max_length=limits.TURN_PROMPT_CHARS)]


class Closing(InRound):
    outcome: Outcome
    """`rejected`, or `done` if there is nothing to land."""


class FindingProposal(Model):
    parent: int
    queue: NewQueue


class CaseOpened(QueueEvent):
    """A queue has come to Agora, or has come back."""

    type: ClassVar = "queue.with_agora"
    round: int


_STALE = (NotFound, LeaseLost)

LIST_CASES = Call(ENGINE, "turns.cases", Nothing, Cases, {AGORA})
GET_CASE = Call(ENGINE, "turns.case", ById[Nothing], Case, {AGORA}, (NotFound,))
"""Also of a queue that has left the list, to learn what became of it."""
PROPOSE_PIPELINE = Command(ENGINE, "turns.propose", NewPipeline, Queue, {AGORA}, (NotFound,))
"""`POST /queues` makes pipelines too, without triage. Agora first hears of those from the list."""
ALLOW_TRIAGE = Call(ENGINE, "turns.triage", ById[Nothing], Nothing, {AGORA}, (NotFound, WrongState))
"""The operator asked for triage of a pipeline that is already proposed."""
SUGGEST_CAP = Call(ENGINE, "turns.suggest", Suggestion, Nothing, {AGORA}, (NotFound,))
ASK_TURN = Call(ENGINE, "turns.ask", TurnRequest, Turn, {AGORA}, (*_STALE, WrongState, LimitReached), timeout=40)
"""Adds the turn as a step, or says how it went. A gate's turns do not count against the cap.

`NotFound`: no such agent or commit. `WrongState`: the queue is not accepted, or the workspace is of another kind.
"""
ASK_CHECK = Call(ENGINE, "turns.check", OfWork, Check, {AGORA}, _STALE, timeout=40)
"""Starts the project's check on that commit, or says how it went. It is no step."""
READ_WORK = Call(ENGINE, "turns.work", OfWork, Work, {AGORA}, _STALE, timeout=40)
READ_EXCERPTS = Call(ENGINE, "turns.excerpts", SpansRequest, Excerpts, {AGORA}, (NotFound,), timeout=40)
ASK_OPERATOR = Call(ENGINE, "turns.question", Question, Nothing, {AGORA}, _STALE)
"""Sets or ends the hold `decision`, with its inbox item. No turn starts while it lasts, and the round's end ends it."""
RELEASE = Call(ENGINE, "turns.release", Release, Nothing, {AGORA}, (*_STALE, HeadMoved, WrongState), timeout=40)
"""Sends the commit to the train, and ends the round. `HeadMoved`: it is no branch's head, or has another tree."""
SEND_BACK = Call(ENGINE, "turns.send_back", Findings, Nothing, {AGORA}, (*_STALE, HeadMoved, WrongState))
"""Only at the gate: the prompt becomes a step in the author's own session. The queue returns in a new round."""
CLOSE_CASE = Call(ENGINE, "turns.close", Closing, Nothing, {AGORA}, _STALE)
PROPOSE_FINDING = Command(ENGINE, "turns.propose_finding", FindingProposal, Queue, {AGORA}, (NotFound,))
"""Proposes ordinary work, as a child of the audited queue."""

KEEP_WORK = Call(TRAIN, "repositories.keep_work", WorkQuery, Work, {ENGINE}, (NotFound,), timeout=30)
"""Describes the commit, and from now on serves it at `work_ref`, wherever its branch goes."""
READ_SPANS = Call(TRAIN, "repositories.spans", SpansQuery, Excerpts, {ENGINE}, (NotFound,), timeout=30)
