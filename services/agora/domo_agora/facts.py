"""All that is stored of a pipeline. Its record and its next moves are a function of this alone."""

from collections.abc import Callable
from datetime import datetime
from typing import Self

from pydantic import Field

from domo_agora.answers import Answer
from domo_contracts import limits
from domo_contracts.pipelines import Decision, PipelineKind
from domo_contracts.queues import Outcome, QueueKind
from domo_contracts.turns import Case, Check, Setback, Turn, Work
from domo_contracts.values import Model


class Standing(Model):
    """What the engine last said of the queue."""

    project: str
    title: str
    gate: bool
    author: str | None
    has_check: bool
    round: int
    steps_cap: int | None
    present: bool
    """It is Agora's to move: neither with the train, nor with its agent, nor closed."""
    landing: bool
    head: str | None
    outcome: Outcome | None
    landed_commit: str | None

    @property
    def accepted(self) -> bool:
        return self.steps_cap is not None

    @property
    def age(self) -> tuple[int, bool, bool, bool]:
        """It only grows, so of two standings the later one can be told."""
        return self.round, self.accepted, not self.present, self.outcome is not None

    @classmethod
    def of(cls, case: Case) -> Self:
        return cls(
            **case.model_dump(include={"title", "round", "steps_cap", "landing", "head", "outcome", "landed_commit"}),
            project=case.project.name,
            gate=case.kind is not QueueKind.PIPELINE,
            author=case.agent,
            has_check=case.project.check is not None,
            present=case.with_agora,
        )


class Round(Model):
    """One of the engine's rounds in which the queue was with Agora."""

    number: int
    task: str
    setback: Setback | None = None
    head: str | None = None
    work: Work | None = None
    """At the gate: what `head` holds, once that has been read."""
    checks: dict[str, Check] = Field(default={})
    """By commit."""


class Taken(Model):
    """A turn. Once it is done it has an answer or a fault, and never changes again."""

    turn: Turn
    answer: Answer | None = None
    fault: str | None = None


class Ruling(Model):
    round: int
    decision: Decision


class Facts(Model):
    queue: int
    created_at: datetime
    standing: Standing
    rounds: list[Round] = Field(default=[])
    chosen_kind: PipelineKind | None = None
    wants_triage: bool = False
    agents: list[str] = Field(default=[])
    agents_chosen: bool = False
    """Otherwise they are the default, which follows the configuration until the work has begun."""
    begun: bool = False
    """Stored before the first turn but triage is asked for. From then on the kind and the agents are fixed."""
    ratification_rounds: int = limits.RATIFICATION_ROUNDS
    fix_rounds: int = limits.FIX_ROUNDS
    """Stored, because with other bounds the same turns and decisions would be replayed as another history."""
    obstacle: str | None = None
    """Why there are no agents, or why the engine refused a move."""
    proposals: dict[str, int] = Field(default={})
    turns: dict[str, Taken] = Field(default={})
    rulings: list[Ruling] = Field(default=[])

    @property
    def triaged(self) -> Answer | None:
        return next((taken.answer for taken in self.turns.values() if taken.answer and taken.answer.kind), None)

    @property
    def kind(self) -> PipelineKind | None:
        if self.standing.gate:
            return PipelineKind.GATE
        if self.chosen_kind or not self.wants_triage:
            return self.chosen_kind or PipelineKind.STANDARD
        return self.triaged.kind if self.triaged else None

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def in_round(self, number: int, **changes: object) -> Self:
        return self.but(
            rounds=[each.model_copy(update=changes) if each.number == number else each for each in self.rounds]
        )

    def checked(self, number: int, commit: str, check: Check) -> Self:
        checks = next(each.checks for each in self.rounds if each.number == number)
        return self.in_round(number, checks=checks | {commit: check})

    def seeing(self, case: Case) -> Self:
        """With what the engine says now, unless something later has been heard."""
        facts = self.but(standing=Standing.of(case))
        if facts.standing.age < self.standing.age:
            return self
        now = Round(number=case.round, task=case.task, setback=case.setback, head=case.head)
        if not self.rounds or (facts.standing.present and case.round > self.rounds[-1].number):
            return facts.but(rounds=[*self.rounds, now])
        return facts if self.begun else facts.in_round(case.round, task=case.task)

    def beginning(self) -> Self:
        ready = self.standing.accepted and self.standing.present and self.agents and self.kind
        return self.but(begun=True) if ready else self


Edit = Callable[[Facts], Facts]
