"""The tables that every stateful service has in its own schema."""

from sqlalchemy import BigInteger, Column, DateTime, Index, LargeBinary, MetaData, Table, Text, func
from sqlalchemy.dialects.postgresql import JSONB

NAMING = {
    "pk": "%(table_name)s_pkey",
    "fk": "%(table_name)s_%(column_0_name)s_fkey",
    "uq": "%(table_name)s_%(column_0_N_name)s_key",
    "ix": "%(table_name)s_%(column_0_N_name)s_idx",
}
"""For a service's own `MetaData` too. Checks and partial indexes are named for the rule that they hold."""

metadata = MetaData(naming_convention=NAMING)

events = Table(
    "events",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("source", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("at", DateTime(timezone=True), nullable=False),
    Column("queue", BigInteger),
    Column("request_id", Text),
    Column("by", Text),
    Column("data", JSONB, nullable=False),
    Index(None, "queue", "seq"),
)
"""The audit trail, and the outbox."""

cursors = Table(
    "cursors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("seq", BigInteger, nullable=False),
)
"""`head` is the last event written and `relayed` the last published. A source's name is the last consumed from it."""

commands = Table(
    "commands",
    metadata,
    Column("key", Text, primary_key=True),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("reply", Text, nullable=False),
    Column("at", DateTime(timezone=True), nullable=False, server_default=func.now(), index=True),
)
"""The replies of recent commands, by idempotency key."""
