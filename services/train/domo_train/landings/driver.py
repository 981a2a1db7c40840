"""Takes one landing as far as it can go now, by making the moves that `decisions` names."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from functools import partial

import structlog

from domo_contracts.errors import Forbidden, LeaseLost, RateLimited, RepositoryUnusable, Unavailable, VaultLocked
from domo_contracts.landings import Stage
from domo_runtime.git import GitFailed
from domo_runtime.logs import current_request_id
from domo_train.landings import checking, pushing
from domo_train.landings.decisions import next_move
from domo_train.landings.moves import FINAL, Halt, Move
from domo_train.landings.pulls import merging, offering, verdicts
from domo_train.landings.trip import Stalled, Trip
from domo_train.remotes.connection import OutcomeUnknown
from domo_train.remotes.failures import quoting

log = structlog.get_logger(__name__)

_MOVES: dict[Move, Callable[[Trip], Awaitable[None]]] = {
    Move.STAND_ASIDE: partial(Trip.move_to, stage=Stage.QUEUED),
    Move.FETCH: pushing.fetch,
    Move.BUILD: checking.build,
    Move.SCREEN: checking.screen,
    Move.GATHER: checking.gather,
    Move.ASK_FOR_CHECK: checking.ask_for_check,
    Move.AWAIT_CHECK: partial(Trip.move_to, stage=Stage.CHECKING),
    Move.SPLIT: checking.split,
    Move.RETRY: checking.retry,
    Move.TURN_RED: checking.turn_red,
    Move.ASK_OPERATOR: partial(Trip.move_to, stage=Stage.CONFIRMING),
    Move.REHEARSE: pushing.rehearse,
    Move.PUBLISH: pushing.publish,
    Move.RECORD_LANDED: pushing.record_landed,
    Move.READ_PULL: offering.read_pull,
    Move.OFFER: offering.offer,
    Move.DESCRIBE: offering.describe,
    Move.DROP_PULL: offering.drop_pull,
    Move.READ_CHECKS: verdicts.read_checks,
    Move.AWAIT_WAIVER: partial(Trip.move_to, stage=Stage.OVERDUE),
    Move.READ_REVIEWS: verdicts.read_reviews,
    Move.AWAIT_REVIEW: partial(Trip.move_to, stage=Stage.REVIEWING),
    Move.AWAIT_FORGE: merging.await_forge,
    Move.MERGE: merging.merge,
    Move.RECORD_MERGE: merging.record_merge,
}
_POLLING = (Move.READ_PULL, Move.READ_CHECKS, Move.READ_REVIEWS)


class Rest(Enum):
    """Why a landing must be come back to, although no event will say so."""

    OBSTRUCTED = auto()
    POLLING = auto()
    STALLED = auto()
    LIMITED = auto()


async def drive(trip: Trip, *, turn: bool, patient: bool) -> Rest | None:
    """Raises `LeaseLost` if the attempt is over, or is another train's."""
    if until := trip.landing.limited_until:
        if datetime.now(UTC) < until:
            return Rest.LIMITED
        await trip.note(limited_until=None)
    trip.look_afresh()
    trip.see(turn=turn, patient=patient)
    try:
        return await _go(trip)
    except RateLimited as error:
        await trip.note(limited_until=datetime.now(UTC) + timedelta(seconds=error.members["retry_after"]))
        return Rest.LIMITED
    except Stalled as error:
        if not patient:
            await trip.obstruct(str(error))
        return Rest.STALLED
    except VaultLocked:
        await trip.obstruct("The vault is locked, and the landing needs its secrets. Log in.", locked=True)
    except (RepositoryUnusable, Forbidden) as error:
        await trip.obstruct(error.detail)
    except OutcomeUnknown as error:
        await trip.obstruct(f"It is not known whether the push went through. {error}")
    except (GitFailed, OSError) as error:
        await trip.obstruct(quoting("The train cannot work in its repository. Check its disk.", str(error)))
    except (LeaseLost, Unavailable):
        raise
    except Exception:
        log.exception("landing failed", queue=trip.landing.queue)
        await trip.obstruct(f"The train failed, and will try again.\nIts log has request {current_request_id()}.")
    return Rest.OBSTRUCTED


async def _go(trip: Trip) -> Rest | None:
    while (move := next_move(trip.landing, trip.request, trip.seen)) is not Move.WAIT:
        if isinstance(move, Halt):
            await _halt(trip, move)
            return Rest.OBSTRUCTED
        try:
            await _MOVES[move](trip)
        except RepositoryUnusable as error:
            # Among an hour's polls, one may well fail. That should cost neither its place nor the operator's sleep.
            if move in _POLLING and trip.landing.stage is not Stage.QUEUED and trip.landing.pull:
                raise Stalled(error.detail) from None
            raise
    waits_on_forge = trip.seen.branch is not None and trip.landing.offered
    return Rest.POLLING if waits_on_forge and trip.landing.stage not in {*FINAL, Stage.QUEUED} else None


async def _halt(trip: Trip, halt: Halt) -> None:
    trip.in_doubt = False
    await trip.obstruct(halt.detail)
    if halt.passable and trip.landing.halted_at is None:
        await trip.note(halted_at=trip.request.retries)
