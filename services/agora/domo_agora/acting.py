"""Makes a move at the engine, and says what was learnt from it."""

from typing import assert_never

from domo_agora import answers
from domo_agora.course.moves import Land, Move, ReadWork, Reject, RunCheck, SendBack, TakeTurn
from domo_agora.facts import Edit, Taken
from domo_contracts import turns
from domo_contracts.queues import Outcome
from domo_runtime.bus import Bus


async def make(bus: Bus, move: Move, queue: int, round_: int) -> Edit | None:
    """None if the move ended the round."""
    match move:
        case TakeTurn():
            taken = await _take(bus, move)
            return lambda facts: facts.but(turns=facts.turns | {move.request.key: taken})
        case RunCheck(commit):
            check = await bus.call(turns.ASK_CHECK, turns.OfWork(queue=queue, round=round_, commit=commit))
            return lambda facts: facts.checked(round_, commit, check)
        case ReadWork(commit):
            work = await bus.call(turns.READ_WORK, turns.OfWork(queue=queue, round=round_, commit=commit))
            return lambda facts: facts.in_round(round_, work=work)
        case Land(work, confirmed):
            release = turns.Release(queue=queue, round=round_, commit=work.commit, tree=work.tree, confirmed=confirmed)
            await bus.call(turns.RELEASE, release)
        case SendBack(commit, prompt):
            await bus.call(turns.SEND_BACK, turns.Findings(queue=queue, round=round_, commit=commit, prompt=prompt))
        case Reject():
            await bus.call(turns.CLOSE_CASE, turns.Closing(queue=queue, round=round_, outcome=Outcome.REJECTED))
        case _:
            assert_never(move)
    return None


async def _take(bus: Bus, move: TakeTurn) -> Taken:
    turn = await bus.call(turns.ASK_TURN, move.request)
    if turn.state is not turns.TurnState.DONE:
        return Taken(turn=turn)
    try:
        answer = move.read(turn)
        if answer.findings and move.work:
            spans = [answers.span(finding) for finding in answer.findings]
            request = turns.SpansRequest(queue=move.request.queue, commit=move.work.commit, spans=spans)
            answer = answers.located(answer, (await bus.call(turns.READ_EXCERPTS, request)).items, move.work.changed)
    except answers.Malformed as error:
        return Taken(turn=turn, fault=str(error))
    return Taken(turn=turn, answer=answer)
