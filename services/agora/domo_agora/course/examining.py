"""The examination of one tree: the check, the conformance review, the discovery audit and its cross-review."""

from dataclasses import dataclass
from functools import partial

from domo_agora import answers, prompts
from domo_agora.course.planning import SEATS
from domo_agora.course.replay import Ask, Replay, Result
from domo_contracts.findings import CrossReview, Finding, Source
from domo_contracts.pipelines import Examination, PhaseKind, PipelineKind
from domo_contracts.turns import Check, View, Work
from domo_contracts.verdicts import CheckState, Evidence, Reading, judge, labels


@dataclass(frozen=True)
class Subject:
    """What an examination is of."""

    number: int
    work: Work
    task: str
    seat: int | None
    """The author's. None at the gate."""


def examine(replay: Replay, subject: Subject, *, audit: bool = True) -> bool:
    """Records it as far as it has got, and says whether it has ended. Without `audit`, that part is put off."""
    facts, work = replay.facts, subject.work
    author = facts.standing.author if subject.seat is None else facts.agents[subject.seat]
    reviewer = None if subject.seat is None else facts.agents[1 - subject.seat]
    auditors = [] if facts.kind is PipelineKind.FAST else facts.agents

    check = replay.check(work, examination=subject.number, about=author)
    reviews = [replay.take(_review(replay, subject, reviewer, author))] if reviewer else []
    audits = [replay.take(_audit(subject, seat, agent)) for seat, agent in enumerate(auditors) if audit]
    found = [result.answer.findings for result in audits if result and result.answer]
    crossings = [
        replay.take(_cross_review(subject, seat, auditors, found[seat], found[1 - seat]))
        for seat in range(2)
        if len(found) == 2 and found[1 - seat]
    ]

    results = [*reviews, *audits, *crossings]
    readings = [*_readings(Source.REVIEW, reviews), *_readings(Source.AUDIT, audits)]
    named = {finding.file for reading in readings for finding in reading.findings}
    evidence = Evidence(
        tree=work.tree,
        changed=[path for path in work.changed if path in named],
        reviewer=reviewer,
        auditors=auditors,
        check=_state(check),
        readings=readings,
        cross_reviews=[
            CrossReview(agent=result.turn.agent, responses=result.answer.responses)
            for result in crossings
            if result and result.answer
        ],
        errors=[result.error for result in results if result and result.error],
    )
    replay.examinations[subject.number] = Examination(
        number=subject.number,
        author=author,
        commit=work.commit,
        evidence=evidence,
        groups=labels(evidence),
        verdict=judge(evidence, work.tree),
    )
    return check is not None and None not in results


def _review(replay: Replay, subject: Subject, reviewer: str, author: str | None) -> Ask:
    name = f"review-{subject.number}"
    return Ask(
        key=name,
        kind=PhaseKind.REVIEW,
        agent=reviewer,
        workspace=name,
        view=View.COPY,
        prompt=partial(prompts.review, subject.task, replay.plan, subject.work),
        read=partial(answers.findings, source=Source.REVIEW, prefix=f"{subject.number}-R"),
        work=subject.work,
        examination=subject.number,
        about=author,
    )


def _audit(subject: Subject, seat: int, agent: str) -> Ask:
    """It is not given the replay, which has the plan. Each examination's auditor has a workspace of its own."""
    name = f"audit-{subject.number}-{SEATS[seat]}"
    return Ask(
        key=name,
        kind=PhaseKind.AUDIT,
        agent=agent,
        workspace=name,
        view=View.BLIND,
        prompt=partial(prompts.audit, subject.task),
        read=partial(answers.findings, source=Source.AUDIT, prefix=f"{subject.number}-{SEATS[seat].upper()}"),
        work=subject.work,
        examination=subject.number,
    )


def _cross_review(subject: Subject, seat: int, auditors: list[str], own: list[Finding], theirs: list[Finding]) -> Ask:
    """In the auditor's own session. The review's findings stay out of it, since they may quote the plan."""
    return Ask(
        key=f"cross-{subject.number}-{SEATS[seat]}",
        kind=PhaseKind.CROSS_REVIEW,
        agent=auditors[seat],
        workspace=_audit(subject, seat, auditors[seat]).workspace,
        view=View.BLIND,
        prompt=partial(prompts.cross_review, subject.task, own, theirs),
        read=partial(answers.responses, audited=[*own, *theirs]),
        work=subject.work,
        examination=subject.number,
        about=auditors[1 - seat],
    )


def _readings(source: Source, results: list[Result | None]) -> list[Reading]:
    return [
        Reading(
            source=source,
            agent=result.turn.agent,
            tree=result.turn.tree_read,
            findings=result.answer.findings,
            withheld=result.turn.withheld,
        )
        for result in results
        if result and result.answer
    ]


def _state(check: Check | None) -> CheckState:
    if check is None:
        return CheckState.PENDING
    if check.run is None:
        return CheckState.NONE
    return CheckState.GREEN if check.passed else CheckState.RED
