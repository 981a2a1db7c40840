"""Turns a replay into the pipeline's record."""

from dataclasses import dataclass
from typing import Literal

from domo_agora.course.caps import expected_turns, suggested_cap
from domo_agora.course.moves import Land, Move
from domo_agora.course.program import replayed
from domo_agora.course.replay import Replay, total
from domo_agora.facts import Facts, Ruling
from domo_contracts.pipelines import (
    Action,
    Decision,
    PhaseState,
    Pipeline,
    PipelineState,
    Question,
    caught,
)
from domo_contracts.turns import Work
from domo_contracts.verdicts import judge


@dataclass(frozen=True)
class Progress:
    facts: Facts
    record: Pipeline
    moves: list[Move]


def progress(facts: Facts) -> Progress:
    replay, standing = replayed(facts), facts.standing
    phases = list(replay.phases.values())
    unended = [phase.kind for phase in phases if phase.state in (PhaseState.WAITING, PhaseState.RUNNING)]
    examination = replay.examinations.get(replay.current or 0)
    work = _delivered(replay)
    verdict = judge(examination.evidence if examination else None, work.tree if work else None)
    question = replay.question
    if facts.obstacle and standing.present and question is None:
        question = Question(key="obstacle", detail=facts.obstacle, actions=[])
    record = Pipeline(
        queue=facts.queue,
        project=standing.project,
        title=standing.title,
        kind=facts.kind,
        agents=facts.agents,
        state=_state(replay, question),
        phase=unended[0] if unended else None,
        outcome=standing.outcome,
        status=verdict.status,
        open_findings=len(examination.groups) if examination else 0,
        caught=sum(len(caught(each)) for each in replay.examinations.values()),
        seconds=sum(phase.seconds for phase in phases),
        usage=total(phase.usage for phase in phases),
        created_at=facts.created_at,
        task=facts.rounds[-1].task,
        chosen_by=_chosen_by(facts),
        triage_reason=facts.triaged.text if facts.triaged else None,
        expected_turns=None if standing.gate or facts.kind is None else expected_turns(facts.kind),
        suggested_cap=None if standing.gate else suggested_cap(facts),
        phases=phases,
        plan=replay.plan,
        selection=replay.selection,
        examinations=list(replay.examinations.values()),
        current=replay.current,
        commit=work.commit if work else None,
        tree=work.tree if work else None,
        verdict=verdict,
        question=question,
        decisions=[_decision(facts, ruling, work) for ruling in facts.rulings],
        proposals=facts.proposals,
        landed_commit=standing.landed_commit,
    )
    return Progress(facts, record, replay.moves)


def _delivered(replay: Replay) -> Work | None:
    """An ordinary queue can leave the gate and commit again, at the operator's word or the train's."""
    standing, work = replay.facts.standing, replay.delivered
    return None if standing.gate and work and standing.head != work.commit else work


def _decision(facts: Facts, ruling: Ruling, work: Work | None) -> Decision:
    decision = ruling.decision
    stands = ruling.round == facts.rounds[-1].number and work is not None and work.tree == decision.tree
    return decision.model_copy(update={"void": decision.action in (Action.MERGE, Action.OVERRIDE) and not stands})


def _state(replay: Replay, question: Question | None) -> PipelineState:
    facts = replay.facts
    if facts.standing.outcome:
        return PipelineState.CLOSED
    if question:
        return PipelineState.ASKING
    if facts.standing.landing or any(isinstance(move, Land) for move in replay.moves):
        return PipelineState.LANDING
    if facts.kind is None:
        return PipelineState.TRIAGE
    return PipelineState.WORKING if facts.standing.accepted else PipelineState.PROPOSED


def _chosen_by(facts: Facts) -> Literal["operator", "triage", "default", "project"] | None:
    if facts.standing.gate:
        return "project"
    if facts.chosen_kind:
        return "operator"
    if facts.wants_triage:
        return "triage" if facts.triaged else None
    return "default"
