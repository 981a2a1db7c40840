"""Clears the forge of what closed queues have left: it closes the pull request, and deletes the branch.

This follows the landing rather than being a part of it, so it serves cancelled queues too, and a forge that is out of
reach just then holds up nothing. The commits stay in the train's repository.
"""

import time
from dataclasses import dataclass

import structlog

from domo_contracts.errors import Forbidden, RateLimited, RepositoryUnusable, Unavailable, VaultLocked
from domo_contracts.landings import LIST_CLOSED, QueueIds
from domo_contracts.projects import Project
from domo_runtime.loops import Loop
from domo_train.forges.interface import PullState
from domo_train.landings import records
from domo_train.landings.pulls.offering import pull_of
from domo_train.landings.records import Landing
from domo_train.service import Train

log = structlog.get_logger(__name__)

_TIMER_SECONDS = 300
_FIRST_DELAY, _LAST_DELAY = 1, 3600
_GRACE_SECONDS = 8
"""A forge takes a moment to notice that a push has merged a pull request. Closed sooner, it would show as rejected."""


@dataclass(frozen=True)
class _Later:
    at: float
    delay: float


class Sweeper:
    def __init__(self, train: Train) -> None:
        self._train = train
        self._later: dict[int, _Later] = {}
        self.loop = Loop("sweeping", self._tick, every=_TIMER_SECONDS)

    async def _tick(self) -> float | None:
        async with self._train.database.begin() as tx:
            landings = {landing.queue: landing for landing in await records.unswept(tx)}
        if not landings:
            return None
        closed = (await self._train.bus.call(LIST_CLOSED, QueueIds(items=list(landings)))).items
        self._later = {item.queue: self._later[item.queue] for item in closed if item.queue in self._later}
        for item in closed:
            await self._try(landings[item.queue], item.project)
        return min((max(0, later.at - time.monotonic()) for later in self._later.values()), default=None)

    async def _try(self, landing: Landing, project: Project | None) -> None:
        later = self._later.get(landing.queue)
        if later and time.monotonic() < later.at:
            return
        delay = min(2 * later.delay, _LAST_DELAY) if later else _FIRST_DELAY
        try:
            if project is None or not project.by_pull_request or await self._sweep(landing, project, delay):
                async with self._train.database.begin() as tx:
                    await records.mark_swept(tx, landing)
                self._later.pop(landing.queue, None)
                return
        except RateLimited as error:
            delay = max(delay, error.members["retry_after"])
        except (RepositoryUnusable, Forbidden, VaultLocked) as error:
            log.warning("branch left on the forge", queue=landing.queue, cause=error.detail)
        except Unavailable:
            raise
        except Exception:  # A fault of ours with one branch must not keep the others there.
            log.exception("sweeping failed", queue=landing.queue)
        self._later[landing.queue] = _Later(time.monotonic() + delay, delay)

    async def _sweep(self, landing: Landing, project: Project, delay: float) -> bool:
        """Whether that is done. A branch with somebody else's commits stays, and so does its pull request."""
        repository = await self._train.repositories.of(project.id)
        async with self._train.remotes.connect(project, repository) as remote:
            commit = await remote.branch(landing.branch)
            if commit not in (None, *landing.offered):
                return True
            async with self._train.forges.connect(project) as forge:
                pull = await pull_of(forge, landing, project.base)
                if pull and pull.state is PullState.OPEN:
                    if pull.base != project.base:
                        return True
                    landed = landing.landed_commit
                    if landed and not await forge.mark_merged(pull.number, landed) and delay <= _GRACE_SECONDS:
                        return False
                    await forge.close_pull(pull.number)
            if commit:
                await remote.move_branch(landing.branch, commit, None)
        return True
