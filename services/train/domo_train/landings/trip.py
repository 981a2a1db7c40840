"""One landing's way through a pass, with the batch that it leads: what it has seen, and how its changes are stored."""

from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import Any

from domo_contracts.landings import LandingRequest, Stage
from domo_contracts.projects import Project
from domo_train.forges.interface import Forge
from domo_train.landings import batches, candidates
from domo_train.landings.leadership import Leadership
from domo_train.landings.ledger import Entry, Ledger
from domo_train.landings.moves import Seen
from domo_train.landings.records import Landing
from domo_train.remotes.connection import Connection
from domo_train.repositories.store import Repository
from domo_train.service import Train


class Stalled(Exception):
    """The forge is undecided or out of reach. That is an obstacle only if it lasts. Its text names the cause."""


class Trip:
    def __init__(
        self, train: Train, leadership: Leadership, repository: Repository, ledger: Ledger, entry: Entry
    ) -> None:
        self.train = train
        self.leadership = leadership
        self.repository = repository
        self.ledger = ledger
        self.entry = entry
        self.seen = Seen(turn=False, recipe=candidates.recipe(entry.request))
        self.in_doubt = entry.landing.stage is Stage.PUSHING
        """A push or a merge may have moved the base, or may yet."""

    @property
    def landing(self) -> Landing:
        return self.entry.landing

    @property
    def request(self) -> LandingRequest:
        return self.entry.request

    @property
    def project(self) -> Project:
        return self.entry.request.project

    @property
    def members(self) -> list[Entry]:
        return self.ledger.members(self.entry)

    @property
    def last(self) -> Landing:
        """The one whose candidate is checked and pushed."""
        return self.members[-1].landing

    @property
    def company(self) -> list[Entry]:
        """The landings behind it that may join it."""
        behind = self.ledger.entries[self.ledger.entries.index(self.entry) + 1 :]
        return [each for each in behind if batches.may_join(self.landing, each.landing, each.request)]

    def remote(self) -> AbstractAsyncContextManager[Connection]:
        return self.train.remotes.connect(self.project, self.repository)

    def forge(self) -> AbstractAsyncContextManager[Forge]:
        return self.train.forges.connect(self.project)

    def see(self, **facts: Any) -> None:
        self.seen = replace(self.seen, **facts)

    def look_afresh(self) -> None:
        """Forget all that was seen."""
        recipe = candidates.recipe(self.request)
        self.seen = Seen(self.seen.turn, recipe, company=bool(self.company), patient=self.seen.patient)

    async def note(self, **facts: Any) -> None:
        """Store facts that leave the stage as it is."""
        await self.ledger.store({self.entry: replace(self.landing, **facts)})

    async def move_to(self, stage: Stage, **facts: Any) -> None:
        await self.store(replace(self.landing.at(stage), **facts))

    async def store(self, landing: Landing) -> None:
        """A batch holds together while it is checked or pushed. Anything else releases its members."""
        if landing.stage is not Stage.PUSHING:
            self.in_doubt = False
            # On a forge the offer proves a landing, and `push_begun` is left to say whose merge it was.
            if landing.is_offered and landing.stage is not Stage.LANDED:
                landing = replace(landing, push_begun=False)
        followers = self.members[1:]
        if landing.batch and landing.stage in (Stage.CHECKING, Stage.PUSHING):
            changes = {
                each: replace(each.landing, stage=landing.stage, check_run=landing.check_run) for each in followers
            }
        else:
            changes = {each: batches.released(each.landing) for each in followers}
            if landing.batch:
                landing = replace(batches.released(landing), stage=landing.stage)
        await self.ledger.store({self.entry: landing, **changes})

    async def obstruct(self, detail: str, *, locked: bool = False) -> None:
        # Only the first line names the cause. Git's words after it may differ each time, by a duration or a date.
        known = self.landing.obstacle
        if known and known.partition("\n")[0] == detail.partition("\n")[0]:
            detail = known
        stage = Stage.PUSHING if self.in_doubt else Stage.QUEUED
        await self.store(replace(self.landing, stage=stage, obstacle=detail, vault_locked=locked))
