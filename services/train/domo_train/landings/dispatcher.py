"""Reconciles the landings with the engine's requests.

Each project's landings are taken in turn by one task, so a slow remote holds up no other project. All that is kept
in memory is when to try an obstacle again or to poll a forge: after a restart, that is at once.
"""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from domo_contracts.errors import LeaseLost, Unavailable
from domo_contracts.events import Event
from domo_contracts.landings import LIST_LANDING_REQUESTS, LandingRequest, LandingResumed, Stage
from domo_contracts.projects import ProjectChanged
from domo_contracts.queue_events import (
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
from domo_contracts.waivers import QueueWaived
from domo_runtime.disks import full_disk_as_outage
from domo_runtime.loops import Loop, Tasks
from domo_train.landings.driver import Rest, drive
from domo_train.landings.leadership import Leadership
from domo_train.landings.ledger import Entry, Ledger
from domo_train.landings.moves import FINAL, holds_the_track
from domo_train.landings.pulls.sweeping import Sweeper
from domo_train.landings.records import Landing
from domo_train.landings.trip import Trip
from domo_train.service import Train

log = structlog.get_logger(__name__)

_WAKING: tuple[type[Event], ...] = (
    *(QueueReady, QueueConfirmed, QueueHeld, QueueReleased, QueueEdited, QueueReopened, QueueClosed),
    *(QueueAccepted, QueueWaived, LandingResumed, RunEnded, ProjectChanged, SettingsChanged),
)
_TIMER_SECONDS = 30
_GATHER_SECONDS = 0.02
_STANDBY_SECONDS = 2
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2, 60
_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 1, 30
_PATIENCE = 5
"""Passes in a row in which a forge may stall, which take half a minute."""


@dataclass(frozen=True)
class _Revisit:
    at: float
    delay: float
    stalls: int
    request: LandingRequest
    landing: Landing
    vault_changes: int


class Dispatcher:
    def __init__(self, train: Train, leadership: Leadership, tasks: Tasks) -> None:
        self._train = train
        self._leadership = leadership
        self._tasks = tasks
        self._busy: set[int] = set()
        self._missed: set[int] = set()
        """Projects that were busy when something happened."""
        self._revisits: dict[tuple[int, int], _Revisit] = {}
        self._vault_changes = 0
        self._loop = Loop("landings", self._tick, every=_TIMER_SECONDS, gather=_GATHER_SECONDS)

    async def start(self) -> None:
        for event in _WAKING:
            await self._train.bus.watch(event.subject(), self._loop.wake)
        for event in (VaultUnlocked, SecretSaved):
            await self._train.bus.watch(event.subject(), self._vault_changed)
        sweeper = Sweeper(self._train).loop
        await self._train.bus.watch(QueueClosed.subject(), sweeper.wake)
        self._tasks.start(self._loop.run())
        self._tasks.start(sweeper.run())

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
        self._revisits = {key: revisit for key, revisit in self._revisits.items() if key in listed}
        projects: dict[int, list[LandingRequest]] = defaultdict(list)
        for request in requests:
            projects[request.project.id].append(request)
        for project_id in projects.keys() - busy:
            self._busy.add(project_id)
            self._tasks.start(self._serve(project_id, projects[project_id]))
        return None

    async def _serve(self, project_id: int, requests: list[LandingRequest]) -> None:
        try:
            with full_disk_as_outage():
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
        ledger = await Ledger.of(self._train, requests)
        for entry in ledger.entries:
            # What became of a push is found out first. Its queues cannot be cancelled, so its batch is whole.
            if entry.landing.stage is Stage.CHECKING:
                await ledger.break_up_if_spoilt(entry)
        # Whichever is pushing or checking goes on first, wherever it stands in the order.
        ledger.entries.sort(key=_precedence)
        turn = True
        for entry in ledger.entries:
            try:
                if not entry.follows:
                    await self._take(Trip(self._train, self._leadership, repository, ledger, entry), turn=turn)
                await ledger.report([entry])
            except LeaseLost:
                self._missed.add(project_id)  # This pass is out of date, and no event need say so.
                if entry.landing.batch:  # A member has left. The next pass sees which, and keeps the others in order.
                    return
                continue
            except Unavailable:
                raise
            except Exception:  # A fault of ours with one landing must not hold up the rest.
                log.exception("landing failed", queue=entry.landing.queue)
                continue
            turn = turn and not holds_the_track(entry.landing, entry.request)

    async def _take(self, trip: Trip, *, turn: bool) -> None:
        request, vault_changes = trip.request, self._vault_changes
        key = (request.queue, request.attempt)
        if last := self._revisits.get(key):
            vault_changed = vault_changes != last.vault_changes
            if request.retries != last.request.retries or (vault_changed and trip.landing.vault_locked):
                # The operator has acted on the obstacle: it is not shown again unless it is met again.
                await trip.note(obstacle=None, vault_locked=False)
                last = None
            elif vault_changed or _asked(request) != _asked(last.request) or trip.landing != last.landing:
                last = None
            elif time.monotonic() < last.at:
                return
        stalls = last.stalls if last else 0
        if rest := await drive(trip, turn=turn, patient=stalls < _PATIENCE):
            delay, stalls = _delay(rest, trip.landing, last), stalls + 1 if rest is Rest.STALLED else 0
            self._revisits[key] = _Revisit(
                time.monotonic() + delay, delay, stalls, request, trip.landing, vault_changes
            )
            self._wake_in(delay)
        elif trip.landing.obstacle is None:
            self._revisits.pop(key, None)


def _precedence(entry: Entry) -> tuple[bool, bool, bool]:
    under_way = holds_the_track(entry.landing, entry.request)
    return entry.landing.stage is not Stage.PUSHING, not under_way, entry.follows and entry.landing.stage not in FINAL


def _asked(request: LandingRequest) -> LandingRequest:
    """Without the echo of the train's own reports."""
    return request.model_copy(update={"status": None})


def _delay(rest: Rest, landing: Landing, last: _Revisit | None) -> float:
    if rest is Rest.LIMITED and landing.limited_until:
        return max(0, (landing.limited_until - datetime.now(UTC)).total_seconds())
    if rest is Rest.OBSTRUCTED:
        return min(max(2 * last.delay if last else 0, _FIRST_RETRY_SECONDS), _LAST_RETRY_SECONDS)
    if last is None or last.landing.status != landing.status or (rest is Rest.STALLED and not last.stalls):
        return _FIRST_POLL_SECONDS
    longest = _LAST_POLL_SECONDS if landing.stage is Stage.CHECKING else _LAST_RETRY_SECONDS
    return min(max(2 * last.delay, _FIRST_POLL_SECONDS), longest)
