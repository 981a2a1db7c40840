"""The vault's tables. None holds a passphrase, a key, a token or a secret in clear."""

from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import BigInteger, CheckConstraint, DateTime, Identity, MetaData, Text, func, select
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
