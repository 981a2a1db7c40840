"""The record of each landing. A change commits with its event."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert

from domo_contracts.errors import LeaseLost
from domo_contracts.landings import (
    LandingMoved,
    LandingRequest,
    LandingStatus,
    Obstacle,
    PullLink,
    RequiredCheck,
    Stage,
)
from domo_runtime.database import Tx
from domo_train.models import LandingRow


@dataclass(frozen=True)
class Landing:
    """`LandingStatus` explains the fields that the two share."""

    queue: int
    attempt: int
    project_id: int
    head: str
    stage: Stage = Stage.QUEUED
    recipe: str | None = None
    """Identifies the settings with which the candidate was built."""
    base_commit: str | None = None
    candidate: str | None = None
    tree: str | None = None
    patch: str | None = None
    protected: tuple[str, ...] = ()
    head_tree: str | None = None
    """Set if the head came audited or confirmed, and the candidate keeps its patch."""
    confirmed_tree: str | None = None
    audited_tree: str | None = None

    check_run: int | None = None
    unchecked: bool = False
    retried: bool = False
    batch: tuple[int, ...] = ()
    suspect: bool = False

    offered: tuple[str, ...] = ()
    """What the train has pushed to the queue's branch, each stored before its push. It replaces no other commit."""
    pull: PullLink | None = None
    dropped_pull: int | None = None
    """The last pull request that was given up. It is not taken up again."""
    described: bool = False
    """The pull request has this attempt's briefs."""
    checks: tuple[RequiredCheck, ...] = ()
    deadline: datetime | None = None
    rerun: tuple[int, ...] = ()
    """The failed runs of the forge's checks that it has been asked to repeat."""
    log: str = ""
    """Of the forge's checks that failed."""
    unapproved: str | None = None
    """Identifies the reviews with which the forge refused to merge."""
    halted_at: int | None = None
    """The request's `retries` when something was found that only the operator may pass over."""
    limited_until: datetime | None = None

    push_begun: bool = False
    """Stored before the base is first moved. From then on, finding the candidate on it proves that it landed."""
    landed_commit: str | None = None
    by_hand: bool = False
    conflicts: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    obstacle: str | None = None
    vault_locked: bool = False
    version: int = 0
    """Rises with each change, so that a train which has been replaced can make none."""

    @property
    def status(self) -> LandingStatus:
        shared = {name: getattr(self, name) for name in LandingStatus.model_fields if name != "obstacle"}
        obstacle = Obstacle(detail=self.obstacle, vault_locked=self.vault_locked) if self.obstacle else None
        return LandingStatus(**shared, obstacle=obstacle)

    @property
    def event(self) -> LandingMoved:
        return LandingMoved(
            queue=self.queue,
            attempt=self.attempt,
            status=self.status,
            tree=self.tree,
            confirmed_tree=self.confirmed_tree,
            audited_tree=self.audited_tree,
            check_run=self.check_run,
        )

    @property
    def branch(self) -> str:
        """On a forge."""
        return f"domo/{self.queue}"

    @property
    def is_offered(self) -> bool:
        return self.candidate in self.offered

    def at(self, stage: Stage) -> "Landing":
        """At that stage, with nothing in its way."""
        return replace(self, stage=stage, obstacle=None, vault_locked=False)

    def without_candidate(self) -> "Landing":
        """Only what outlasts a rebuild."""
        kept = ("retried", "suspect", "offered", "pull", "dropped_pull", "described", "confirmed_tree", "version")
        key = (self.queue, self.attempt, self.project_id, self.head)
        return Landing(*key, **{name: getattr(self, name) for name in kept})


@cache
def _adapter() -> TypeAdapter[Landing]:
    return TypeAdapter(Landing)


def _landing(row: LandingRow) -> Landing:
    return _adapter().validate_python({field.name: getattr(row, field.name) for field in fields(Landing)})


def _columns(landing: Landing) -> dict[str, Any]:
    return {**_adapter().dump_python(landing), "unswept": bool(landing.offered)}


async def of_requests(tx: Tx, requests: Sequence[LandingRequest]) -> list[Landing]:
    attempts = {request.queue: request.attempt for request in requests}
    rows = await tx.scalars(select(LandingRow).where(LandingRow.queue.in_(attempts)).order_by(LandingRow.attempt))
    last = {row.queue: _landing(row) for row in rows if row.attempt <= attempts[row.queue]}
    return [await _of_request(tx, request, last.get(request.queue)) for request in requests]


async def _of_request(tx: Tx, request: LandingRequest, last: Landing | None) -> Landing:
    """Made when the request is first seen. It goes on with the branch and the pull request of the attempt before."""
    if last and last.attempt == request.attempt:
        return last
    landing = Landing(request.queue, request.attempt, request.project.id, request.head)
    if last:
        landing = replace(landing, offered=last.offered, pull=last.pull, dropped_pull=last.dropped_pull)
    await tx.execute(insert(LandingRow).values(_columns(landing)))
    tx.emit(landing.event)
    return landing


async def latest(tx: Tx, queue: int, head: str) -> Landing | None:
    query = select(LandingRow).filter_by(queue=queue, head=head).order_by(LandingRow.attempt.desc())
    row = await tx.scalar(query.limit(1))
    return _landing(row) if row else None


async def landed(tx: Tx, project_id: int, queue: int | None, commit: str | None = None) -> list[Landing]:
    """That queue's landing, and any that landed as that commit. Oldest first."""
    either = LandingRow.queue == queue
    if commit:
        either |= LandingRow.landed_commit == commit
    query = select(LandingRow).filter_by(project_id=project_id, stage=Stage.LANDED).where(either)
    return [_landing(row) for row in await tx.scalars(query.order_by(LandingRow.moved_at, LandingRow.queue))]


async def save(tx: Tx, landing: Landing, *, announce: bool) -> Landing:
    saved = replace(landing, version=landing.version + 1)
    changed = await tx.scalar(
        update(LandingRow)
        .filter_by(queue=landing.queue, attempt=landing.attempt, version=landing.version)
        .values(_columns(saved) | {"moved_at": func.now()})
        .returning(LandingRow.queue)
    )
    if changed is None:
        raise LeaseLost(f"Another train has taken over the landing of queue {landing.queue}.")
    if announce:
        tx.emit(saved.event)
    return saved


async def unswept(tx: Tx) -> list[Landing]:
    """The last attempt of each queue that may have left something on a forge."""
    rows = await tx.scalars(select(LandingRow).where(LandingRow.unswept).order_by(LandingRow.attempt))
    return [_landing(row) for row in {row.queue: row for row in rows}.values()]


async def mark_swept(tx: Tx, landing: Landing) -> None:
    """Unless it has changed since it was read."""
    unchanged = (LandingRow.attempt < landing.attempt) | (LandingRow.version == landing.version)
    await tx.execute(update(LandingRow).filter_by(queue=landing.queue).where(unchanged).values(unswept=False))
