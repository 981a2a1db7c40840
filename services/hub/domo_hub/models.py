"""The hub's tables. Locks are taken in this order: the room, then members by rising id."""

from datetime import datetime
from typing import Annotated

from sqlalchemy import ARRAY, BigInteger, CheckConstraint, DateTime, ForeignKey, Identity, Index, MetaData, Text, func
from sqlalchemy.dialects.postgresql import TSVECTOR
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from domo_runtime.tables import NAMING

Key = Annotated[int, mapped_column(Identity(), primary_key=True)]
Count = Annotated[int, mapped_column(server_default="0")]
Now = Annotated[datetime, mapped_column(server_default=func.clock_timestamp())]
OfMember = Annotated[int, mapped_column(ForeignKey("members.id", ondelete="CASCADE"))]


class Base(DeclarativeBase):
    metadata = MetaData(naming_convention=NAMING)
    type_annotation_map = {  # noqa: RUF012
        int: BigInteger,
        str: Text,
        datetime: DateTime(timezone=True),
        list[str]: ARRAY(Text),
    }


class RoomRow(Base):
    """Its one row is the lock under which messages are numbered and turns are counted."""

    __tablename__ = "room"
    __table_args__ = (CheckConstraint("id = 1", name="one_room"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    head: Mapped[Count]
    turns: Mapped[Count]
    turn_limit: Mapped[int]
    flips: Mapped[Count]
    news_cursor: Mapped[int | None]
    """How far the engine's feed has been told. Null while notices are off."""

    @property
    def paused(self) -> bool:
        return self.turns >= self.turn_limit


class MemberRow(Base):
    __tablename__ = "members"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    """The agent's, at the engine."""
    name: Mapped[str] = mapped_column(unique=True)
    acked: Mapped[int]
    epoch: Mapped[Count]
    """Of its last connection. 0 before the first."""
    revoked_epoch: Mapped[Count]
    """Connections up to this one have lost their token."""
    gone_epoch: Mapped[Count]
    """Of the last connection whose door has reported it gone, with its last ACK."""
    token_digest: Mapped[str | None]
    """Of the token with which it last connected."""
    joined_at: Mapped[datetime | None]
    seen_at: Mapped[datetime | None]
    online_until: Mapped[datetime | None]
    status: Mapped[str] = mapped_column(server_default="idle")
    detail: Mapped[str | None]
    messages: Mapped[Count]
    silences: Mapped[Count]
    last_silence: Mapped[str | None]
    """What the last silence was for, so that a repeat is not counted."""
    delivery_ms: Mapped[int | None]
    mail: Mapped[Count]


class MessageRow(Base):
    __tablename__ = "messages"
    __table_args__ = (
        Index("one_message_per_agents_id", "member", "client_id", unique=True),
        Index("one_message_per_operators_id", "client_id", unique=True, postgresql_where="kind = 'operator'"),
        Index(None, "member", "seq"),
        Index(None, "words", postgresql_using="gin"),
        CheckConstraint("(kind = 'agent') = (member IS NOT NULL)", name="agents_are_members"),
    )

    seq: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    kind: Mapped[str]
    name: Mapped[str]
    member: Mapped[int | None]
    """No foreign key: what was said outlasts the member."""
    client_id: Mapped[str | None]
    was_held: Mapped[bool]
    text: Mapped[str]
    words: Mapped[str] = mapped_column(TSVECTOR, deferred=True)
    at: Mapped[Now]


class HeldRow(Base):
    """A released one becomes a message. A dropped one stays, without its text, to answer a repeat."""

    __tablename__ = "held"
    __table_args__ = (
        Index("one_held_message_per_id", "member", "client_id", unique=True),
        CheckConstraint("(text IS NULL) = (dropped_in_mail IS NOT NULL)", name="dropped_has_no_text"),
    )

    id: Mapped[Key]
    member: Mapped[OfMember]
    client_id: Mapped[str]
    text: Mapped[str | None]
    dropped_in_mail: Mapped[int | None]
    at: Mapped[Now]


class RequestRow(Base):
    __tablename__ = "requests"
    __table_args__ = (Index("one_request_per_id", "member", "client_id", unique=True),)

    id: Mapped[Key]
    member: Mapped[OfMember]
    client_id: Mapped[str]
    kind: Mapped[str]
    text: Mapped[str]
    choices: Mapped[list[str]]
    answer: Mapped[str | None]
    settled: Mapped[bool]
    """The agent has the answer, or no longer wants one."""
    at: Mapped[Now]
