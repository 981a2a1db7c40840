"""Reconciles the pipelines with the engine's cases.

A move is made first and stored afterwards, and the engine answers a repeated move as it did the first. So dying at any
point costs one more call. Only what the engine has been told is kept in memory: after a restart it is told again.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from domo_agora import acting, store
from domo_agora.casting import cast
from domo_agora.course.moves import Move
from domo_agora.course.progress import Progress
from domo_agora.facts import Edit, Facts
from domo_contracts import queues, runs, turns
from domo_contracts.agents import AgentRemoved, AgentSaved
from domo_contracts.errors import HeadMoved, InvalidInput, LeaseLost, LimitReached, NotFound, TooLarge, WrongState
from domo_contracts.events import Event, Recorded
from domo_contracts.pipelines import Pipeline
from domo_contracts.projects import ProjectChanged
from domo_contracts.queue_events import (
    QueueAccepted,
    QueueClosed,
    QueueEdited,
    QueueProposed,
    QueueReady,
    QueueReleased,
    QueueReopened,
    StepReviewed,
)
from domo_contracts.turns import Case
from domo_contracts.values import ById, Nothing
from domo_runtime.bus import Bus
from domo_runtime.database import Database
from domo_runtime.loops import Loop

_ARRIVALS: tuple[type[Event], ...] = (QueueProposed, turns.CaseOpened)
_OF_ALL: tuple[type[Event], ...] = (AgentSaved, AgentRemoved, ProjectChanged)
_OF_ONE: tuple[type[Event], ...] = (
    *(QueueAccepted, QueueEdited, QueueReleased, QueueReady, QueueReopened),
    *(QueueClosed, StepReviewed, runs.RunStarted, runs.RunEnded),
)
"""Each is a reason to look at the queue that it names, and at no other."""
_TIMER_SECONDS = 60
_UNKNOWN = ""
"""Stands for the question that the engine shows, when its hold is not as it was last told."""
_REFUSALS = (NotFound, WrongState, LimitReached, HeadMoved, InvalidInput, TooLarge)


class Reconciler:
    def __init__(self, bus: Bus, database: Database) -> None:
        self._bus = bus
        self._database = database
        self._open: list[int] | None = None
        """The queues that the last sweep found, in the operator's order. None while they are being listed."""
        self._stirred: set[int] = set()
        self._sweep_at = 0.0
        self._busy: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._asked: dict[int, turns.Question] = {}
        self._suggested: dict[int, turns.Suggestion] = {}
        self.loop = Loop("pipelines", self._tick, every=_TIMER_SECONDS)

    async def listen(self) -> None:
        for event in _ARRIVALS:
            await self._bus.watch(event.subject(), self._stir_all)
        for event in _OF_ALL:
            await self._bus.watch(event.subject(), lambda: None if self._open == [] else self._stir_all())
        for event in _OF_ONE:
            await self._bus.hear(event.subject(), self._heard)

    def stir(self, queue: int) -> None:
        self._stirred.add(queue)
        self.loop.wake()

    def _stir_all(self) -> None:
        self._sweep_at = 0
        self.loop.wake()

    def _heard(self, event: bytes) -> None:
        queue = Recorded.model_validate_json(event).queue
        if queue and (self._open is None or queue in self._open):
            self.stir(queue)

    async def case(self, queue: int) -> Case:
        return await self._bus.call(turns.GET_CASE, ById[Nothing](id=queue, body=Nothing()))

    async def _tick(self) -> float:
        stirred, self._stirred = self._stirred, set()
        listed: dict[int, Case] = {}
        if self._open is None or time.monotonic() >= self._sweep_at:
            self._open, self._sweep_at = None, time.monotonic() + _TIMER_SECONDS
            listed = {case.queue: case for case in (await self._bus.call(turns.LIST_CASES, Nothing())).items}
            async with self._database.begin() as tx:
                self._open = list(dict.fromkeys([*listed, *await store.not_closed(tx)]))
            stirred = set(self._open)
        failure = None
        for queue in [queue for queue in self._open if queue in stirred]:
            try:
                await self.advance(listed.get(queue) or await self.case(queue))
            except Exception as error:  # One pipeline must not hold up the rest.
                self._stirred.add(queue)
                failure = error
        if failure:
            raise failure
        return self._sweep_at - time.monotonic()

    async def advance(self, case: Case, *edits: Edit) -> Pipeline:
        """Stores the edits, and makes each move that follows once."""
        async with self._busy[case.queue]:
            now = await self._change(case, edits)
            if now.facts.standing.present and not now.facts.begun:
                now = await self._change(case, [await self._casting(case, now.facts), Facts.beginning])
            try:
                now = await self._move(case, now)
            except LeaseLost:
                self.stir(case.queue)
        if now.record.outcome:
            for memory in (self._busy, self._asked, self._suggested):
                memory.pop(case.queue, None)
        return now.record

    async def _change(self, case: Case, edits: Sequence[Edit]) -> Progress:
        async with self._database.begin() as tx:
            return await store.change(tx, case, edits)

    async def _casting(self, case: Case, facts: Facts) -> Edit:
        """The default agents, unless the operator has chosen."""
        if facts.agents_chosen:
            return lambda facts: facts
        named = case.project.auditors if facts.standing.gate else [case.agent] if case.agent else []
        try:
            agents = await cast(self._bus, named)
        except InvalidInput as error:
            return partial(Facts.but, agents=[], obstacle=error.detail)
        return partial(Facts.but, agents=agents, obstacle=facts.obstacle if facts.agents else None)

    async def _move(self, case: Case, now: Progress) -> Progress:
        asked = self._asked.get(case.queue)
        if (queues.HoldKind.DECISION in case.holds) != bool(asked and asked.detail):
            self._asked[case.queue] = turns.Question(queue=case.queue, round=case.round, detail=_UNKNOWN)
        made: list[Move] = []
        refusal = None
        while now.facts.standing.present:
            await self._tell(now)
            moves = [move for move in now.moves if move not in made]
            if not moves:
                break
            made += moves
            learnt: list[Edit] = []
            for move in moves:
                try:
                    edit = await acting.make(self._bus, move, case.queue, now.facts.standing.round)
                except _REFUSALS as error:
                    refusal = error.detail
                    continue
                if edit is None:
                    self.stir(case.queue)
                    return await self._change(case, [partial(Facts.but, obstacle=None)])
                learnt.append(edit)
            learnt += [partial(Facts.but, obstacle=refusal), Facts.beginning]
            if any(edit(now.facts) != now.facts for edit in learnt):
                now = await self._change(case, learnt)
        return now

    async def _tell(self, now: Progress) -> None:
        """The cap to suggest, and the question for the inbox."""
        pipeline, standing = now.record, now.facts.standing
        if pipeline.suggested_cap:
            suggestion = turns.Suggestion(queue=pipeline.queue, steps_cap=pipeline.suggested_cap, note=_note(pipeline))
            if suggestion != self._suggested.get(pipeline.queue):
                await self._bus.call(turns.SUGGEST_CAP, suggestion)
                self._suggested[pipeline.queue] = suggestion

        asking = partial(turns.Question, queue=pipeline.queue, round=standing.round)
        question = asking(detail=None)
        if pipeline.question and standing.accepted:
            question = asking(detail=pipeline.question.detail, commit=pipeline.commit)
        if question != self._asked.get(pipeline.queue, asking(detail=None)):
            await self._bus.call(turns.ASK_OPERATOR, question)
            self._asked[pipeline.queue] = question


def _note(pipeline: Pipeline) -> str:
    """For the proposal."""
    if pipeline.question and not pipeline.examinations:
        return pipeline.question.detail
    if pipeline.kind is None:
        return "Triage is picking the pipeline. The cap is enough for any."
    why = f" Triage: {pipeline.triage_reason}" if pipeline.chosen_by == "triage" else ""
    return (
        f"Pipeline {pipeline.kind}, with {' and '.join(pipeline.agents)}: {pipeline.expected_turns} turns if all goes "
        f"well. The cap allows for one round of fixes and two retries.{why}"
    )
