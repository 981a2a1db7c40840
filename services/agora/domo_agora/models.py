"""Agora's tables."""

from datetime import datetime

from sqlalchemy import ARRAY, BigInteger, CheckConstraint, DateTime, ForeignKey, Index, MetaData, Text, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from domo_agora.facts import Facts, Taken
from domo_contracts.pipelines import Pipeline, PipelineSummary, Scoreboard
from domo_runtime.tables import NAMING, Stored


class Base(DeclarativeBase):
    metadata = MetaData(naming_convention=NAMING)
    type_annotation_map = {str: Text, datetime: DateTime(timezone=True)}  # noqa: RUF012


class PipelineRow(Base):
    __tablename__ = "pipelines"
    __table_args__ = (Index("pipelines_not_closed", "queue", postgresql_where=text("NOT closed")),)

    queue: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    project: Mapped[str]
    closed: Mapped[bool]
    facts: Mapped[Facts] = mapped_column(Stored(Facts), deferred=True)
    """Without the turns and the decisions, which have tables of their own."""
    record: Mapped[Pipeline] = mapped_column(Stored(Pipeline), deferred=True)
    """Derived from the facts at each change, as are the two below. Once it is closed, they are kept."""
    summary: Mapped[PipelineSummary] = mapped_column(Stored(PipelineSummary))
    scoreboard: Mapped[Scoreboard] = mapped_column(Stored(Scoreboard), deferred=True)


class TurnRow(Base):
    """The checkpoints."""

    __tablename__ = "turns"

    queue: Mapped[int] = mapped_column(ForeignKey(PipelineRow.queue), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    taken: Mapped[Taken] = mapped_column(Stored(Taken))


class DecisionRow(Base):
    __tablename__ = "decisions"
    __table_args__ = (
        CheckConstraint(
            "action NOT IN ('merge', 'override', 'fix', 'pick') OR tree IS NOT NULL", name="bound_to_a_tree"
        ),
        CheckConstraint("action <> 'override' OR reason IS NOT NULL", name="an_override_has_a_reason"),
    )

    queue: Mapped[int] = mapped_column(ForeignKey(PipelineRow.queue), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    round: Mapped[int]
    question: Mapped[str]
    action: Mapped[str]
    tree: Mapped[str | None]
    findings: Mapped[list[str]] = mapped_column(ARRAY(Text))
    agent: Mapped[str | None]
    reason: Mapped[str | None]
    at: Mapped[datetime]
