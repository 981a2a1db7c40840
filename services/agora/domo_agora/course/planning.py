"""Both plan, each criticises the other's plan, one merges them, and both ratify."""

from collections.abc import Callable, Sequence
from functools import partial

from domo_agora import answers, prompts
from domo_agora.course.replay import Ask, Replay, Result
from domo_contracts.pipelines import Action, PhaseKind, Question
from domo_contracts.turns import View

SEATS = "ab"
"""The first and the second agent, in keys and in the names of workspaces."""


def agreed_plan(replay: Replay) -> str:
    task, seats = replay.round.task, range(2)
    plans = _texts(replay.insist([_ask(replay, PhaseKind.PLAN, seat, partial(prompts.plan, task)) for seat in seats]))
    asks = [_ask(replay, PhaseKind.CRITIQUE, seat, partial(prompts.critique, task, plans[1 - seat])) for seat in seats]
    critiques = _texts(replay.insist(asks))

    prompt = partial(prompts.merge, task, list(zip(plans, reversed(critiques), strict=True)))
    number = 1
    while True:
        [plan] = _texts(replay.insist([_ask(replay, PhaseKind.MERGE, 0, prompt, number)]))
        asks = [_ask(replay, PhaseKind.RATIFY, seat, partial(prompts.ratify, task, plan), number) for seat in seats]
        while True:
            votes = replay.take_all(asks)
            errors = [vote.error for vote in votes if vote.error]
            against = [vote for vote in votes if vote.answer and not vote.answer.agreed]
            if not errors and not against:
                return plan
            if not errors and number < replay.facts.ratification_rounds:
                break
            decision = replay.decide(_unratified(number, against, errors))
            if decision.action is Action.ACCEPT_PLAN:
                return f"{plan}\n\n## The operator's amendment\n\n{decision.reason}" if decision.reason else plan
        prompt, number = partial(prompts.revise, task, plan, _texts(against)), number + 1


def _unratified(number: int, against: Sequence[Result], errors: Sequence[str]) -> Question:
    objections = [f"{vote.turn.agent} objects." for vote in against]
    return Question(
        key=f"ratify-{number}",
        detail=" ".join([f"The plan is not ratified after round {number}.", *objections, *errors]),
        actions=[Action.ACCEPT_PLAN, *([Action.RETRY] if errors else []), Action.REJECT],
    )


def _ask(replay: Replay, kind: PhaseKind, seat: int, prompt: Callable[[], str], number: int = 1) -> Ask:
    """An agent plans in one session, so that it reads the code only once."""
    agents = replay.facts.agents
    return Ask(
        key=f"{kind}-{number}-{SEATS[seat]}",
        kind=kind,
        agent=agents[seat],
        workspace=f"plan-{SEATS[seat]}",
        view=View.COPY,
        prompt=prompt,
        read=answers.vote if kind is PhaseKind.RATIFY else answers.prose,
        round=number,
        about=agents[1 - seat] if kind is PhaseKind.CRITIQUE else None,
    )


def _texts(results: Sequence[Result]) -> list[str]:
    return [result.answer.text for result in results if result.answer]
