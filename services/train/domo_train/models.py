"""The train's tables."""

from datetime import datetime

from sqlalchemy import ARRAY, BigInteger, CheckConstraint, DateTime, MetaData, Text, func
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
            "stage NOT IN ('pushing', 'landed') "
            "OR push_begun AND candidate IS NOT NULL AND (check_run IS NOT NULL OR confirmed_tree IS NOT NULL)",
            name="pushed_only_if_checked_or_confirmed",
        ),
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
    confirmed_tree: Mapped[str | None]
    check_run: Mapped[int | None] = mapped_column(BigInteger)
    unchecked: Mapped[bool]
    push_begun: Mapped[bool]
    conflicts: Mapped[list[str]] = mapped_column(ARRAY(Text))
    reasons: Mapped[list[str]] = mapped_column(ARRAY(Text))
    obstacle: Mapped[str | None]
    vault_locked: Mapped[bool]
    version: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(server_default=func.now())
    moved_at: Mapped[datetime] = mapped_column(server_default=func.now())
