"""The moves on the base: fetching it, getting leave, pushing, and recognising that a push went through."""

from contextlib import suppress
from dataclasses import replace

from domo_contracts.errors import LeaseLost, RepositoryUnusable, VaultLocked, WrongState
from domo_contracts.forges import LandingWay
from domo_contracts.landings import LIST_LANDING_REQUESTS, Stage
from domo_contracts.values import Nothing
from domo_runtime.fault_points import fault_point
from domo_train.forges.interface import PullState
from domo_train.landings import candidates, records
from domo_train.landings.ledger import completed
from domo_train.landings.trip import Trip
from domo_train.remotes.connection import OutcomeUnknown


async def fetch(trip: Trip) -> None:
    async with trip.remote() as remote:
        tip = await remote.fetch(trip.repository, trip.project.base)
    trip.see(base_commit=tip, landed_as=None)
    if tip != trip.landing.base_commit:
        trip.in_doubt = False  # A push that is still under way is good for the old commit only.
        trip.see(landed_as=await _landed_as(trip, tip))
        if (branch := trip.seen.branch) and branch.pull and branch.pull.state is not PullState.MERGED:
            trip.see(branch=None)  # Its merge may be what moved the base.


async def _landed_as(trip: Trip, tip: str) -> str | None:
    landing = trip.last
    if landing.candidate is None:
        return None
    if not landing.is_offered:
        return landing.candidate if await trip.repository.contains(tip, landing.candidate) else None
    # A forge's merge makes commits of its own. What counts is that the base has had the very tree that was checked.
    since = f"{landing.base_commit}..{tip}"
    history = await trip.repository.git("log", "--first-parent", "--reverse", "--format=%H %T", since, "--")
    commit = next((line[:40] for line in history.splitlines() if line[41:] == landing.tree), None)
    if commit is None:
        return None
    async with trip.train.database.begin() as tx:  # Another queue may have made the same change.
        return None if await records.landed(tx, landing.project_id, None, commit) else commit


async def record_landed(trip: Trip) -> None:
    commits = {each: each.landing.candidate for each in trip.members[:-1]} | {trip.members[-1]: trip.seen.landed_as}
    by_hand = not trip.landing.push_begun
    await trip.ledger.store(
        {
            each: replace(each.landing.at(Stage.LANDED), landed_commit=commit, by_hand=by_hand, suspect=False)
            for each, commit in commits.items()
        }
    )


async def rehearse(trip: Trip) -> None:
    """Finds most obstacles before leave is asked for, so that the engine hears of no futile push."""
    if not (trip.seen.rules and trip.seen.rules.way is LandingWay.MERGE):
        base_commit, commit = trip.landing.base_commit, trip.last.candidate
        assert base_commit
        assert commit
        try:
            async with trip.remote() as remote:
                await remote.rehearse(trip.repository, trip.project.base, base_commit, commit)
                for each in trip.members:
                    await remote.push_large_files(trip.repository, each.landing.queue, base_commit, commit)
        except RepositoryUnusable:
            if not await has_moved(trip):
                raise
            return
    await _look_again(trip)


async def publish(trip: Trip) -> None:
    base_commit, commit = trip.landing.base_commit, trip.last.candidate
    assert base_commit
    assert commit
    async with trip.remote() as remote:
        if not await get_leave(trip):
            return
        fault_point("pushing")
        try:
            await remote.push(trip.repository, trip.project.base, base_commit, commit)
        except (RepositoryUnusable, OutcomeUnknown) as failure:
            trip.in_doubt = isinstance(failure, OutcomeUnknown)
            if not await has_moved(trip):
                raise
        else:
            fault_point("pushed")
            trip.see(landed_as=commit)


async def has_moved(trip: Trip) -> bool:
    """The base, as far as can be found out. That explains a failed push, and settles one that is in doubt."""
    with suppress(RepositoryUnusable, VaultLocked):
        await fetch(trip)
    return trip.seen.base_commit != trip.landing.base_commit


async def _look_again(trip: Trip) -> None:
    """The remote may have been slow. What decides on the push is the requests as they are now."""
    requests = await trip.train.bus.call(LIST_LANDING_REQUESTS, Nothing())
    listed = {(request.queue, request.attempt): request for request in requests.items}
    project = trip.project
    for each in trip.members:
        if (request := listed.get((each.landing.queue, each.landing.attempt))) is None:
            raise LeaseLost(f"Queue {each.landing.queue} no longer waits to land.")
        each.request = request
    if await trip.ledger.break_up_if_spoilt(trip.entry):
        trip.in_doubt = False
        trip.look_afresh()
    elif trip.project != project:
        trip.look_afresh()
    else:
        trip.see(recipe=candidates.recipe(trip.request), rehearsed=True)


async def get_leave(trip: Trip) -> bool:
    """From every member of the batch. Those that gave it in vain are told so with the next report."""
    if not await trip.leadership.held():
        raise LeaseLost("Another train does the landings now.")
    pushing = {
        each: completed(replace(each.landing, stage=Stage.PUSHING, push_begun=True), each.request)
        for each in trip.members
    }
    for each, landing in pushing.items():
        each.heard = None  # Leave is asked for each push, whatever the engine has heard.
        try:
            await trip.ledger.tell(each, landing)
        except WrongState:
            each.request = each.request.model_copy(update={"paused": True})
            if await trip.ledger.break_up_if_spoilt(trip.entry):
                trip.in_doubt = False
                trip.look_afresh()
            return False
    # A retry keeps its obstacle and is not announced. If it fails as before, nobody sees a change.
    await trip.ledger.store(pushing, quietly=trip.landing.obstacle is not None)
    trip.in_doubt = True
    return True
