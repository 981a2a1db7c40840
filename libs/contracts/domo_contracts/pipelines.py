"""Agora's pipelines: the record of each, and the operator's verbs on it. A pipeline goes by its queue's id."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, StringConstraints

from domo_contracts import limits
from domo_contracts.calls import AGORA, GATEWAY, Call, Command
from domo_contracts.errors import HeadMoved, NotFound, WrongState
from domo_contracts.events import Event
from domo_contracts.findings import Finding, Group, Label, Source
from domo_contracts.queues import Outcome, Queue
from domo_contracts.runs import Usage
from domo_contracts.values import (
    ById,
    Commit,
    Id,
    Input,
    Lowered,
    Model,
    Name,
    Nothing,
    Page,
    Paging,
    Text,
    Title,
    Trimmed,
)
from domo_contracts.verdicts import Evidence, Status, Verdict


class PipelineKind(StrEnum):
    FAST = "fast"
    STANDARD = "standard"
    MAX = "max"
    GATE = "gate"
    """The discovery audit alone, of an ordinary queue whose project requires it."""


class PipelineState(StrEnum):
    TRIAGE = "triage"
    PROPOSED = "proposed"
    """It waits for its queue to be accepted."""
    WORKING = "working"
    ASKING = "asking"
    """It waits for the operator: see `question`."""
    LANDING = "landing"
    CLOSED = "closed"


class PhaseKind(StrEnum):
    TRIAGE = "triage"
    PLAN = "plan"
    CRITIQUE = "critique"
    MERGE = "merge"
    """Of the two plans into one. Later rounds revise it."""
    RATIFY = "ratify"
    IMPLEMENT = "implement"
    CHECK = "check"
    REVIEW = "review"
    AUDIT = "audit"
    CROSS_REVIEW = "cross_review"
    FIX = "fix"
    REPAIR = "repair"
    """Of work that the train gave back."""


PHASE_TITLES = {
    PhaseKind.TRIAGE: "Triage",
    PhaseKind.PLAN: "Plan",
    PhaseKind.CRITIQUE: "Critique",
    PhaseKind.MERGE: "Merged plan",
    PhaseKind.RATIFY: "Ratification",
    PhaseKind.IMPLEMENT: "Implementation",
    PhaseKind.CHECK: "Check",
    PhaseKind.REVIEW: "Conformance review",
    PhaseKind.AUDIT: "Discovery audit",
    PhaseKind.CROSS_REVIEW: "Cross-review",
    PhaseKind.FIX: "Fix",
    PhaseKind.REPAIR: "Repair",
}


class PhaseState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    """Its output was malformed twice, or the check is red."""
    CANCELLED = "cancelled"


class Action(StrEnum):
    MERGE = "merge"
    """Land approved work."""
    OVERRIDE = "override"
    """Land work that is not approved. It needs a reason."""
    FIX = "fix"
    ACCEPT_PLAN = "accept_plan"
    """Go on with a plan that was not ratified."""
    PICK = "pick"
    """Break a tie in `max`."""
    RETRY = "retry"
    """Take again the turns whose output was malformed twice."""
    REJECT = "reject"


def _two(agents: list[str]) -> list[str]:
    if agents[0] == agents[1]:
        raise ValueError("must name two different agents")
    return agents


Choosable = Annotated[Literal[PipelineKind.FAST, PipelineKind.STANDARD, PipelineKind.MAX], Lowered]
Pair = Annotated[list[Name], Field(min_length=2, max_length=2), AfterValidator(_two)]
FindingId = Annotated[str, StringConstraints(min_length=1, max_length=20, to_upper=True), Trimmed]


class Choice(Input):
    kind: Choosable | None = None
    agents: Pair | None = None
    """The first implements and the second reviews. Default: a Claude Code agent and a Codex agent."""


class PipelineRequest(Choice):
    """Without a `kind`, triage picks one. Asking for it accepts that one turn, and nothing else."""

    project: Name
    title: Title
    task: Text
    after: Id | None = None
    """A queue that must land first."""


class NewDecision(Input):
    action: Annotated[Action, Lowered]
    tree: Commit | None = None
    """The tree that was read. `merge`, `override` and `fix` need it."""
    question: Annotated[str, StringConstraints(min_length=1, max_length=100), Trimmed] | None = None
    """The `key` of the question that was read. If another one waits by now, the decision is refused."""
    findings: list[FindingId] = Field(default=[], max_length=3 * limits.FINDINGS)
    """With `fix`. Linked findings go with them."""
    agent: Name | None = None
    """With `pick`: whose result goes on."""
    reason: Annotated[str, StringConstraints(min_length=1, max_length=limits.BRIEF_CHARS), Trimmed] | None = None
    """`override` needs one. With `fix` and `accept_plan`, the implementer is told it."""


class OfFinding(Input):
    finding: FindingId


class PipelineQuery(Paging):
    project: Name | None = None


class ScoreQuery(Input):
    project: Name | None = None


class BadOutput(Model):
    step: int
    text: str
    fault: str


class Phase(Model):
    """One agent's turn, with its retry; or a check."""

    key: str
    kind: PhaseKind
    round: int
    """For `merge` and `ratify`: the round of ratification. For `fix` and `repair`: how many there have been."""
    examination: int | None = None
    agent: str | None
    about: str | None = None
    """For `critique`, `check`, `review` and `cross_review`: the agent whose plan, work or findings it is about."""
    state: PhaseState
    steps: list[int] = Field(default=[])
    runs: list[int] = Field(default=[])
    started_at: datetime | None = None
    ended_at: datetime | None = None
    seconds: float = 0
    usage: Usage = Usage()
    text: str = ""
    """A plan, a critique, objections, triage's reason, an implementer's summary, or the end of a check's output."""
    agreed: bool | None = None
    """For `ratify`."""
    bad_outputs: list[BadOutput] = Field(default=[])


