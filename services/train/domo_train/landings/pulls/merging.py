"""The moves that have the forge merge, and that find out what a merge left on the base."""

from domo_contracts.errors import RateLimited, RepositoryUnusable
from domo_contracts.landings import Stage
from domo_contracts.values import clipped
from domo_train.forges.interface import Merge
from domo_train.landings import pushing
from domo_train.landings.moves import is_resumed
from domo_train.landings.pulls import wording
from domo_train.landings.pulls.decisions import asks_for_review, review_state
from domo_train.landings.screening import Secrets
from domo_train.landings.trip import Stalled, Trip

_UNCHECKED_TREE = "The tree that the merge left on the base is not the one that the train had checked."


async def await_forge(trip: Trip) -> None:
    await _stall(trip, "The forge has not said whether the pull request can be merged.")


async def _stall(trip: Trip, detail: str) -> None:
    if trip.seen.patient and not trip.in_doubt and not trip.landing.obstacle:
        await trip.move_to(Stage.CHECKING)  # It keeps its turn.
    raise Stalled(detail)


async def merge(trip: Trip) -> None:
    link, candidate, rules, reviews = trip.landing.pull, trip.landing.candidate, trip.seen.rules, trip.seen.reviews
    assert link
    assert candidate
    assert rules
    assert reviews
    message = wording.merge_message((await Secrets.of(trip.train, trip.project)).out_of(trip.request))
    was_in_doubt = trip.in_doubt
    async with trip.forge() as forge:
        if not await pushing.get_leave(trip):
            return
        try:
            result = await forge.merge(link.number, candidate, rules, message)
        except RateLimited:
            if not was_in_doubt:  # So that it can be cancelled while it waits.
                await trip.move_to(Stage.CHECKING)
            raise
        except RepositoryUnusable:
            trip.in_doubt = was_in_doubt
            raise

    # A refusal may also mean that an earlier call, whose reply was lost, has gone through. The base tells.
    trip.in_doubt = result.outcome in (Merge.MERGED, Merge.UNKNOWN)
    if await pushing.has_moved(trip):
        return
    said = f"\nIt said: {clipped(result.said, 1500)}" if result.said else ""
    if trip.in_doubt:
        raise Stalled(f"It is not known whether {link.url} was merged.{said}")
    if result.outcome is not Merge.REFUSED:
        await _stall(trip, f"The forge is not ready to merge {link.url}.{said}")
    if not asks_for_review(result.said):
        raise RepositoryUnusable(f"The forge refuses to merge {link.url}. Check the base's protection.{said}")
    await trip.move_to(Stage.REVIEWING, unapproved=review_state(reviews, trip.request))


async def record_merge(trip: Trip) -> None:
    """The pull request is merged, and the base has never had the candidate's tree."""
    landing, tip = trip.landing, trip.seen.base_commit
    assert landing.pull
    assert tip
    async with trip.forge() as forge:
        named = await forge.merged_as(landing.pull.number)
    commit = named and await trip.repository.commit(named)
    if not commit or not await trip.repository.contains(tip, commit):
        trip.in_doubt = landing.stage is Stage.PUSHING and trip.seen.patient
        raise Stalled(f"{landing.pull.url} is merged, but {trip.project.base} does not have that merge.")
    if landing.push_begun and not is_resumed(landing, trip.request):
        await trip.note(halted_at=trip.request.retries)
        trip.in_doubt = True
        raise RepositoryUnusable(
            f"The forge merged {landing.pull.url} as {commit[:12]}, whose tree was never checked.\n"
            f"Its protection did not keep {trip.project.base} from moving first. Test {trip.project.base}, make sure "
            "that the token cannot bypass the protection, and resume the queue to close it as landed."
        )
    by_hand = not landing.push_begun
    await trip.move_to(Stage.LANDED, landed_commit=commit, by_hand=by_hand, reasons=(_UNCHECKED_TREE,))
