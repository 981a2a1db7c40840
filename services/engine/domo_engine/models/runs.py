"""Runs and their transcripts."""

from datetime import datetime

from sqlalchemy import (
    CheckConstraint,
    ForeignKey,
    Index,
    literal_column,
)
from sqlalchemy.orm import Mapped, mapped_column

from domo_contracts.agents import Lane
from domo_contracts.runs import EndCause, RunKind, RunState
from domo_contracts.transcripts import EntryKind
from domo_engine.models.base import Base, Key, Now
from domo_engine.models.configuration import SandboxRow
from domo_engine.models.steps import StepRow
from domo_engine.models.workspaces import WorkspaceRow


class RunRow(Base):
    __tablename__ = "runs"
    __table_args__ = (
        Index("live_runs", "queue_id", postgresql_where="state <> 'ended'"),
        Index("one_live_run_per_workspace", "workspace_id", unique=True, postgresql_where="state <> 'ended'"),
        CheckConstraint("(step_id IS NULL) = (workspace_id IS NULL)", name="step_run_has_workspace"),
        CheckConstraint("(kind = 'check') = (step_id IS NULL)", name="step_run_has_step"),
        CheckConstraint("state <> 'running' OR lease_until IS NOT NULL", name="running_run_has_lease"),
        CheckConstraint("state = 'running' OR token_digest IS NULL", name="token_dies_with_run"),
        CheckConstraint("(state IN ('handing_over', 'ended')) = (cause IS NOT NULL)", name="ended_run_has_cause"),
    )

    id: Mapped[Key]
    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"), index=True)
    step_id: Mapped[int | None] = mapped_column(ForeignKey(StepRow.id), index=True)
    workspace_id: Mapped[int | None] = mapped_column(ForeignKey(WorkspaceRow.id))
    """Its step's. A check has one of its own, which nobody needs to remember."""
    kind: Mapped[RunKind]
    lane: Mapped[Lane]
    state: Mapped[RunState]
    agent: Mapped[str | None]
    session_id: Mapped[str | None]
    commit: Mapped[str | None]
    check_attempt: Mapped[int | None]
    """The landing's. Null if Agora asked for the check."""
    check_setup: Mapped[str | None]
    check_command: Mapped[str | None]
    """With the two above and `commit`: all that a check's verdict depends on."""

    sandbox: Mapped[str | None] = mapped_column(ForeignKey(SandboxRow.name))
    epoch: Mapped[int] = mapped_column(default=0)
    lease_until: Mapped[datetime | None]
    stopping: Mapped[bool] = mapped_column(default=False)
    over_budget: Mapped[str | None]
    """Why it is stopping, if that is a budget."""
    token_digest: Mapped[bytes | None] = mapped_column(unique=True)
    ticket_digest: Mapped[bytes | None] = mapped_column(unique=True)
    proxy_digest: Mapped[bytes | None] = mapped_column(unique=True)
    stand_in_digest: Mapped[bytes | None] = mapped_column(unique=True)
    model_url: Mapped[str | None]
    """Where the relay sends its calls. Null if it is not relayed."""
    model_secret: Mapped[str | None]

    cause: Mapped[EndCause | None]
    detail: Mapped[str | None]
    last_words: Mapped[str] = mapped_column(default="")
    input_tokens: Mapped[int | None]
    cached_tokens: Mapped[int | None]
    output_tokens: Mapped[int | None]
    cost_usd: Mapped[float | None]
    seconds: Mapped[float] = mapped_column(default=0)
    """The agent's time that counts against limits."""
    offered_at: Mapped[Now]
    started_at: Mapped[datetime | None] = mapped_column(index=True)
    ended_at: Mapped[datetime | None] = mapped_column(index=True)

    @property
    def begun(self) -> bool:
        return self.state != RunState.WAITING


LIVE_RUN = RunRow.state != literal_column("'ended'")
"""Spelled as the partial index is, so that a prepared statement can use it."""


class EntryRow(Base):
    __tablename__ = "transcript_entries"

    run_id: Mapped[int] = mapped_column(ForeignKey(RunRow.id), primary_key=True)
    index: Mapped[int] = mapped_column(primary_key=True)
    reach: Mapped[int]
    """The size of the transcript up to and with this entry, had nothing been dropped."""
    kind: Mapped[EntryKind]
    text: Mapped[str]
    tool: Mapped[str | None]
    call_id: Mapped[str | None]
    failed: Mapped[bool]
    at: Mapped[datetime]