class Examination(Model):
    """The check, the review and the audit of one tree."""

    number: int
    author: str | None
    commit: str
    evidence: Evidence
    groups: list[Group]
    verdict: Verdict
    """On its own tree."""


class Selection(Model):
    """Which of the two results of `max` goes on."""

    examinations: list[int]
    winner: str | None
    """Null while the operator has to pick."""
    reason: str


class Question(Model):
    """What the operator may decide now."""

    key: str
    """New each time that the operator is asked, even of the same tree or plan."""
    detail: str
    actions: list[Action]
    """With none, or only `reject`, `detail` says what it waits for, such as a choice of the pipeline or the agents."""
    tree: str | None = None
    agents: list[str] = Field(default=[])
    """For `pick`."""
    earlier: list[str] = Field(default=[])
    """Findings of other examinations that neither a fix nor a decision has dealt with. `fix` takes them too."""


class Decision(Model):
    question: str
    action: Action
    tree: str | None
    findings: list[str]
    agent: str | None
    reason: str | None
    at: datetime
    void: bool = False
    """A `merge` or an `override` after which the work came back or changed."""


class PipelineSummary(Model):
    queue: int
    project: str
    title: str
    kind: PipelineKind | None
    """Null until triage or the operator has picked one."""
    agents: list[str]
    state: PipelineState
    phase: PhaseKind | None
    """The first that has not ended."""
    outcome: Outcome | None
    status: Status
    """Of the verdict."""
    open_findings: int
    """The defects in the current examination."""
    caught: int
    """The defects, over all examinations, that the audit found and the review missed."""
    seconds: float
    usage: Usage
    created_at: datetime


