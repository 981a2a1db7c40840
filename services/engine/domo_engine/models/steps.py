"""Steps, with their reports, reviews and notes, and the messages that reach them."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from domo_contracts.assignments import Delivery
from domo_contracts.orders import Reading
from domo_contracts.queues import StepOrigin, StepState
from domo_contracts.runs import EndCause
from domo_engine.models.base import Base, Key, Now
from domo_engine.models.workspaces import WorkspaceRow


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


class TurnRow(Base):
    """What a step has besides, if Agora asked for it."""

    __tablename__ = "turns"
    __table_args__ = (UniqueConstraint("queue_id", "key", name="one_turn_per_key"),)

    step_id: Mapped[int] = mapped_column(ForeignKey("steps.id"), primary_key=True)
    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"))
    key: Mapped[str]
    title: Mapped[str]
    triage: Mapped[bool]
    capped: Mapped[bool]
    """It counts against the cap. The turns of a gate's audit do not."""
    commit: Mapped[str | None]
    fork: Mapped[str | None]
    """With `commit`: the work that it is to read."""
    reading: Mapped[Reading | None]
    problems: Mapped[list[str]] = mapped_column(default=list)


class StepRow(Base):
    __tablename__ = "steps"

    id: Mapped[Key]
    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"), index=True)
    workspace_id: Mapped[int] = mapped_column(ForeignKey(WorkspaceRow.id))
    position: Mapped[int]
    prompt: Mapped[str]
    origin: Mapped[StepOrigin]
    state: Mapped[StepState]
    charged: Mapped[bool] = mapped_column(default=False)
    """One of its runs has ended in a way that counts."""
    last_cause: Mapped[EndCause | None]
    """How its last run ended, if it has had one."""
    reminded: Mapped[bool] = mapped_column(default=False)
    seconds: Mapped[float] = mapped_column(default=0)
    """What counts against its time limit."""
    superseded: Mapped[bool] = mapped_column(default=False)
    """A later message of its conversation interrupted it, so it is not taken up again."""
    commit: Mapped[str | None]

    report: Mapped[ReportRow | None] = relationship(lazy="joined")
    review: Mapped[ReviewRow | None] = relationship(
        lazy="joined", primaryjoin="StepRow.id == foreign(ReviewRow.step_id)"
    )
    turn: Mapped[TurnRow | None] = relationship(lazy="joined")

    @property
    def capped(self) -> bool:
        return self.turn is None or self.turn.capped

    @property
    def taken(self) -> bool:
        return self.capped and (self.charged or self.state == StepState.RUNNING)

    @property
    def unfinished(self) -> bool:
        return self.to_do or self.state == StepState.RUNNING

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
