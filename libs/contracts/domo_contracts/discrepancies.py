"""Where a pipeline's record states something else than its own evidence gives. Pure, so that it works offline."""

from collections.abc import Iterator

from domo_contracts import limits
from domo_contracts.findings import Source
from domo_contracts.pipelines import Action, Decision, Examination, Pipeline, PipelineKind, caught
from domo_contracts.queues import Outcome
from domo_contracts.verdicts import Status, Verdict, judge, labels

_LANDING = {Action.MERGE, Action.OVERRIDE}


def verdict_of(pipeline: Pipeline) -> Verdict:
    return judge(pipeline.examination.evidence if pipeline.examination else None, pipeline.tree)


def discrepancies(pipeline: Pipeline) -> list[str]:
    """Each stage relies on those before it, so only the first that finds any is told."""
    for stage in (_evidence, _conclusions, _summary, _decisions):
        if found := list(stage(pipeline)):
            return found
    return []


def _evidence(pipeline: Pipeline) -> Iterator[str]:
    numbers = {examination.number for examination in pipeline.examinations}
    if len(numbers) < len(pipeline.examinations) or pipeline.current not in {None, *numbers}:
        yield "Its examinations are not numbered once each, or the current one is missing."
    if pipeline.examinations and len(pipeline.agents) != 2:
        yield "It does not have two agents."
        return
    auditors = [] if pipeline.kind is PipelineKind.FAST else sorted(pipeline.agents)
    for examination in pipeline.examinations:
        evidence, name = examination.evidence, f"examination {examination.number}"
        seated = {examination.author, evidence.reviewer} == set(pipeline.agents)
        reviewed = evidence.reviewer is None if pipeline.kind is PipelineKind.GATE else seated
        if sorted(evidence.auditors) != auditors or not reviewed:
            yield f"The evidence that {name} requires is not what this kind of pipeline requires."
        elif not _could_be_given(examination):
            yield f"The findings or cross-reviews of {name} are not such as its reviewer and auditors can give."


def _could_be_given(examination: Examination) -> bool:
    """This also bounds the time that its labels take."""
    evidence = examination.evidence
    readers = {(Source.REVIEW, evidence.reviewer), *((Source.AUDIT, auditor) for auditor in evidence.auditors)}
    read = [(reading.source, reading.agent) for reading in evidence.readings]
    responded = [review.agent for review in evidence.cross_reviews]
    return (
        len(read) == len(readers.intersection(read))
        and len(responded) == len(set(evidence.auditors).intersection(responded))
        and len(evidence.findings) == len({finding.id for finding in evidence.findings})
        and all(len(reading.findings) <= limits.FINDINGS for reading in evidence.readings)
        and all(len(review.responses) <= limits.FINDINGS for review in evidence.cross_reviews)
        and all(
            (finding.source, finding.agent) == (reading.source, reading.agent)
            for reading in evidence.readings
            for finding in reading.findings
        )
    )


def _conclusions(pipeline: Pipeline) -> Iterator[str]:
    for examination in pipeline.examinations:
        evidence, name = examination.evidence, f"examination {examination.number}"
        if examination.groups != labels(evidence):
            yield f"The labels of {name} do not follow from its findings and cross-reviews."
        if _gist(examination.verdict) != _gist(judge(evidence, evidence.tree)):
            yield f"The verdict of {name} does not follow from its evidence."
    verdict = verdict_of(pipeline)
    if _gist(pipeline.verdict) != _gist(verdict) or pipeline.status is not verdict.status:
        yield f"The verdict does not follow from the evidence, which gives {verdict.status}."


def _gist(verdict: Verdict) -> list[str]:
    """Without its wording, which a later version may change."""
    return [verdict.status, *(reason.cause for reason in verdict.reasons)]


def _summary(pipeline: Pipeline) -> Iterator[str]:
    current, question = pipeline.examination, pipeline.question
    counts = {
        "open_findings": len(current.groups) if current else 0,
        "caught": sum(len(caught(examination)) for examination in pipeline.examinations),
    }
    for name, count in counts.items():
        if getattr(pipeline, name) != count:
            yield f"`{name}` does not follow from the labels, which give {count}."
    if pipeline.commit != (current.commit if current and pipeline.tree else None):
        yield "The delivered commit is not the one that was examined."
    due = (current.evidence.tree, {_to_land(current.verdict)}) if current else None
    if question and (offered := _LANDING.intersection(question.actions)) and (question.tree, offered) != due:
        yield "The open question is not the one that its verdict and its tree give."


def _to_land(verdict: Verdict) -> Action:
    return Action.MERGE if verdict.status is Status.APPROVED else Action.OVERRIDE


def _decisions(pipeline: Pipeline) -> Iterator[str]:
    evidence = [examination.evidence for examination in pipeline.examinations]
    trees = {each.tree for each in evidence}
    # Of a void merge no more is known: a tree that comes back is checked again, and that may change its verdict.
    clean = {each.tree for each in evidence if not each.findings}
    findings = {finding.id for each in evidence for finding in each.findings}
    for number, decision in enumerate(pipeline.decisions, start=1):
        name = f"Decision {number} ({decision.action})"
        needs_tree = decision.tree is not None or decision.action in {*_LANDING, Action.FIX, Action.PICK}
        if (needs_tree and decision.tree not in trees) or not findings.issuperset(decision.findings):
            yield f"{name} is not about a tree and findings that were examined."
        elif decision.action is Action.MERGE and decision.tree not in clean:
            yield f"{name} is of a tree that has findings."
        elif decision.action is Action.OVERRIDE and not decision.reason:
            yield f"{name} has no reason."
        elif _stands(decision) and (decision.tree, decision.action) != (pipeline.tree, _to_land(pipeline.verdict)):
            yield f"{name} is not void, but does not fit the delivered tree and its verdict."
    landed = pipeline.outcome is Outcome.LANDED or pipeline.landed_commit is not None
    # At the gate, approved work needs no decision, and a project can stop requiring the audit.
    if landed and pipeline.kind is not PipelineKind.GATE and not any(map(_stands, pipeline.decisions)):
        yield "It has landed, but has no merge or override that stands."


def _stands(decision: Decision) -> bool:
    return decision.action in _LANDING and not decision.void