class Pipeline(PipelineSummary):
    """The whole record. Its labels and verdicts can be computed again from it alone."""

    task: str
    chosen_by: Literal["operator", "triage", "default", "project"] | None
    triage_reason: str | None
    expected_turns: int | None
    """If nobody objects and nothing is found."""
    suggested_cap: int | None
    """The expected turns, with a margin for one round of fixes and two retries. It grows when the cap is met."""
    phases: list[Phase]
    plan: str | None
    """The one that is implemented."""
    selection: Selection | None
    examinations: list[Examination]
    current: int | None
    """The examination that the verdict rests on."""
    commit: str | None
    tree: str | None
    """Of the delivered work."""
    verdict: Verdict
    question: Question | None
    decisions: list[Decision]
    proposals: dict[str, int]
    """The findings that were turned into proposals, each with its queue."""
    landed_commit: str | None

    @property
    def examination(self) -> Examination | None:
        return next((each for each in self.examinations if each.number == self.current), None)


class Score(Model):
    agent: str
    audits: int = 0
    found: int = 0
    """Defects that it reported as an auditor."""
    disputed: int = 0
    caught: int = 0
    """Of those that it found: the ones that the review missed."""
    caught_alone: int = 0
    """Of those: the ones that the other auditor did not report."""
    reviews: int = 0
    """Its conformance reviews of trees that were audited too."""
    missed: int = 0
    """The defects that the audit caught in those trees."""


class Catch(Model):
    queue: int
    title: str
    finding: Finding
    label: Label
    found_by: list[str]
    missed_by: str


class Scoreboard(Model):
    agents: list[Score]
    catches: list[Catch]
    """The newest."""


def caught(examination: Examination) -> list[Group]:
    """The audit's undisputed defects in the change, in files of which the finished review said nothing."""
    evidence = examination.evidence
    review = next((reading for reading in evidence.readings if reading.source is Source.REVIEW), None)
    if review is None:
        return []
    named = {finding.file for finding in review.findings}
    seen = {finding.id for finding in evidence.findings if finding.file in named}
    return [
        group
        for group in examination.groups
        if group.in_scope and group.label is not Label.DISPUTED and seen.isdisjoint(group.findings)
    ]


class PipelineMoved(Event):
    """Its record has changed."""

    source: ClassVar = AGORA
    type: ClassVar = "pipeline.moved"
    queue: int
    state: PipelineState
    phase: PhaseKind | None
    status: Status


class PipelineDecided(Event):
    source: ClassVar = AGORA
    type: ClassVar = "pipeline.decided"
    queue: int
    decision: Decision


_STATE = (NotFound, WrongState)

START_PIPELINE = Command(AGORA, "pipelines.start", PipelineRequest, Pipeline, {GATEWAY}, (NotFound,), timeout=30)
"""Proposes it. Accepting its queue starts it."""
TRIAGE_PIPELINE = Command(AGORA, "pipelines.triage", ById[Nothing], Pipeline, {GATEWAY}, _STATE, timeout=30)
"""For a proposed pipeline that has had no triage. It drops the operator's choice of a kind."""
CHOOSE_PIPELINE = Command(AGORA, "pipelines.choose", ById[Choice], Pipeline, {GATEWAY}, _STATE, timeout=30)
"""Until its work has begun. Only the fields that are sent change."""
DECIDE_PIPELINE = Command(AGORA, "pipelines.decide", ById[NewDecision], Pipeline, {GATEWAY}, (*_STATE, HeadMoved))
PROPOSE_FROM_FINDING = Command(AGORA, "pipelines.propose", ById[OfFinding], Queue, {GATEWAY}, _STATE)
"""Proposes ordinary work to mend it, as a child of the pipeline's queue."""
GET_PIPELINE = Call(AGORA, "pipelines.get", ById[Nothing], Pipeline, {GATEWAY}, (NotFound,))
"""Also of an ordinary queue that has been at the gate."""
LIST_PIPELINES = Call(AGORA, "pipelines.list", PipelineQuery, Page[PipelineSummary], {GATEWAY})
"""Newest first."""
GET_SCOREBOARD = Call(AGORA, "pipelines.scoreboard", ScoreQuery, Scoreboard, {GATEWAY})
