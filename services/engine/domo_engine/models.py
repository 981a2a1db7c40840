"""The engine's tables.

A queue's row is the lock for its steps, holds, messages, runs and inbox items: see `queues.store.locked_queue`.
"""

import enum
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    ARRAY,
    BigInteger,
    CheckConstraint,
    DateTime,
    Dialect,
    Enum,
    ForeignKey,
    Identity,
    Index,
    Integer,
    MetaData,
    Sequence,
    Text,
    TypeDecorator,
    func,
    literal_column,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB, TSVECTOR
from sqlalchemy.orm import DeclarativeBase, Mapped, attribute_keyed_dict, mapped_column, relationship

from domo_contracts import limits
from domo_contracts.agents import Harness, Lane
from domo_contracts.assignments import Delivery
from domo_contracts.landings import LandingStatus
from domo_contracts.orders import Cage, Session
from domo_contracts.projects import LandingMode, MergeMethod
from domo_contracts.queues import HoldKind, Outcome, QueueKind, StepOrigin, StepState
from domo_contracts.runs import EndCause, RunKind, RunState
from domo_contracts.transcripts import EntryKind
from domo_contracts.values import Model
from domo_runtime.tables import NAMING


class Phase(enum.StrEnum):
    """A queue's state apart from its holds."""

    PROPOSED = "proposed"
    OPEN = "open"
    LANDING = "landing"
    CLOSED = "closed"


class Stored(TypeDecorator[Model]):
    """A contract's value in a JSONB column."""

    impl = JSONB(none_as_null=True)
    cache_ok = True

    def __init__(self, model: type[Model]) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: Model | None, dialect: Dialect) -> object:
        return value and value.model_dump(mode="json")

    def process_result_value(self, value: object, dialect: Dialect) -> Model | None:
        return None if value is None else self.model.model_validate(value)


Key = Annotated[int, mapped_column(Identity(), primary_key=True)]
Now = Annotated[datetime, mapped_column(server_default=func.now())]


class Base(DeclarativeBase):
    metadata = MetaData(naming_convention=NAMING)
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: BigInteger,
        str: Text,
        datetime: DateTime(timezone=True),
        list[str]: ARRAY(Text),
        list[int]: ARRAY(Integer),
        dict[str, str]: JSONB,
        dict[str, int]: JSONB,
        enum.Enum: Enum(enum.Enum, native_enum=False, length=32, values_callable=lambda kind: [m.value for m in kind]),
        **{model: Stored(model) for model in (Cage, Delivery, LandingStatus, Session)},
    }


class ProjectRow(Base):
    """Like an agent, a removed project keeps its row for the record, and frees its name."""

    __tablename__ = "projects"
    __table_args__ = (Index("one_project_per_name", "name", unique=True, postgresql_where="removed_at IS NULL"),)

    id: Mapped[Key]
    name: Mapped[str]
    repo: Mapped[str]
    base: Mapped[str]
    credential: Mapped[str | None]
    setup: Mapped[str | None]
    check: Mapped[str | None]
    command_seconds: Mapped[int]
    min_docs: Mapped[list[str]]
    landing: Mapped[LandingMode]
    merge: Mapped[MergeMethod]
    author: Mapped[str | None]
    created_at: Mapped[Now]
    removed_at: Mapped[datetime | None]


class AgentRow(Base):
    __tablename__ = "agents"
    __table_args__ = (Index("one_agent_per_name", "name", unique=True, postgresql_where="removed_at IS NULL"),)

    id: Mapped[Key]
    name: Mapped[str]
    harness: Mapped[Harness]
    model: Mapped[str | None]
    base_url: Mapped[str | None]
    command: Mapped[list[str] | None]
    secrets: Mapped[dict[str, str]]
    created_at: Mapped[Now]
    removed_at: Mapped[datetime | None]


class LaneRow(Base):
    __tablename__ = "lanes"

    name: Mapped[Lane] = mapped_column(primary_key=True)
    slots: Mapped[int]


class RoleRow(Base):
    __tablename__ = "roles"

    name: Mapped[str] = mapped_column(primary_key=True)
    lane: Mapped[Lane] = mapped_column(ForeignKey(LaneRow.name))
    tools: Mapped[list[str]]
    read_paths: Mapped[list[str]]
    ports: Mapped[list[int]]


