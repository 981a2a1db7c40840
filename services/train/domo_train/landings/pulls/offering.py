"""The moves on a queue's branch and its pull request. Each can be repeated after a crash at any point."""

from dataclasses import replace

from domo_contracts.landings import PullLink, Stage
from domo_train.forges.interface import Forge, PullRequest, PullState
from domo_train.landings.moves import Branch
from domo_train.landings.pulls import wording
from domo_train.landings.records import Landing
from domo_train.landings.screening import Secrets
from domo_train.landings.trip import Trip


async def pull_of(forge: Forge, landing: Landing, base: str) -> PullRequest | None:
    if landing.pull and (noted := await forge.pull_at(landing.pull)):
        return noted
    # The train may have died before it noted the one that it opened. An old one from a branch of that name is not it.
    pull = await forge.find_pull(landing.branch, base)
    if pull is None or pull.state is PullState.OPEN:
        return pull
    return pull if pull.head in landing.offered and pull.number > (landing.dropped_pull or 0) else None


async def read_pull(trip: Trip) -> None:
    async with trip.remote() as remote:
        commit = await remote.branch(trip.landing.branch)
    async with trip.forge() as forge:
        pull = await pull_of(forge, trip.landing, trip.project.base)
    trip.see(branch=Branch(commit, pull))
    if pull and trip.landing.offered:
        await trip.note(pull=PullLink(number=pull.number, url=pull.url))
    if pull and pull.state is PullState.MERGED:
        trip.see(base_commit=None)


async def offer(trip: Trip) -> None:
    landing, branch = trip.landing, trip.seen.branch
    assert branch
    assert landing.base_commit
    assert landing.candidate
    if not landing.is_offered:
        await trip.note(offered=(*landing.offered, landing.candidate))
    trip.entry.heard = None  # The report fails if the queue has been cancelled since the pass began.
    await trip.ledger.report([trip.entry])
    async with trip.remote() as remote:
        await remote.push_large_files(trip.repository, landing.queue, landing.base_commit, landing.candidate)
        await remote.move_branch(landing.branch, branch.commit, landing.candidate)
    trip.see(branch=replace(branch, commit=landing.candidate))


async def describe(trip: Trip) -> None:
    """Opens the pull request, or brings its text up to date: once in an attempt, so that people's edits stay."""
    branch = trip.seen.branch
    assert branch
    request = (await Secrets.of(trip.train, trip.project)).out_of(trip.request)
    title, body = wording.title(request), wording.body(request)
    async with trip.forge() as forge:
        pull = branch.pull or await forge.open_pull(trip.landing.branch, trip.project.base, title, body)
        if (pull.title, pull.body) != (title, body):
            await forge.edit_pull(pull.number, title, body)
    trip.see(branch=replace(branch, pull=pull))
    await trip.note(pull=PullLink(number=pull.number, url=pull.url), described=True)


async def drop_pull(trip: Trip) -> None:
    assert trip.seen.branch
    assert trip.seen.branch.pull
    dropped = trip.seen.branch.pull.number
    await trip.move_to(Stage.QUEUED, pull=None, dropped_pull=dropped, described=False, halted_at=None, deadline=None)
    trip.look_afresh()
