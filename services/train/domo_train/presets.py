"""Finds the package ecosystems that a project's base uses, by the names of its files."""

import asyncio
from functools import partial

from domo_contracts.ecosystems import presets_for
from domo_contracts.egress import FIND_PRESETS, FoundPresets, PresetsQuery
from domo_contracts.errors import DomoError
from domo_contracts.projects import Project
from domo_contracts.repositories import base_ref
from domo_runtime.bus import Incoming
from domo_runtime.disks import full_disk_as_outage
from domo_runtime.loops import Tasks
from domo_train.repositories.store import Repository, shown
from domo_train.service import Train


class PresetFinder:
    def __init__(self, train: Train, tasks: Tasks) -> None:
        self._train = train
        self._tasks = tasks
        self._fetches: dict[int, asyncio.Task[str | None]] = {}
        self._latest: dict[int, tuple[str, FoundPresets]] = {}
        """By project, with the commit that was read. A live page asks again at every event."""

    async def start(self) -> None:
        await self._train.bus.serve(FIND_PRESETS, self._find)

    async def _find(self, _: Incoming, query: PresetsQuery) -> FoundPresets:
        project = query.project
        repository = await self._train.repositories.of(project.id)
        read_tip = partial(repository.commit, base_ref(project.base))
        problem = None
        if (tip := await read_tip()) is None:
            problem = await self._first_fetch(project, repository, query.wait)
            tip = await read_tip()
        if tip is None:
            return FoundPresets(problem=problem)
        if project.id not in self._latest or self._latest[project.id][0] != tip:
            files = await asyncio.to_thread(presets_for, map(shown, await repository.paths(tip)))
            self._latest[project.id] = tip, FoundPresets(files=files)
        return self._latest[project.id][1]

    async def _first_fetch(self, project: Project, repository: Repository, seconds: int) -> str | None:
        """What stands in its way. It goes on after the wait, and saves the project's first run the time."""
        if project.id not in self._fetches:
            self._fetches[project.id] = self._tasks.start(self._fetch(project, repository))
        done, _ = await asyncio.wait([self._fetches[project.id]], timeout=seconds)
        return done.pop().result() if done else "The repository is still being fetched."

    async def _fetch(self, project: Project, repository: Repository) -> str | None:
        try:
            with full_disk_as_outage():
                async with self._train.remotes.connect(project, repository) as connection:
                    await connection.fetch(repository, project.base)
        except DomoError as error:
            return error.detail
        finally:
            del self._fetches[project.id]
        return None
