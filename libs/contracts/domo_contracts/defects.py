"""A pipeline's record as the pages and the CLI both tell it: its defects, and what its question is about."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from domo_contracts.findings import Finding, Group, Label, Response, Source
from domo_contracts.pipelines import PHASE_TITLES, Action, Examination, Phase, PhaseKind, Pipeline, PipelineKind, caught
from domo_contracts.values import gist

KINDS = {
    PipelineKind.FAST: "One implements, and the other reviews.",
    PipelineKind.STANDARD: "Both plan and criticise. One implements, the other reviews, and both audit blind.",
    PipelineKind.MAX: "As standard, but both implement, and a rule picks the result that is audited.",
}
LABELS = {
    Label.DISPUTED: "One auditor found it, and the other refutes it.",
    Label.CROSS_VALIDATED: "Both auditors found it, each without the other.",
    Label.CONSENSUS: "One auditor found it, and the other confirms it.",
    Label.SOLO: "One agent found it, and no other confirms it.",
}
SOURCES = {Source.REVIEW: PHASE_TITLES[PhaseKind.REVIEW], Source.AUDIT: PHASE_TITLES[PhaseKind.AUDIT]}


@dataclass(frozen=True)
class Defect:
    group: Group
    findings: list[Finding]
    """The worst first."""
    responses: list[tuple[str, Response]]
    """Each with the agent who gave it."""
    caught: bool
    """The audit found it, and the review missed it."""
    proposal: int | None

    @property
    def lead(self) -> Finding:
        return self.findings[0]

    @property
    def worth_fixing(self) -> bool:
        """It is suggested to the operator for `fix`."""
        return self.group.in_scope and self.group.label is not Label.DISPUTED


def defects(pipeline: Pipeline, examination: Examination) -> Iterator[Defect]:
    evidence, missed = examination.evidence, caught(examination)
    by_id = {finding.id: finding for finding in evidence.findings}
    responses = [(review.agent, response) for review in evidence.cross_reviews for response in review.responses]
    for group in examination.groups:
        yield Defect(
            group,
            sorted((by_id[each] for each in group.findings), key=lambda finding: finding.severity != group.severity),
            [(agent, response) for agent, response in responses if response.finding in group.findings],
            group in missed,
            next((pipeline.proposals[each] for each in group.findings if each in pipeline.proposals), None),
        )


def undecided(pipeline: Pipeline) -> list[Defect]:
    """Those that the open question is about: the waiting tree's, and the earlier ones that no fix was asked for."""
    if (question := pipeline.question) is None:
        return []
    return [
        defect
        for examination in reversed(pipeline.examinations)
        for defect in defects(pipeline, examination)
        if examination.number == pipeline.current or defect.lead.id in question.earlier
    ]


def waits_for_choice(pipeline: Pipeline) -> bool:
    """Of its kind or its agents. Once the work has begun they are fixed, whatever it waits for."""
    begun = pipeline.examinations or any(phase.kind is not PhaseKind.TRIAGE for phase in pipeline.phases)
    return pipeline.question is not None and set(pipeline.question.actions) <= {Action.REJECT} and not begun


def unread_note(messages: Iterable[str]) -> str:
    """Auditors read no message, and the operator must not decide in the belief that one was acted on."""
    lines = "".join(f"\n- {gist(text)}" for text in messages)
    return lines and f"No agent has read these messages of yours. A fix would:{lines}"


def place(finding: Finding) -> str:
    last = f"-{finding.last_line}" if finding.last_line != finding.first_line else ""
    return f"{finding.file}:{finding.first_line}{last}"


def phase_name(phase: Phase) -> str:
    return PHASE_TITLES[phase.kind] + (f" {phase.round}" if phase.round > 1 else "")
