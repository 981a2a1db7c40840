"""The record of each landing. A change commits with its event."""

from dataclasses import asdict, dataclass, fields, replace

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert

from domo_contracts.errors import LeaseLost
from domo_contracts.landings import LandingMoved, LandingRequest, LandingStatus, Obstacle, Stage
from domo_runtime.database import Tx
from domo_train.models import LandingRow


@dataclass(frozen=True)
class Landing:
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
    confirmed_tree: str | None = None
    check_run: int | None = None
    unchecked: bool = False
    push_begun: bool = False
    """Stored before the candidate is first pushed. From then on, finding it on the base proves that it landed."""
    conflicts: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    obstacle: str | None = None
    vault_locked: bool = False
    version: int = 0
    """Rises with each change, so that a train which has been replaced can make none."""

    @property
    def status(self) -> LandingStatus:
        return LandingStatus(
            stage=self.stage,
            base_commit=self.base_commit,
            candidate=self.candidate,
            patch=self.patch,
            unchecked=self.unchecked,
            conflicts=self.conflicts,
            reasons=self.reasons,
            obstacle=Obstacle(detail=self.obstacle, vault_locked=self.vault_locked) if self.obstacle else None,
        )

    @property
    def event(self) -> LandingMoved:
        return LandingMoved(
            queue=self.queue,
            attempt=self.attempt,
            status=self.status,
            tree=self.tree,
            confirmed_tree=self.confirmed_tree,
            check_run=self.check_run,
        )

    def at(self, stage: Stage) -> "Landing":
        """At that stage, with nothing in its way."""
        return replace(self, stage=stage, obstacle=None, vault_locked=False)


def _landing(row: LandingRow) -> Landing:
    values = {field.name: getattr(row, field.name) for field in fields(Landing)}
    return replace(
        Landing(**values), stage=Stage(row.stage), conflicts=tuple(row.conflicts), reasons=tuple(row.reasons)
    )


async def of_request(tx: Tx, request: LandingRequest) -> Landing:
    """Made when the request is first seen."""
    if row := await tx.get(LandingRow, (request.queue, request.attempt)):
        return _landing(row)
    landing = Landing(request.queue, request.attempt, request.project.id, request.head)
    await tx.execute(insert(LandingRow).values(asdict(landing)))
    tx.emit(landing.event)
    return landing


async def latest(tx: Tx, queue: int, head: str) -> Landing | None:
    attempts = select(LandingRow).where(LandingRow.queue == queue, LandingRow.head == head)
    row = await tx.scalar(attempts.order_by(LandingRow.attempt.desc()).limit(1))
    return _landing(row) if row else None


async def save(tx: Tx, landing: Landing, *, announce: bool) -> Landing:
    saved = replace(landing, version=landing.version + 1)
    changed = await tx.scalar(
        update(LandingRow)
        .filter_by(queue=landing.queue, attempt=landing.attempt, version=landing.version)
        .values(asdict(saved) | {"moved_at": func.now()})
        .returning(LandingRow.queue)
    )
    if changed is None:
        raise LeaseLost(f"Another train has taken over the landing of queue {landing.queue}.")
    if announce:
        tx.emit(saved.event)
    return saved
