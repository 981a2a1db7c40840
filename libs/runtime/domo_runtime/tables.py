"""The tables that every stateful service has in its own schema, and what its own tables are made with."""

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    Dialect,
    Index,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    func,
)
from sqlalchemy.dialects.postgresql import JSONB

from domo_contracts.values import Model

NAMING = {
    "pk": "%(table_name)s_pkey",
    "fk": "%(table_name)s_%(column_0_name)s_fkey",
    "uq": "%(table_name)s_%(column_0_N_name)s_key",
    "ix": "%(table_name)s_%(column_0_N_name)s_idx",
}
"""For a service's own `MetaData` too. Checks and partial indexes are named for the rule that they hold."""


class Stored(TypeDecorator[Model]):
    """A contract's value in a JSONB column."""

    impl = JSONB(none_as_null=True)
    cache_ok = True

    def __init__(self, model: type[Model]) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: Model | None, dialect: Dialect) -> object:
        return value and value.model_dump(mode="json")

    def process_result_value(self, value: object, dialect: Dialect) -> Model | None:
        return None if value is None else self.model.model_validate(value)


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
