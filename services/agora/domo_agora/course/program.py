"""The pipelines and the gate, from triage to the operator's last word."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from domo_agora import answers, prompts
from domo_agora.course.examining import Subject, examine
from domo_agora.course.moves import Land, ReadWork, SendBack
from domo_agora.course.planning import SEATS, agreed_plan
from domo_agora.course.replay import Ask, Halt, Replay
from domo_agora.course.selecting import select
from domo_agora.facts import Facts
from domo_contracts.findings import Finding
from domo_contracts.pipelines import (
    Action,
    Examination,
    Phase,
    PhaseKind,
    PhaseState,
    PipelineKind,
    Question,
    Selection,
)
from domo_contracts.turns import View, Work
from domo_contracts.verdicts import Cause, CheckState, Status


def replayed(facts: Facts) -> Replay:
    program = _Program(Replay(facts))
    for round_ in facts.rounds:
        program.replay.round = round_
        with suppress(Halt):
            program.play()
    return program.replay


class _Program:
    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self._facts = replay.facts
        self._subjects: list[Subject] = []
        self._subject: Subject | None = None
        self._fixes = 0
        self._repairs = 0
        self._fixed_unasked: set[int] = set()
        """The examinations after which a fix was started without the operator."""
        self._judged: set[str] = set()
        """The trees that were delivered."""
        self._dealt_with: set[str] = set()
        """The findings that went into a fix, or were before the operator at a decision."""

    def play(self) -> None:
        """One round. It always ends in a halt."""
        replay, round_ = self.replay, self.replay.round
        if round_ is self._facts.rounds[0]:
            self._triage()
        if not self._facts.begun:
            raise replay.halt()

        if self._facts.kind is PipelineKind.GATE:
            subject = self._arrival()
        elif self._subject is None:
            subject = self._build()
        elif round_.setback:
            self._repairs += 1
            prompt = partial(prompts.repair, round_.task, round_.setback.prompt)
            subject = self._rework(self._subject, PhaseKind.REPAIR, self._repairs, prompt)
        else:
            subject = self._subject
        while True:
            subject = self._judge(subject)

    def _triage(self) -> None:
        """Nothing waits for it here: the work begins once there is a kind, be it the operator's."""
        facts, replay = self._facts, self.replay
        if not facts.wants_triage or not facts.agents:
            return
        prompt = partial(prompts.triage, replay.round.task)
        result = replay.take(
            Ask("triage", PhaseKind.TRIAGE, facts.agents[0], "triage", View.COPY, prompt, answers.triage)
        )
        if result and result.error and facts.kind is None:
            detail = f"{result.error} Choose the pipeline yourself."
            replay.decide(Question(key="triage", detail=detail, actions=[Action.REJECT]))

    def _arrival(self) -> Subject:
        """The work that waits at the gate."""
        replay, work = self.replay, self.replay.round.work
        replay.delivered = None
        if work is None:
            raise replay.halt(ReadWork(replay.round.head or ""))
        if not work.changed:
            raise replay.halt(Land(work, confirmed=False))
        return self._subject_of(work, None)

    def _build(self) -> Subject:
        replay, facts = self.replay, self._facts
        if facts.kind is not PipelineKind.FAST:
            replay.plan = agreed_plan(replay)
        prompt = partial(prompts.implement, replay.round.task, replay.plan)
        asks = [
            Ask(
                f"implement-{SEATS[seat]}",
                PhaseKind.IMPLEMENT,
                facts.agents[seat],
                f"work-{SEATS[seat]}",
                View.BRANCH,
                prompt,
                answers.implementation,
            )
            for seat in range(2 if facts.kind is PipelineKind.MAX else 1)
        ]
        results = replay.insist(asks, needed=1)
        subjects = [
            self._subject_of(result.turn.work, seat)
            for seat, result in enumerate(results)
            if result.answer and result.turn.work
        ]
        return self._better(subjects) if facts.kind is PipelineKind.MAX else subjects[0]

    def _better(self, subjects: list[Subject]) -> Subject:
        replay = self.replay
        ended = [examine(replay, subject, audit=False) for subject in subjects]
        if not all(ended):
            raise replay.halt()
        examined = [replay.examinations[subject.number] for subject in subjects]
        best, reason = select(*examined) if len(examined) == 2 else (examined[0], "Only it was implemented.")
        selection = partial(Selection, examinations=[each.number for each in examined])
        replay.selection = selection(winner=best.author if best else None, reason=reason)
        if best is None:
            actions = [Action.PICK, Action.REJECT]
            question = Question(key="pick", detail=f"{reason} Pick one.", actions=actions, agents=self._facts.agents)
            picked = replay.decide(question).agent
            best = next(each for each in examined if each.author == picked)
            replay.selection = selection(winner=picked, reason=f"{reason} The operator picked.")
        return subjects[examined.index(best)]

    def _subject_of(self, work: Work, seat: int | None) -> Subject:
        """A tree is examined once. Otherwise a fix that changes nothing would be a new throw of the dice."""
        task = self.replay.round.task
        for known in self._subjects:
            if (known.work.tree, known.task, known.seat) == (work.tree, task, seat):
                return Subject(known.number, work, task, seat)
        self._subjects.append(Subject(len(self._subjects) + 1, work, task, seat))
        return self._subjects[-1]

    def _judge(self, subject: Subject) -> Subject:
        """Examines the work and acts on the verdict. Returns what is to be judged next."""
        replay = self.replay
        self._subject, replay.delivered, replay.current = subject, subject.work, subject.number
        self._judged.add(subject.work.tree)
        if not examine(replay, subject):
            raise replay.halt()
        examination, earlier = replay.examinations[subject.number], self._left_open(subject)

        if self._fixes_itself(examination):
            self._fixed_unasked.add(subject.number)
            agreed = [
                finding for group in examination.groups if group.fixed_automatically for finding in group.findings
            ]
            self._dealt_with.update(agreed)
            return self._fix(subject, agreed, None)
        if subject.seat is None and examination.verdict.status is Status.APPROVED and not earlier:
            raise replay.halt(Land(subject.work, confirmed=False))

        decision = replay.decide(_question(examination, earlier))
        if decision.action is Action.RETRY:
            return subject
        self._dealt_with.update(earlier, (finding.id for finding in examination.evidence.findings))
        if decision.action is Action.FIX:
            return self._fix(subject, decision.findings, decision.reason)
        raise replay.halt(Land(subject.work, confirmed=True))

    def _left_open(self, subject: Subject) -> list[str]:
        """Of the other examinations. A new audit need not find these again, so they are kept for the operator."""
        return [
            finding.id
            for each in self.replay.examinations.values()
            if each.number != subject.number and each.evidence.tree in self._judged
            for finding in each.evidence.findings
            if finding.id not in self._dealt_with
        ]

    def _fixes_itself(self, examination: Examination) -> bool:
        red = examination.evidence.check is CheckState.RED
        return (
            (red or any(group.fixed_automatically for group in examination.groups))
            and all(reason.cause is not Cause.OTHER_TREE for reason in examination.verdict.reasons)
            and examination.number not in self._fixed_unasked
            and len(self._fixed_unasked) < self._facts.fix_rounds
        )

    def _fix(self, subject: Subject, ids: list[str], note: str | None) -> Subject:
        replay, standing = self.replay, self._facts.standing
        self._fixes += 1
        check = replay.round.checks[subject.work.commit]
        prompt = partial(
            prompts.fix,
            subject.task,
            replay.plan,
            findings_among(replay.examinations.values(), ids),
            red=check.output if check.passed is False else None,
            note=note,
            gate=subject.seat is None,
        )
        if subject.seat is not None:
            return self._rework(subject, PhaseKind.FIX, self._fixes, prompt)

        # At the gate a fix is a step of the queue's own, and is over when the queue is back.
        state = PhaseState.CANCELLED if standing.outcome else PhaseState.RUNNING
        key = f"fix-{self._fixes}"
        replay.phases[key] = Phase(
            key=key,
            kind=PhaseKind.FIX,
            round=self._fixes,
            agent=standing.author,
            state=state if replay.round is self._facts.rounds[-1] else PhaseState.DONE,
        )
        replay.delivered = None
        raise replay.halt(SendBack(subject.work.commit, prompt()) if replay.live else None)

    def _rework(self, subject: Subject, kind: PhaseKind, number: int, prompt: Callable[[], str]) -> Subject:
        """One more turn of the author's, in its own session."""
        seat = subject.seat or 0
        self.replay.delivered = None
        agent, workspace = self._facts.agents[seat], f"work-{SEATS[seat]}"
        ask = Ask(f"{kind}-{number}", kind, agent, workspace, View.BRANCH, prompt, answers.commits, round=number)
        [result] = self.replay.insist([ask])
        return self._subject_of(result.turn.work or subject.work, seat)


def findings_among(examinations: Iterable[Examination], ids: Iterable[str]) -> list[Finding]:
    known = {finding.id: finding for each in examinations for finding in each.evidence.findings}
    return [known[finding] for finding in ids]


def _question(examination: Examination, earlier: list[str]) -> Question:
    verdict = examination.verdict
    approved = verdict.status is Status.APPROVED
    sentences = [f"The verdict is {verdict.status}.", *(reason.detail for reason in verdict.reasons)]
    if earlier:
        sentences.append(f"Other examinations had findings that nobody was asked to fix: {', '.join(earlier)}.")
    retry = [Action.RETRY] if examination.evidence.errors else []
    return Question(
        key=f"verdict-{examination.number}",
        detail=" ".join(sentences),
        actions=[Action.MERGE if approved else Action.OVERRIDE, Action.FIX, *retry, Action.REJECT],
        tree=examination.evidence.tree,
        earlier=earlier,
    )
