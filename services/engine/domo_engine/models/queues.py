"""Queues and their holds."""

import enum
from datetime import datetime
from decimal import Decimal

from sqlalchemy import (
    CheckConstraint,
    ForeignKey,
    Index,
    Sequence,
    literal_column,
    text,
)
from sqlalchemy.orm import Mapped, attribute_keyed_dict, mapped_column, relationship

from domo_contracts import limits
from domo_contracts.agents import Lane
from domo_contracts.budgets import Budget
from domo_contracts.landings import LandingStatus, Waived
from domo_contracts.orders import CheckoutMode, Session
from domo_contracts.projects import LandingMode
from domo_contracts.queues import HoldKind, Outcome, QueueKind, QueueOrigin
from domo_contracts.runs import RunKind, RunState
from domo_engine.models.base import Base, Key, Now
from domo_engine.models.configuration import AgentRow, JobRow, ProjectRow, RoleRow, SandboxRow
from domo_engine.models.runs import LIVE_RUN, RunRow
from domo_engine.models.steps import StepRow


class Phase(enum.StrEnum):
    """A queue's state apart from its holds."""

    PROPOSED = "proposed"
    OPEN = "open"
    LANDING = "landing"
    CLOSED = "closed"


class HoldRow(Base):
    __tablename__ = "holds"

    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"), primary_key=True)
    kind: Mapped[HoldKind] = mapped_column(primary_key=True)
    detail: Mapped[str]


_LANES = {QueueKind.CONVERSATION: Lane.CONVERSATION, QueueKind.CRON: Lane.INTERNAL}
_MODES = {
    QueueKind.WORK: CheckoutMode.BRANCH,
    QueueKind.CONVERSATION: CheckoutMode.BASE,
    QueueKind.CRON: CheckoutMode.THROWAWAY,
}


QUEUE_POSITIONS = Sequence("queue_positions", metadata=Base.metadata)


class QueueRow(Base):
    __tablename__ = "queues"
    __table_args__ = (
        Index("queues_in_order", "position", postgresql_where="phase <> 'closed'"),
        CheckConstraint("(phase = 'closed') = (outcome IS NOT NULL)", name="closed_queue_has_outcome"),
        CheckConstraint("phase IN ('proposed', 'closed') OR steps_cap IS NOT NULL", name="accepted_queue_has_cap"),
        CheckConstraint(
            "phase IN ('proposed', 'closed') OR agent_id IS NOT NULL OR role_name = 'free' OR kind = 'cron'",
            name="accepted_queue_has_agent",
        ),
        CheckConstraint("(kind = 'cron' OR origin = 'cron') = (job_id IS NOT NULL)", name="cron_queue_has_job"),
        Index("one_queue_per_issue", "project_id", "issue", unique=True),
        Index("one_firing_at_a_time", "job_id", unique=True, postgresql_where="kind = 'cron' AND phase <> 'closed'"),
    )

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey(ProjectRow.id), index=True)
    title: Mapped[str]
    kind: Mapped[QueueKind]
    role_name: Mapped[str] = mapped_column(ForeignKey(RoleRow.name))
    agent_id: Mapped[int | None] = mapped_column(ForeignKey(AgentRow.id))
    phase: Mapped[Phase]
    outcome: Mapped[Outcome | None]
    steps_cap: Mapped[int | None]
    position: Mapped[Decimal] = mapped_column(server_default=text("nextval('queue_positions')"))
    """A move takes a number between its new neighbours', so it changes no other row."""
    after: Mapped[int | None] = mapped_column(ForeignKey("queues.id"), index=True)
    parent: Mapped[int | None] = mapped_column(ForeignKey("queues.id"), index=True)
    parent_step: Mapped[int | None]
    origin: Mapped[QueueOrigin]
    proposed_by: Mapped[str]
    job_id: Mapped[int | None] = mapped_column(ForeignKey(JobRow.id), index=True)
    """The cron job of which it is a firing, or that it is to mend."""
    issue: Mapped[int | None]
    issue_url: Mapped[str | None]
    budget: Mapped[Budget] = mapped_column(default=Budget())
    created_at: Mapped[Now]
    closed_at: Mapped[datetime | None]

    sandbox: Mapped[str | None] = mapped_column(ForeignKey(SandboxRow.name))
    """Where its workspace is."""
    generation: Mapped[int] = mapped_column(default=0)
    unsaved: Mapped[bool] = mapped_column(default=False)
    """Its workspace may have commits that the train lacks."""
    session: Mapped[Session | None]
    seen_documents: Mapped[dict[str, int]] = mapped_column(default=dict)
    """The version of each document that the session has been shown."""
    head: Mapped[str | None]
    faults: Mapped[int] = mapped_column(default=0)
    """Runs in a row that ended in a fault of ours, or of the model's server."""
    retry_at: Mapped[datetime | None]

    landing: Mapped[LandingMode | None]
    attempt: Mapped[int] = mapped_column(default=0)
    retries: Mapped[int] = mapped_column(default=0)
    landing_status: Mapped[LandingStatus | None]
    confirmed_patch: Mapped[str | None]
    waived: Mapped[Waived | None]
    landed_commit: Mapped[str | None]

    project: Mapped[ProjectRow] = relationship(lazy="joined", innerjoin=True)
    role: Mapped[RoleRow] = relationship(lazy="joined", innerjoin=True)
    agent: Mapped[AgentRow | None] = relationship(lazy="joined")
    run: Mapped[RunRow | None] = relationship(
        lazy="joined", primaryjoin=lambda: (QueueRow.id == RunRow.queue_id) & LIVE_RUN, viewonly=True
    )
    """The one run that has not ended. `queues.store.set_live_run` keeps it true within a transaction."""
    holds: Mapped[dict[HoldKind, HoldRow]] = relationship(
        lazy="joined", collection_class=attribute_keyed_dict("kind"), cascade="all, delete-orphan"
    )
    steps: Mapped[list[StepRow]] = relationship(
        lazy="selectin", order_by=StepRow.position, cascade="all, delete-orphan"
    )

    @property
    def steps_used(self) -> int:
        return sum(step.taken for step in self.steps)

    @property
    def steps_left(self) -> int:
        return (self.steps_cap or 0) - self.steps_used

    @property
    def suggested_cap(self) -> int:
        """The steps used and planned, and a margin for repairs."""
        planned = sum(not step.taken for step in self.to_do)
        return min(limits.STEPS_CAP, self.steps_used + planned + max(2, planned // 3))

    @property
    def to_do(self) -> list[StepRow]:
        return [step for step in self.steps if step.to_do]

    @property
    def busy(self) -> bool:
        """A sandbox has begun its live run."""
        return self.run is not None and self.run.state != RunState.WAITING

    @property
    def is_free(self) -> bool:
        """Its steps are booked, not run."""
        return self.role.lane == Lane.FREE

    @property
    def lane(self) -> Lane:
        return _LANES.get(self.kind, self.role.lane)

    @property
    def booking(self) -> RunRow | None:
        """The live run, if a free agent has it. It may have expired."""
        return self.run if self.run and self.busy and self.run.kind == RunKind.BOOKING else None

    @property
    def mode(self) -> CheckoutMode:
        return _MODES[self.kind]

    @property
    def branch(self) -> str:
        return f"domo/{self.id}"

    def step(self, step_id: int | None) -> StepRow:
        return next(step for step in self.steps if step.id == step_id)


UNCLOSED_QUEUE = QueueRow.phase != literal_column("'closed'")
"""Like `LIVE_RUN`."""
