"""Reconciles the landings with the engine's requests.

Each project's landings are taken in turn by one task, so a slow remote holds up no other project. All that is kept
in memory is when to try an obstacle again: after a restart, that is at once.
"""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass

import structlog

from domo_contracts.errors import LeaseLost, Unavailable
from domo_contracts.events import Event
from domo_contracts.landings import LIST_LANDING_REQUESTS, LandingRequest
from domo_contracts.projects import ProjectChanged
from domo_contracts.queues import (
    QueueAccepted,
    QueueClosed,
    QueueConfirmed,
    QueueEdited,
    QueueHeld,
    QueueReady,
    QueueReleased,
    QueueReopened,
)
from domo_contracts.runs import RunEnded
from domo_contracts.settings import SettingsChanged
from domo_contracts.values import Nothing
from domo_contracts.vault import SecretSaved, VaultUnlocked
from domo_runtime.loops import Loop, Tasks
from domo_train.landings import records
from domo_train.landings.decisions import holds_the_track
from domo_train.landings.leadership import Leadership
from domo_train.landings.trip import Trip
from domo_train.service import Train

log = structlog.get_logger(__name__)

_WAKING: tuple[type[Event], ...] = (
    *(QueueReady, QueueConfirmed, QueueHeld, QueueReleased, QueueEdited, QueueReopened, QueueClosed),
    *(QueueAccepted, RunEnded, ProjectChanged, SettingsChanged),
)
_TIMER_SECONDS = 30
_STANDBY_SECONDS = 2
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2, 60


@dataclass(frozen=True)
class _Retry:
    at: float
    delay: float
    request: LandingRequest
    vault_changes: int


class Dispatcher:
    def __init__(self, train: Train, leadership: Leadership, tasks: Tasks) -> None:
        self._train = train
        self._leadership = leadership
        self._tasks = tasks
        self._busy: set[int] = set()
        self._missed: set[int] = set()
        """Projects that were busy when something happened."""
        self._retries: dict[tuple[int, int], _Retry] = {}
        self._vault_changes = 0
        self._loop = Loop("landings", self._tick, every=_TIMER_SECONDS)

    async def start(self) -> None:
        for event in _WAKING:
            await self._train.bus.watch(event.subject(), self._loop.wake)
        for event in (VaultUnlocked, SecretSaved):
            await self._train.bus.watch(event.subject(), self._vault_changed)
        self._tasks.start(self._loop.run())

    def _vault_changed(self) -> None:
        self._vault_changes += 1
        self._loop.wake()

    def _wake_in(self, seconds: float) -> None:
        asyncio.get_running_loop().call_later(seconds, self._loop.wake)

    async def _tick(self) -> float | None:
        if not await self._leadership.held():
            return _STANDBY_SECONDS
        # Taken before the list, which may be older than the last reports of a project that is busy now.
        busy = set(self._busy)
        self._missed |= busy
        requests = (await self._train.bus.call(LIST_LANDING_REQUESTS, Nothing())).items
        listed = {(request.queue, request.attempt) for request in requests}
        self._retries = {key: retry for key, retry in self._retries.items() if key in listed}
        projects: dict[int, list[LandingRequest]] = defaultdict(list)
        for request in requests:
            projects[request.project.id].append(request)
        for project_id in projects.keys() - busy:
            self._busy.add(project_id)
            self._tasks.start(self._serve(project_id, projects[project_id]))
        return None

    async def _serve(self, project_id: int, requests: list[LandingRequest]) -> None:
        try:
            await self._take_in_turn(project_id, requests)
        except Unavailable as error:
            log.warning("waiting", loop="landings", cause=error.detail)
            self._wake_in(_FIRST_RETRY_SECONDS)
        finally:
            self._busy.discard(project_id)
            if project_id in self._missed:
                self._missed.discard(project_id)
                self._loop.wake()

    async def _take_in_turn(self, project_id: int, requests: list[LandingRequest]) -> None:
        repository = await self._train.repositories.of(project_id)
        async with self._train.database.begin() as tx:
            pairs = [(await records.of_request(tx, request), request) for request in requests]
        # Whichever is checking goes on first, wherever it stands in the order.
        pairs.sort(key=lambda pair: not holds_the_track(*pair))
        turn = True
        for landing, request in pairs:
            trip = Trip(self._train, self._leadership, repository, request, landing)
            try:
                await self._take(trip, request, turn=turn)
                await trip.report()
            except LeaseLost:
                continue
            except Unavailable:
                raise
            except Exception:  # A fault of ours with one landing must not hold up the rest.
                log.exception("landing failed", queue=request.queue)
                continue
            turn = turn and not holds_the_track(trip.landing, request)

    async def _take(self, trip: Trip, request: LandingRequest, *, turn: bool) -> None:
        key, vault_changes = (request.queue, request.attempt), self._vault_changes
        if retry := self._retries.get(key):
            vault_changed = vault_changes != retry.vault_changes
            if request.retries != retry.request.retries or (vault_changed and trip.landing.vault_locked):
                await trip.forget_obstacle()
                retry = None
            elif vault_changed or request.project != retry.request.project:
                retry = None
            elif time.monotonic() < retry.at:
                return
        if await trip.go(turn=turn):
            delay = min(2 * retry.delay, _LAST_RETRY_SECONDS) if retry else _FIRST_RETRY_SECONDS
            self._retries[key] = _Retry(time.monotonic() + delay, delay, request, vault_changes)
            self._wake_in(delay)
        elif trip.landing.obstacle is None:
            self._retries.pop(key, None)