class Switches(Base):
    __tablename__ = "switches"
    __table_args__ = (CheckConstraint("id = 1", name="one_row_of_switches"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    stopped: Mapped[bool]
    vault_locked: Mapped[bool]
    """Mirrors the vault's events."""


class SandboxRow(Base):
    __tablename__ = "sandboxes"

    name: Mapped[str] = mapped_column(primary_key=True)
    boot: Mapped[str]
    cage: Mapped[Cage]
    joined_at: Mapped[datetime]
    seen_at: Mapped[datetime]


class DocumentRow(Base):
    """One version. Only `current` and `words` ever change."""

    __tablename__ = "documents"
    __table_args__ = (
        Index("one_current_version", "project_id", "name", unique=True, postgresql_where="current"),
        Index("documents_by_word", "words", postgresql_using="gin", postgresql_where="current"),
    )

    project_id: Mapped[int] = mapped_column(ForeignKey(ProjectRow.id), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    current: Mapped[bool]
    text: Mapped[str]
    words: Mapped[str | None] = mapped_column(TSVECTOR, deferred=True)
    """For searching, while it is current."""
    author: Mapped[str]
    queue: Mapped[int | None] = mapped_column(ForeignKey("queues.id"), index=True)
    at: Mapped[Now]


class QueueWordsRow(Base):
    """For searching. Apart from the queue's row, whose many changes would each add to this index."""

    __tablename__ = "queue_words"
    __table_args__ = (Index("queues_by_word", "words", postgresql_using="gin"),)

    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"), primary_key=True)
    words: Mapped[str] = mapped_column(TSVECTOR)


class HoldRow(Base):
    __tablename__ = "holds"

    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"), primary_key=True)
    kind: Mapped[HoldKind] = mapped_column(primary_key=True)
    detail: Mapped[str]


class ReportRow(Base):
    __tablename__ = "reports"

    step_id: Mapped[int] = mapped_column(ForeignKey("steps.id"), primary_key=True)
    delivery: Mapped[Delivery]
    """Without the documents, which have their own table."""
    at: Mapped[Now]


class ReviewRow(Base):
    __tablename__ = "reviews"

    step_id: Mapped[int] = mapped_column(ForeignKey("reports.step_id"), primary_key=True)
    reasons: Mapped[list[str]]
    """Why the delivery was refused. Empty if it passed."""
    at: Mapped[Now]


class StepRow(Base):
    __tablename__ = "steps"

    id: Mapped[Key]
    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"), index=True)
    position: Mapped[int]
    prompt: Mapped[str]
    origin: Mapped[StepOrigin]
    state: Mapped[StepState]
    charged: Mapped[bool] = mapped_column(default=False)
    """One of its runs has ended in a way that counts."""
    last_cause: Mapped[EndCause | None]
    """How its last run ended, if it has had one."""
    reminded: Mapped[bool] = mapped_column(default=False)
    commit: Mapped[str | None]

    report: Mapped[ReportRow | None] = relationship(lazy="joined")
    review: Mapped[ReviewRow | None] = relationship(
        lazy="joined", primaryjoin="StepRow.id == foreign(ReviewRow.step_id)"
    )

    @property
    def taken(self) -> bool:
        return self.charged or self.state == StepState.RUNNING

    @property
    def to_do(self) -> bool:
        return self.state in (StepState.PENDING, StepState.FAILED)


class NoteRow(Base):
    __tablename__ = "notes"

    id: Mapped[Key]
    step_id: Mapped[int] = mapped_column(ForeignKey(StepRow.id), index=True)
    text: Mapped[str]
    at: Mapped[Now]


class MessageRow(Base):
    __tablename__ = "messages"

    id: Mapped[Key]
    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"), index=True)
    text: Mapped[str]
    at: Mapped[Now]
    step: Mapped[int | None] = mapped_column(ForeignKey(StepRow.id), index=True)
    in_step_text: Mapped[bool] = mapped_column(default=False)
    """The step was made from it, so the prompt need not add it."""


class RunRow(Base):
    __tablename__ = "runs"
    __table_args__ = (
        Index("one_live_run_per_queue", "queue_id", unique=True, postgresql_where="state <> 'ended'"),
        CheckConstraint("(kind = 'step') = (step_id IS NOT NULL)", name="step_run_has_step"),
        CheckConstraint("state <> 'running' OR lease_until IS NOT NULL", name="running_run_has_lease"),
        CheckConstraint("state = 'running' OR token_digest IS NULL", name="token_dies_with_run"),
        CheckConstraint("(state IN ('handing_over', 'ended')) = (cause IS NOT NULL)", name="ended_run_has_cause"),
    )

    id: Mapped[Key]
    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"), index=True)
    step_id: Mapped[int | None] = mapped_column(ForeignKey(StepRow.id), index=True)
    kind: Mapped[RunKind]
    lane: Mapped[Lane] = mapped_column(ForeignKey(LaneRow.name))
    state: Mapped[RunState]
    agent: Mapped[str | None]
    session_id: Mapped[str | None]
    commit: Mapped[str | None]
    check_attempt: Mapped[int | None]
    check_setup: Mapped[str | None]
    check_command: Mapped[str | None]
    """With the two above and `commit`: all that a check's verdict depends on."""

    sandbox: Mapped[str | None] = mapped_column(ForeignKey(SandboxRow.name))
    epoch: Mapped[int] = mapped_column(default=0)
    lease_until: Mapped[datetime | None]
    stopping: Mapped[bool] = mapped_column(default=False)
    token_digest: Mapped[bytes | None] = mapped_column(unique=True)
    ticket_digest: Mapped[bytes | None] = mapped_column(unique=True)

    cause: Mapped[EndCause | None]
    detail: Mapped[str | None]
    last_words: Mapped[str] = mapped_column(default="")
    input_tokens: Mapped[int | None]
    cached_tokens: Mapped[int | None]
    output_tokens: Mapped[int | None]
    cost_usd: Mapped[float | None]
    started_at: Mapped[datetime | None] = mapped_column(index=True)
    ended_at: Mapped[datetime | None]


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


class InboxRow(Base):
    __tablename__ = "inbox"
    __table_args__ = (
        Index("one_open_item_per_cause", "queue_id", "kind", unique=True, postgresql_where="settled_at IS NULL"),
    )

    id: Mapped[Key]
    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"))
    kind: Mapped[str]
    detail: Mapped[str]
    opened_at: Mapped[Now]
    settled_at: Mapped[datetime | None]


class ChannelRow(Base):
    __tablename__ = "channels"

    name: Mapped[str] = mapped_column(primary_key=True)
    service: Mapped[str]
    sealed_url: Mapped[bytes]
    sent_at: Mapped[datetime | None]
    error: Mapped[str | None]


class NotificationRow(Base):
    """One that is still to be sent."""

    __tablename__ = "notifications"

    channel: Mapped[str] = mapped_column(ForeignKey(ChannelRow.name, ondelete="CASCADE"), primary_key=True)
    item: Mapped[int] = mapped_column(ForeignKey(InboxRow.id), primary_key=True)
    tries: Mapped[int] = mapped_column(server_default="0")
    due_at: Mapped[Now]


LIVE_RUN = RunRow.state != literal_column("'ended'")
"""Spelled as the partial index is, so that a prepared statement can use it."""

QUEUE_POSITIONS = Sequence("queue_positions", metadata=Base.metadata)


class QueueRow(Base):
    __tablename__ = "queues"
    __table_args__ = (
        Index("queues_in_order", "position", postgresql_where="phase <> 'closed'"),
        CheckConstraint("(phase = 'closed') = (outcome IS NOT NULL)", name="closed_queue_has_outcome"),
        CheckConstraint("phase IN ('proposed', 'closed') OR steps_cap IS NOT NULL", name="accepted_queue_has_cap"),
        CheckConstraint("phase IN ('proposed', 'closed') OR agent_id IS NOT NULL", name="accepted_queue_has_agent"),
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
    created_at: Mapped[Now]
    closed_at: Mapped[datetime | None]

    sandbox: Mapped[str | None] = mapped_column(ForeignKey(SandboxRow.name))
    """Where its workspace is."""
    session: Mapped[Session | None]
    seen_documents: Mapped[dict[str, int]] = mapped_column(default=dict)
    """The version of each document that the session has been shown."""
    head: Mapped[str | None]
    faults: Mapped[int] = mapped_column(default=0)
    """Runs in a row that ended in a fault of ours."""
    retry_at: Mapped[datetime | None]

    landing: Mapped[LandingMode | None]
    attempt: Mapped[int] = mapped_column(default=0)
    retries: Mapped[int] = mapped_column(default=0)
    landing_status: Mapped[LandingStatus | None]
    confirmed_patch: Mapped[str | None]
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
    def branch(self) -> str:
        return f"domo/{self.id}"

    def step(self, step_id: int | None) -> StepRow:
        return next(step for step in self.steps if step.id == step_id)


UNCLOSED_QUEUE = QueueRow.phase != literal_column("'closed'")
"""Like `LIVE_RUN`."""
