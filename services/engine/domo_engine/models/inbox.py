"""The inbox, and the notifications that tell of it."""

from datetime import datetime

from sqlalchemy import (
    CheckConstraint,
    ForeignKey,
    Index,
)
from sqlalchemy.orm import Mapped, mapped_column

from domo_engine.models.base import Base, Key, Now

_OWN_AND_OPEN = "settled_at IS NULL AND key IS NULL"


class InboxRow(Base):
    __tablename__ = "inbox"
    __table_args__ = (
        Index("one_open_item_per_cause", "queue_id", "kind", unique=True, postgresql_where=_OWN_AND_OPEN),
        Index("one_open_item_per_subject", "subject", "kind", unique=True, postgresql_where=_OWN_AND_OPEN),
        Index("one_open_item_per_key", "source", "key", unique=True, postgresql_where="settled_at IS NULL"),
        CheckConstraint("key IS NOT NULL OR (queue_id IS NULL) <> (subject IS NULL)", name="item_has_queue_or_subject"),
        CheckConstraint("num_nulls(source, key, title) IN (0, 3)", name="keyed_item_has_source_and_title"),
    )

    id: Mapped[Key]
    queue_id: Mapped[int | None] = mapped_column(ForeignKey("queues.id"))
    subject: Mapped[str | None]
    """The name of the agent or the sandbox that it is about, as its kind says."""
    source: Mapped[str | None]
    """With the three below, only of an item that another service opens and settles."""
    key: Mapped[str | None]
    title: Mapped[str | None]
    link: Mapped[str | None]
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
