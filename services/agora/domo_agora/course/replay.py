"""One replay of a pipeline: it looks up turns, checks and decisions, and collects the record and the moves."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from domo_agora import prompts
from domo_agora.answers import Answer
from domo_agora.course.moves import Move, Reject, RunCheck, TakeTurn
from domo_agora.facts import Facts, Taken
from domo_contracts.pipelines import (
    PHASE_TITLES,
    Action,
    BadOutput,
    Decision,
    Examination,
    Phase,
    PhaseKind,
    PhaseState,
    Question,
    Selection,
)
from domo_contracts.runs import Usage
from domo_contracts.turns import Check, Turn, TurnRequest, TurnState, View, Work

TRIES = 2
"""A turn, and exactly one retry of malformed output."""


class Halt(Exception):
    """The facts reach no further in this round."""


@dataclass(frozen=True)
class Ask:
    """One phase of one agent."""

    key: str
    kind: PhaseKind
    agent: str
    workspace: str
    view: View
    prompt: Callable[[], str]
    read: Callable[[Turn], Answer]
    work: Work | None = None
    round: int = 1
    examination: int | None = None
    about: str | None = None


@dataclass(frozen=True)
class Result:
    """Of a phase that has ended. It has failed if it has no answer."""

    turn: Turn
    answer: Answer | None
    error: str | None = None


def total(usages: Iterable[Usage]) -> Usage:
    """A sum is unknown unless one of its parts is known."""
    parts = [dict(usage) for usage in usages]
    known = {name: [part[name] for part in parts if part[name] is not None] for name in Usage.model_fields}
    return Usage(**{name: sum(values) for name, values in known.items() if values})


class Replay:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.round = facts.rounds[0]
        self.moves: list[Move] = []
        self.question: Question | None = None
        self.phases: dict[str, Phase] = {}
        self.plan: str | None = None
        self.selection: Selection | None = None
        self.examinations: dict[int, Examination] = {}
        self.current: int | None = None
        self.delivered: Work | None = None
        self._decided = 0
        self._retries: Counter[str] = Counter()
        self._failed: set[str] = set()

    @property
    def live(self) -> bool:
        """This is the round that the queue is in now."""
        return self.facts.standing.present and self.round.number == self.facts.standing.round

    def halt(self, move: Move | None = None) -> Halt:
        """To be raised."""
        if move and self.live:
            self.moves.append(move)
        return Halt()

    def take(self, ask: Ask) -> Result | None:
        """None until the phase has ended."""
        name = f"{PHASE_TITLES[ask.kind]} by {ask.agent}"
        tries: list[Taken] = []
        for attempt in range(1, TRIES * (1 + self._retries[ask.key]) + 1):
            taken = self._taken(f"{ask.key}.{attempt}")
            if taken and taken.turn.state is TurnState.CANCELLED and taken.turn.problems:
                self._note(ask, [*tries, taken], PhaseState.FAILED)
                return Result(taken.turn, None, f"{name} failed: {' '.join(taken.turn.problems)}")
            if taken is None or taken.turn.state is not TurnState.DONE:
                if self.live:
                    self.moves.append(self._move(ask, f"{ask.key}.{attempt}", tries))
                running = taken is not None and taken.turn.state is TurnState.RUNNING
                self._note(ask, [*tries, taken] if taken else tries, self._unended(running=running))
                return None
            tries.append(taken)
            if taken.answer:
                self._note(ask, tries, PhaseState.DONE)
                return Result(taken.turn, taken.answer)
        self._note(ask, tries, PhaseState.FAILED)
        self._failed.add(ask.key)
        last = tries[-1]
        return Result(last.turn, None, f"{name} was refused twice: {last.fault}")

    def take_all(self, asks: Sequence[Ask]) -> list[Result]:
        """Side by side."""
        results = [self.take(ask) for ask in asks]
        if None in results:
            raise self.halt()
        return [result for result in results if result]

    def insist(self, asks: Sequence[Ask], *, needed: int | None = None) -> list[Result]:
        """Goes on only with answers, from all or from as many as are `needed`. Failing that, the operator is asked."""
        while True:
            results = self.take_all(asks)
            errors = [result.error for result in results if result.error]
            if len(asks) - len(errors) >= (needed or len(asks)):
                return results
            self.decide(Question(key=asks[0].key, detail=" ".join(errors), actions=[Action.RETRY, Action.REJECT]))

    def check(self, work: Work, *, examination: int, about: str | None) -> Check | None:
        """None until it has ended."""
        check = self.round.checks.get(work.commit)
        ended = check is not None and (check.run is None or check.passed is not None)
        if not ended and self.live:
            self.moves.append(RunCheck(work.commit))
        if check.run is not None if check else self.facts.standing.has_check:
            key, passed = f"check-{examination}", check and check.passed
            outcome = PhaseState.DONE if passed else PhaseState.FAILED
            self.phases[key] = Phase(
                key=key,
                kind=PhaseKind.CHECK,
                round=1,
                examination=examination,
                agent=None,
                about=about,
                state=outcome if ended else self._unended(running=check is not None),
                runs=[check.run] if check and check.run else [],
                seconds=check.seconds if check else 0,
                text=check.output if check else "",
            )
        return check if ended else None

    def decide(self, question: Question) -> Decision:
        """The operator's answer. A retry gives each phase that has failed so far its tries again."""
        key = f"{question.key}-{self.round.number}-{self._decided + 1}"
        decision = next((each.decision for each in self.facts.rulings if each.decision.question == key), None)
        if decision is None:
            if self.live:
                self.question = question.model_copy(update={"key": key})
            raise self.halt()
        self._decided += 1
        if decision.action is Action.REJECT:
            raise self.halt(Reject())
        if decision.action is Action.RETRY:
            self._retries.update(self._failed)
        self._failed.clear()
        return decision

    def _taken(self, attempt: str) -> Taken | None:
        """What was finished in an earlier round stands. What a round's end cancelled is asked for under a new key."""
        for number in (each.number for each in self.facts.rounds if each.number <= self.round.number):
            taken = self.facts.turns.get(f"{attempt}@{number}")
            if taken and (taken.turn.state is TurnState.DONE or number == self.round.number):
                return taken
        return None

    def _move(self, ask: Ask, attempt: str, tries: Sequence[Taken]) -> TakeTurn:
        prompt, title = ask.prompt(), PHASE_TITLES[ask.kind]
        if tries:
            prompt, title = prompts.retry(prompt, tries[-1].turn.text, tries[-1].fault or ""), f"{title}, again"
        request = TurnRequest(
            queue=self.facts.queue,
            round=self.round.number,
            key=f"{attempt}@{self.round.number}",
            title=title,
            agent=tries[0].turn.agent if tries else ask.agent,
            prompt=prompt,
            workspace=ask.workspace,
            view=ask.view,
            commit=ask.work.commit if ask.work else None,
            triage=ask.kind is PhaseKind.TRIAGE,
        )
        return TakeTurn(request, ask.read, ask.work)

    def _unended(self, *, running: bool) -> PhaseState:
        if not self.live:
            return PhaseState.CANCELLED
        return PhaseState.RUNNING if running else PhaseState.WAITING

    def _note(self, ask: Ask, tries: Sequence[Taken], state: PhaseState) -> None:
        turns = [taken.turn for taken in tries]
        answer = (tries and tries[-1].answer) or Answer()
        self.phases[ask.key] = Phase(
            key=ask.key,
            kind=ask.kind,
            round=ask.round,
            examination=ask.examination,
            agent=turns[0].agent if turns else ask.agent,
            about=ask.about,
            state=state,
            steps=[turn.step for turn in turns],
            runs=[run for turn in turns for run in turn.runs],
            started_at=turns[0].started_at if turns else None,
            ended_at=turns[-1].ended_at if state in (PhaseState.DONE, PhaseState.FAILED) else None,
            seconds=sum(turn.seconds for turn in turns),
            usage=total(turn.usage for turn in turns),
            text=answer.text,
            agreed=answer.agreed,
            bad_outputs=[
                BadOutput(step=taken.turn.step, text=taken.turn.text, fault=taken.fault)
                for taken in tries
                if taken.fault
            ],
        )
