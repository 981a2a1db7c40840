"""Documents, and the words by which they and queues are found."""

from sqlalchemy import (
    ForeignKey,
    Index,
)
from sqlalchemy.dialects.postgresql import TSVECTOR
from sqlalchemy.orm import Mapped, mapped_column

from domo_engine.models.base import Base, Now
from domo_engine.models.configuration import ProjectRow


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
