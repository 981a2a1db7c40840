"""The moves up to a verdict: building and screening the candidate, gathering a batch, and the project's check."""

from dataclasses import replace

from domo_contracts.errors import RepositoryUnusable
from domo_contracts.landings import REQUEST_CHECK, CheckRequest, Stage
from domo_contracts.repositories import candidate_ref
from domo_runtime.git import GitFailed
from domo_train.landings import batches, candidates
from domo_train.landings.building import built_on
from domo_train.landings.ledger import Entry
from domo_train.landings.pulls import verdicts
from domo_train.landings.records import Landing
from domo_train.landings.screening import Secrets
from domo_train.landings.trip import Trip


async def build(trip: Trip) -> None:
    base_commit = trip.seen.base_commit
    assert base_commit
    if trip.landing.batch:
        await trip.move_to(Stage.QUEUED)  # Its members are gathered anew.
    landing = await built_on(trip.train, trip.repository, trip.request, trip.landing, base_commit)
    if landing.candidate:
        if not trip.project.check:  # Otherwise it is moved for the check.
            await trip.repository.move(candidate_ref(landing.queue), landing.candidate)
        gathers = trip.company and batches.may_gather(landing, trip.request)
        if (trip.project.check or trip.project.by_pull_request) and not gathers:
            landing = landing.at(Stage.CHECKING)
    await trip.store(landing)
    branch = trip.seen.branch
    trip.look_afresh()
    trip.see(base_commit=base_commit, branch=branch, screened=True)


async def screen(trip: Trip) -> None:
    """The vault may have gained a secret since the candidates were built."""
    secrets, members = await Secrets.of(trip.train, trip.project), trip.members
    for entry in members:
        assert entry.landing.candidate
        if reasons := await secrets.leaked_by(trip.repository, entry.request, entry.landing.candidate):
            refused = replace(entry.landing.without_candidate().at(Stage.REFUSED), reasons=tuple(reasons))
            await trip.ledger.store({each: batches.released(each.landing) for each in members} | {entry: refused})
            trip.look_afresh()
            return
    trip.see(screened=True)


async def gather(trip: Trip) -> None:
    """One that does not fit on those before it is left out, and finds out why in its own turn."""
    company = trip.company
    size = batches.size(trip.landing, trip.request, len(company))
    last = trip.landing
    joined = {trip.entry: last}
    for entry in company:
        if len(joined) < size and (landing := await _stacked(trip, entry, last)):
            joined[entry] = last = landing
    batch = tuple(landing.queue for landing in joined.values()) if len(joined) > 1 else ()
    await trip.ledger.store(
        {entry: replace(landing.at(Stage.CHECKING), batch=batch, check_run=None) for entry, landing in joined.items()}
    )
    trip.see(company=False, screened=False)


async def _stacked(trip: Trip, entry: Entry, below: Landing) -> Landing | None:
    assert below.candidate
    landing = entry.landing
    if (landing.base_commit, landing.recipe) != (below.candidate, candidates.recipe(entry.request)):
        try:
            landing = await built_on(trip.train, trip.repository, entry.request, landing, below.candidate)
        except (RepositoryUnusable, GitFailed):
            return None
    return landing if batches.may_share(landing, entry.request) else None


async def ask_for_check(trip: Trip) -> None:
    last = trip.last
    assert last.candidate
    if last.check_run is None:
        await trip.repository.move(candidate_ref(last.queue), last.candidate)
    await trip.ledger.report(trip.members)
    question = CheckRequest(queue=last.queue, attempt=last.attempt, commit=last.candidate)
    check = await trip.train.bus.call(REQUEST_CHECK, question)
    trip.see(check=check)
    await trip.ledger.store({each: replace(each.landing, check_run=check.run) for each in trip.members})


async def split(trip: Trip) -> None:
    members = trip.members
    suspects = {each: replace(batches.released(each.landing.at(Stage.QUEUED)), suspect=True) for each in members}
    await trip.ledger.store(_cleared(trip) | suspects)
    trip.in_doubt = False
    trip.look_afresh()


async def retry(trip: Trip) -> None:
    if trip.seen.failures and await verdicts.rerun(trip):
        return
    await trip.move_to(Stage.QUEUED, retried=True, recipe=None)  # So it is built again, as another commit.
    trip.look_afresh()


async def turn_red(trip: Trip) -> None:
    log = await verdicts.failure_log(trip) if trip.seen.failures else ""
    cleared = _cleared(trip) if trip.landing.suspect else {}
    await trip.ledger.store(cleared | {trip.entry: replace(trip.landing.at(Stage.RED), suspect=False, log=log)})


def _cleared(trip: Trip) -> dict[Entry, Landing]:
    """The suspects, as they are once the failure has been found elsewhere."""
    waiting = (each for each in trip.ledger.entries if each.landing.stage is Stage.QUEUED)
    return {each: replace(each.landing, suspect=False) for each in waiting if each.landing.suspect}
