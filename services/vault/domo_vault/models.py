"""The vault's tables. None holds a passphrase, a key, a token or a secret in clear."""

from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import BigInteger, CheckConstraint, DateTime, ForeignKey, Identity, MetaData, Text, func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, column_property, mapped_column

from domo_runtime.tables import NAMING


class Base(DeclarativeBase):
    metadata = MetaData(naming_convention=NAMING)
    type_annotation_map: ClassVar[dict[Any, Any]] = {str: Text, datetime: DateTime(timezone=True)}


class LockRow(Base):
    """How the passphrase becomes the key. Whoever uses the key shares this row's lock; a change takes it alone."""

    __tablename__ = "locks"
    __table_args__ = (CheckConstraint("id = 1", name="one_lock"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False, default=1)
    salt: Mapped[bytes]
    passes: Mapped[int]
    memory_kib: Mapped[int]
    lanes: Mapped[int]
    proof: Mapped[bytes]
    """An empty text sealed with the key, which tells the right passphrase from a wrong one."""
    backup_key: Mapped[bytes]
    """The public half of `Key.for_backups`. With it a backup is sealed without the passphrase."""


class SetupCodeRow(Base):
    __tablename__ = "setup_codes"

    digest: Mapped[bytes] = mapped_column(primary_key=True)


class ReservationRow(Base):
    """Outlives its secret: a project or an agent still names it, and a new value must serve the same use."""

    __tablename__ = "reservations"
    __table_args__ = (CheckConstraint("use IN ('repository', 'agent', 'file')", name="known_use"),)

    name: Mapped[str] = mapped_column(primary_key=True)
    use: Mapped[str]


class SecretRow(Base):
    __tablename__ = "secrets"

    name: Mapped[str] = mapped_column(primary_key=True)
    sealed: Mapped[bytes]
    updated_at: Mapped[datetime] = mapped_column(server_default=func.now())
    use: Mapped[str | None] = column_property(
        select(ReservationRow.use).where(ReservationRow.name == name).correlate_except(ReservationRow).scalar_subquery()
    )


class LogInRow(Base):
    """The rest of a Codex log-in, whose access token is the secret's value."""

    __tablename__ = "log_ins"

    secret: Mapped[str] = mapped_column(ForeignKey(SecretRow.name, ondelete="CASCADE"), primary_key=True)
    id: Mapped[int] = mapped_column(BigInteger, unique=True)
    """Of the device log-in that made it. So a renewal cannot write over a newer log-in."""
    sealed: Mapped[bytes]
    account: Mapped[str | None]
    plan: Mapped[str | None]
    unanswered: Mapped[bool] = mapped_column(server_default="false")
    """The refresh token has been sent, and no new one came back."""
    refused: Mapped[str | None]


class DeviceLogInRow(Base):
    """Each agent's latest."""

    __tablename__ = "device_log_ins"
    __table_args__ = (
        CheckConstraint("state IN ('starting', 'waiting', 'done', 'refused', 'expired', 'failed')", name="known_state"),
    )

    id: Mapped[int] = mapped_column(BigInteger, Identity(always=True), primary_key=True)
    agent: Mapped[str] = mapped_column(unique=True)
    digest: Mapped[bytes]
    """Of the token under which the sandbox reports."""
    state: Mapped[str] = mapped_column(server_default="starting")
    link: Mapped[str | None]
    code: Mapped[str | None]
    detail: Mapped[str | None]
    expires_at: Mapped[datetime]
    heard_at: Mapped[datetime] = mapped_column(server_default=func.now())


class TokenRow(Base):
    __tablename__ = "tokens"
    __table_args__ = (CheckConstraint("kind IN ('session', 'api')", name="known_kind"),)

    id: Mapped[int] = mapped_column(BigInteger, Identity(always=True), primary_key=True)
    digest: Mapped[bytes] = mapped_column(unique=True)
    kind: Mapped[str]
    label: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(server_default=func.now())
    used_at: Mapped[datetime] = mapped_column(server_default=func.now())


class AttemptRow(Base):
    """A guess that failed, or that is being tried."""

    __tablename__ = "attempts"

    id: Mapped[int] = mapped_column(BigInteger, Identity(always=True), primary_key=True)
    address: Mapped[str]
    at: Mapped[datetime] = mapped_column(server_default=func.now())
