"""The train's tables."""

from datetime import datetime
from typing import Any

from sqlalchemy import ARRAY, BigInteger, CheckConstraint, DateTime, Index, MetaData, Text, func
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from domo_runtime.tables import NAMING


class Base(DeclarativeBase):
    metadata = MetaData(naming_convention=NAMING)
    type_annotation_map = {str: Text, datetime: DateTime(timezone=True)}  # noqa: RUF012


class LandingRow(Base):
    """One row for each time that a queue went to the train. `landings.records.Landing` explains the columns."""

    __tablename__ = "landings"
    __table_args__ = (
        CheckConstraint(
            "stage NOT IN ('pushing', 'landed') OR by_hand OR push_begun AND candidate IS NOT NULL "
            "AND (check_run IS NOT NULL OR checks <> '[]' OR confirmed_tree IS NOT NULL)",
            name="pushed_only_if_checked_or_confirmed",
        ),
        CheckConstraint("(stage = 'landed') = (landed_commit IS NOT NULL)", name="landed_has_commit"),
        Index("landings_to_sweep", "queue", postgresql_where="unswept"),
        Index("landings_by_commit", "landed_commit"),
    )

    queue: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    attempt: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(BigInteger)
    head: Mapped[str]
    stage: Mapped[str]
    recipe: Mapped[str | None]
    base_commit: Mapped[str | None]
    candidate: Mapped[str | None]
    tree: Mapped[str | None]
    patch: Mapped[str | None]
    protected: Mapped[list[str]] = mapped_column(ARRAY(Text))
    head_tree: Mapped[str | None]
    confirmed_tree: Mapped[str | None]
    audited_tree: Mapped[str | None]
    check_run: Mapped[int | None] = mapped_column(BigInteger)
    unchecked: Mapped[bool]
    retried: Mapped[bool]
    batch: Mapped[list[int]] = mapped_column(ARRAY(BigInteger))
    suspect: Mapped[bool]
    offered: Mapped[list[str]] = mapped_column(ARRAY(Text))
    pull: Mapped[dict[str, Any] | None] = mapped_column(JSONB(none_as_null=True))
    dropped_pull: Mapped[int | None] = mapped_column(BigInteger)
    described: Mapped[bool]
    checks: Mapped[list[dict[str, Any]]] = mapped_column(JSONB)
    deadline: Mapped[datetime | None]
    rerun: Mapped[list[int]] = mapped_column(ARRAY(BigInteger))
    log: Mapped[str]
    unapproved: Mapped[str | None]
    halted_at: Mapped[int | None]
    limited_until: Mapped[datetime | None]
    push_begun: Mapped[bool]
    landed_commit: Mapped[str | None]
    by_hand: Mapped[bool]
    conflicts: Mapped[list[str]] = mapped_column(ARRAY(Text))
    reasons: Mapped[list[str]] = mapped_column(ARRAY(Text))
    obstacle: Mapped[str | None]
    vault_locked: Mapped[bool]
    version: Mapped[int]
    unswept: Mapped[bool]
    """Its branch or its pull request may be left on the forge."""
    created_at: Mapped[datetime] = mapped_column(server_default=func.now())
    moved_at: Mapped[datetime] = mapped_column(server_default=func.now())
