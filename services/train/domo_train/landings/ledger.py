"""A project's landings during one pass: their requests, their records, and what the engine has heard of each.

Each change is stored before it is reported, and reported until the engine lists it, so the train may die between any
two lines. The one exception is `PUSHING`, which the engine must allow before it is stored.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import structlog

from domo_contracts.errors import WrongState
from domo_contracts.landings import REPORT_LANDING, LandingReport, LandingRequest, LandingStatus, Stage
from domo_train.landings import batches, records
from domo_train.landings.moves import came_confirmed, is_confirmed
from domo_train.landings.records import Landing
from domo_train.service import Train

log = structlog.get_logger(__name__)


class Entry:
    def __init__(self, request: LandingRequest, landing: Landing) -> None:
        self.request = request
        self.landing = landing
        self.heard: LandingStatus | None = request.status
        self.announced = landing.event

    @property
    def follows(self) -> bool:
        """It is in a batch that another landing leads."""
        return self.landing.batch[:1] not in ((), (self.landing.queue,))


def completed(landing: Landing, request: LandingRequest) -> Landing:
    """With the facts that follow from the request."""
    project, confirmed_tree = request.project, None
    if is_confirmed(landing, request):
        confirmed_tree = landing.confirmed_tree or landing.tree
    elif came_confirmed(landing, request):
        confirmed_tree = landing.head_tree
    check_run = landing.check_run if project.check else None
    unchecked = not (project.is_checked or landing.checks)
    return replace(landing, unchecked=unchecked, confirmed_tree=confirmed_tree, check_run=check_run)


class Ledger:
    def __init__(self, train: Train, entries: list[Entry]) -> None:
        self._train = train
        self.entries = entries

    @staticmethod
    async def of(train: Train, requests: Sequence[LandingRequest]) -> "Ledger":
        async with train.database.begin() as tx:
            return Ledger(train, list(map(Entry, requests, await records.of_requests(tx, requests))))

    def members(self, entry: Entry) -> list[Entry]:
        """Of its batch, in order, as far as they are listed. Without a batch, just itself."""
        if not (batch := entry.landing.batch):
            return [entry]
        found = (each for each in self.entries if each.landing.batch == batch)
        return sorted(found, key=lambda each: batch.index(each.landing.queue))

    async def break_up_if_spoilt(self, entry: Entry) -> bool:
        """A batch does not outlast the cancelling, pausing or reopening of a member, nor a change of its settings."""
        members = self.members(entry)
        if not entry.landing.batch or batches.is_intact([(each.landing, each.request) for each in members]):
            return False
        await self.store({each: batches.released(each.landing) for each in members})
        return True

    async def store(self, changes: Mapping[Entry, Landing], *, quietly: bool = False) -> None:
        """All or none, so that the members of a batch never disagree."""
        due = {}
        for entry, landing in changes.items():
            # What is pushed or has landed keeps the settings of that time.
            due[entry] = (
                landing if landing.stage in (Stage.PUSHING, Stage.LANDED) else completed(landing, entry.request)
            )
        if not (due := {entry: landing for entry, landing in due.items() if landing != entry.landing}):
            return
        news = {entry for entry, landing in due.items() if not quietly and landing.event != entry.announced}
        async with self._train.database.begin() as tx:
            saved = {entry: await records.save(tx, landing, announce=entry in news) for entry, landing in due.items()}
        for entry, landing in saved.items():
            entry.landing = landing
            if entry in news:
                entry.announced = landing.event
                log.info("landing moved", queue=landing.queue, stage=landing.stage, obstacle=landing.obstacle)

    async def report(self, entries: Iterable[Entry]) -> None:
        """Raises `LeaseLost` if an attempt is over."""
        for entry in entries:
            with suppress(WrongState):  # A push in doubt, of a paused queue. The engine has heard `PUSHING` before.
                await self.tell(entry, entry.landing)

    async def tell(self, entry: Entry, landing: Landing) -> None:
        if (status := landing.status) != entry.heard:
            report = LandingReport(queue=landing.queue, attempt=landing.attempt, status=status, log=landing.log)
            await self._train.bus.call(REPORT_LANDING, report)
            entry.heard = status
