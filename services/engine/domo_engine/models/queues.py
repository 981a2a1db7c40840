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
from domo_contracts.orders import CheckoutMode
from domo_contracts.projects import LandingMode
from domo_contracts.queues import HoldKind, Outcome, QueueKind, QueueOrigin
from domo_contracts.runs import RunKind
from domo_contracts.turns import Setback
from domo_engine.models.base import Base, Key, Now
from domo_engine.models.configuration import AgentRow, JobRow, ProjectRow, RoleRow
from domo_engine.models.runs import LIVE_RUN, RunRow
from domo_engine.models.steps import StepRow, TurnRow
from domo_engine.models.workspaces import WorkspaceRow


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

QUEUE_POSITIONS = Sequence("queue_positions", metadata=Base.metadata)


class QueueRow(Base):
    __tablename__ = "queues"
    __table_args__ = (
        Index("queues_in_order", "position", postgresql_where="phase <> 'closed'"),
        Index("queues_by_end", "closed_at", "id", postgresql_where="phase = 'closed'"),
        CheckConstraint("(phase = 'closed') = (outcome IS NOT NULL)", name="closed_queue_has_outcome"),
        CheckConstraint("phase IN ('proposed', 'closed') OR steps_cap IS NOT NULL", name="accepted_queue_has_cap"),
        CheckConstraint(
            "phase IN ('proposed', 'closed') OR agent_id IS NOT NULL OR role_name = 'free' "
            "OR kind IN ('cron', 'pipeline', 'trial')",
            name="accepted_queue_has_agent",
        ),
        CheckConstraint("(kind = 'cron' OR origin = 'cron') = (job_id IS NOT NULL)", name="cron_queue_has_job"),
        CheckConstraint("(kind = 'pipeline') = (task IS NOT NULL)", name="pipeline_has_task"),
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

    head: Mapped[str | None]
    """What its diff shows, and what is to land. A pipeline's is the head of one of its branches."""
    faults: Mapped[int] = mapped_column(default=0)
    """Runs in a row that ended in a fault of ours, or of the model's server."""
    retry_at: Mapped[datetime | None]

    task: Mapped[str | None]
    triage: Mapped[bool] = mapped_column(default=False)
    """The operator asked for it, which accepts that turn before the rest."""
    suggestion: Mapped[int | None]
    suggestion_note: Mapped[str] = mapped_column(default="")
    """Agora's cap for a pipeline, and its reason."""
    round: Mapped[int] = mapped_column(default=0)
    with_agora: Mapped[bool] = mapped_column(default=False)
    """The round is going on."""
    setback: Mapped[Setback | None]
    head_audited: Mapped[bool] = mapped_column(default=False)
    head_confirmed: Mapped[bool] = mapped_column(default=False)
    """Agora released `head`; and a person decided so."""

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
    runs: Mapped[list[RunRow]] = relationship(
        lazy="joined", primaryjoin=lambda: (QueueRow.id == RunRow.queue_id) & LIVE_RUN, viewonly=True
    )
    """Those that have not ended. `queues.store.set_live_runs` keeps it true within a transaction."""
    workspaces: Mapped[list[WorkspaceRow]] = relationship(lazy="selectin", order_by=WorkspaceRow.id)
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
        planned = sum(step.to_do and step.capped and not step.taken for step in self.steps)
        return min(limits.STEPS_CAP, max(self.steps_used + planned + max(2, planned // 3), self.suggestion or 0))

    @property
    def own_steps(self) -> list[StepRow]:
        """All but Agora's turns."""
        return self.steps_in(self.workspace)

    @property
    def to_do(self) -> list[StepRow]:
        """Of its own steps."""
        return [step for step in self.own_steps if step.to_do]

    @property
    def workspace(self) -> WorkspaceRow:
        """Its own, which was made first."""
        return self.workspaces[0]

    @property
    def busy(self) -> bool:
        """A run of one of its steps has begun."""
        return any(run.begun and run.step_id for run in self.runs)

    @property
    def is_free(self) -> bool:
        """Its own steps are booked, not run."""
        return self.role.lane == Lane.FREE

    @property
    def booking(self) -> RunRow | None:
        """The live run that a free agent has, if any. It may have expired."""
        return next((run for run in self.runs if run.begun and run.kind == RunKind.BOOKING), None)

    @property
    def check(self) -> RunRow | None:
        """The live check of its landing."""
        return next((run for run in self.runs if run.check_attempt is not None), None)

    @property
    def branch(self) -> str:
        return f"domo/{self.id}"

    def step(self, step_id: int | None) -> StepRow:
        return next(step for step in self.steps if step.id == step_id)

    def live_run(self, run_id: int) -> RunRow | None:
        return next((run for run in self.runs if run.id == run_id), None)

    def workspace_of(self, work: StepRow | RunRow) -> WorkspaceRow:
        """A check goes by the queue's own."""
        return next((one for one in self.workspaces if one.id == work.workspace_id), self.workspace)

    def is_bare(self, work: StepRow | RunRow) -> bool:
        """It gets no door, no `setup` and no supplied files.

        Nobody has accepted those for triage. And `setup` would run the code under audit in an auditor's home.
        """
        turn = self.turn_of(work)
        return self.workspace_of(work).is_blind or (turn is not None and turn.triage)

    def files_for(self, work: StepRow | RunRow) -> dict[str, str]:
        return {} if self.is_bare(work) else self.project.files

    def needs_vault(self, step: StepRow) -> bool:
        """The base is fetched from the remote only for a workspace that has no commit to start from."""
        workspace = self.workspace_of(step)
        agent, start = self.agent_in(workspace), self.head_in(workspace) or (step.turn and step.turn.commit)
        return bool((agent and agent.secrets) or self.files_for(step) or (self.project.credential and not start))

    def turn_of(self, work: StepRow | RunRow) -> TurnRow | None:
        if isinstance(work, StepRow):
            return work.turn
        return self.step(work.step_id).turn if work.step_id else None

    def steps_in(self, workspace: WorkspaceRow) -> list[StepRow]:
        return [step for step in self.steps if step.workspace_id == workspace.id]

    def run_in(self, workspace: WorkspaceRow) -> RunRow | None:
        return next((run for run in self.runs if run.workspace_id == workspace.id), None)

    def agent_in(self, workspace: WorkspaceRow) -> AgentRow | None:
        return workspace.agent or self.agent

    def role_in(self, workspace: WorkspaceRow) -> RoleRow:
        return workspace.role or self.role

    def lane_in(self, workspace: WorkspaceRow) -> Lane:
        return _LANES.get(self.kind, self.role_in(workspace).lane)

    def head_in(self, workspace: WorkspaceRow) -> str | None:
        """The last commit that the train holds of its branch."""
        if workspace is self.workspace:
            return None if self.kind == QueueKind.PIPELINE else self.head
        commits = [step.commit for step in self.steps_in(workspace) if step.commit]
        return commits[-1] if commits and workspace.mode == CheckoutMode.BRANCH else None

    def branch_at(self, commit: str | None) -> WorkspaceRow | None:
        """The workspace whose head that is."""
        return next((one for one in self.workspaces if commit and self.head_in(one) == commit), None)


UNCLOSED_QUEUE = QueueRow.phase != literal_column("'closed'")
"""Like `LIVE_RUN`."""
