"""Decides a landing's next move, from its record, the engine's request and what has just been seen. No I/O.

A batch is decided by its first landing, and makes the same moves.
"""

from domo_contracts.forges import LandingWay
from domo_contracts.landings import LandingRequest, Stage
from domo_train.landings import batches
from domo_train.landings.moves import ASIDE, FINAL, Halt, Move, Seen, after_failure, needs_confirming, while_checking
from domo_train.landings.pulls import decisions as pulls
from domo_train.landings.records import Landing


def next_move(landing: Landing, request: LandingRequest, seen: Seen) -> Move | Halt:
    stage = landing.stage
    if stage in FINAL:
        return Move.WAIT

    # What became of a push is found out before anything else, even while the queue is paused.
    if stage is Stage.PUSHING and seen.base_commit is None:
        return Move.FETCH
    if seen.landed_as and (landing.push_begun or landing.is_offered):
        return Move.RECORD_LANDED
    if request.project.by_pull_request and (move := pulls.after_others(landing, request, seen)):
        return move

    if stage is Stage.CONFIRMING:
        return Move.WAIT if needs_confirming(landing, request) else Move.STAND_ASIDE
    if stage in ASIDE:
        return pulls.while_aside(landing, request, seen)
    if request.paused or not (seen.turn or stage is Stage.PUSHING):
        return Move.WAIT if stage is Stage.QUEUED else Move.STAND_ASIDE
    return _in_its_turn(landing, request, seen)


def _in_its_turn(landing: Landing, request: LandingRequest, seen: Seen) -> Move | Halt:
    # A check that has begun is seen through, on whatever base. But a stale candidate is not pushed to begin another.
    move = _towards_approval(landing, request, seen)
    pushes = move in (None, Move.OFFER)
    if landing.stage is Stage.CHECKING and move and not pushes and not pulls.is_conflicted(seen):
        return move
    if seen.base_commit is None:
        return Move.FETCH
    if (seen.base_commit, seen.recipe) != (landing.base_commit, landing.recipe):
        return Move.BUILD
    if seen.company and batches.may_gather(landing, request):
        return Move.GATHER
    if pushes and not seen.screened and landing.stage is not Stage.PUSHING:
        return Move.SCREEN
    if move:
        return move
    if not seen.rehearsed:
        return Move.REHEARSE
    return Move.MERGE if seen.rules and seen.rules.way is LandingWay.MERGE else Move.PUBLISH


def _towards_approval(landing: Landing, request: LandingRequest, seen: Seen) -> Move | Halt | None:
    """None once the candidate has passed the checks, and whoever must approve it."""
    if request.project.check is not None:
        if seen.check is None:
            return Move.ASK_FOR_CHECK
        if seen.check.passed is None:
            return while_checking(landing)
        if not seen.check.passed:
            return after_failure(landing, request)
    if request.project.by_pull_request:
        return pulls.towards_merge(landing, request, seen)
    return Move.ASK_OPERATOR if needs_confirming(landing, request) else None
