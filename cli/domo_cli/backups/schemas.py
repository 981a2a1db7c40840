"""A service's schema, as rows and counters.

Not `pg_dump`, which must be as new as the server, and whose output is SQL that a restore would have to trust. Here the
tables come from this program's migrations, and the archive gives only what goes into them.
"""

import time
from collections.abc import Generator
from typing import Any, Self

import psycopg
from psycopg.sql import SQL, Composed, Identifier
from sqlalchemy import Connection

from domo_cli.backups.archive import Reader
from domo_cli.backups.contents import Shape, table_part
from domo_cli.backups.frames import Damaged
from domo_cli.failure import Failure
from domo_contracts.calls import Service
from domo_runtime.migrations import hold_schema, migrate, revisions_of, version_tables

_COLUMNS = """
    SELECT relname, array_agg(attname::text ORDER BY attnum) FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND relname <> ALL(%s)
        AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    GROUP BY relname ORDER BY relname
"""
_SEQUENCES = "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = current_schema()"
_FOREIGN_KEYS = """
    SELECT relname, conname, pg_get_constraintdef(pg_constraint.oid)
    FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid
    WHERE connamespace = current_schema()::regnamespace AND contype = 'f'
"""
_DROPS = """
    SELECT format('DROP %s IF EXISTS %s CASCADE', type, identity)
    FROM pg_depend, pg_identify_object(classid, objid, objsubid)
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = current_schema()::regnamespace
    ORDER BY type <> 'table'
"""
# A service that was started meanwhile, and waits for `hold_schema`, has done nothing yet.
_OTHERS = """
    SELECT FROM pg_stat_activity WHERE usename = current_user AND datname = current_database()
        AND pid <> pg_backend_pid() AND wait_event IS DISTINCT FROM 'advisory'
"""
_GOODBYE_SECONDS = 2


class Schema:
    """One transaction, with the service's own role."""

    def __init__(self, service: Service, connection: Connection) -> None:
        self.service = service
        self._connection = connection
        driver = connection.connection.driver_connection
        assert isinstance(driver, psycopg.Connection)
        self.sql: psycopg.Connection[tuple[Any, ...]] = driver

    def held(self) -> Self:
        hold_schema(self._connection, self.service)
        self.sql.execute("SET datestyle = ISO; SET intervalstyle = postgres; SET client_encoding = UTF8")
        self.require_alone()
        return self

    def require_alone(self) -> None:
        """The server may take a moment to notice that a service has stopped."""
        deadline = time.monotonic() + _GOODBYE_SECONDS
        while self.sql.execute("SELECT pg_stat_clear_snapshot()") and self.sql.execute(_OTHERS).rowcount:
            if time.monotonic() > deadline:
                raise Failure(f"The {self.service} is connected to the database. Stop every copy of it first.")
            time.sleep(0.1)

    def shape(self) -> Shape:
        return Shape(
            revisions=dict(revisions_of(self._connection, self.service)),
            tables=dict(self.sql.execute(_COLUMNS, [list(version_tables(self.service).values())]).fetchall()),
            sequences=dict(self.sql.execute(_SEQUENCES).fetchall()),
        )

    def has_rows(self, table: str) -> bool:
        query = SQL("SELECT FROM {} LIMIT 1").format(Identifier(table))
        return table in self.shape().tables and self.sql.execute(query).rowcount > 0

    def rows(self, table: str, columns: list[str]) -> Generator[bytes, None, None]:
        with self.sql.cursor().copy(_copy(table, columns, "TO STDOUT")) as copy:
            yield from map(bytes, copy)

    def replace(self, shape: Shape, archive: Reader) -> None:
        """Builds the schema as it was then, fills it, and brings it up to date."""
        for (statement,) in self.sql.execute(_DROPS).fetchall():
            self.sql.execute(statement)
        migrate(self._connection, self.service, shape.revisions)
        if _outline(self.shape()) != _outline(shape):
            raise Damaged(f"the {self.service}'s tables are not those of its revision")
        # Tables refer to each other in circles, so no order of filling them would do.
        keys = [
            (Identifier(table), Identifier(name), SQL(rule)) for table, name, rule in self.sql.execute(_FOREIGN_KEYS)
        ]
        try:
            for key in keys:
                self.sql.execute(SQL("ALTER TABLE {0} DROP CONSTRAINT {1}").format(*key))
            for table, columns in shape.tables.items():
                self.sql.execute(SQL("TRUNCATE {}").format(Identifier(table)))
                with (
                    archive.open(table_part(self.service, table)) as rows,
                    self.sql.cursor().copy(_copy(table, columns, "FROM STDIN")) as copy,
                ):
                    while block := rows.read(2**16):
                        copy.write(block)
            for key in keys:
                self.sql.execute(SQL("ALTER TABLE {0} ADD CONSTRAINT {1} {2}").format(*key))
            for sequence, last in shape.sequences.items():
                self.sql.execute("SELECT setval(quote_ident(%s), %s)", [sequence, last])
        except (psycopg.DataError, psycopg.IntegrityError) as error:
            raise Damaged(f"the {self.service}'s rows do not fit ({error.diag.message_primary})") from None
        migrate(self._connection, self.service)
        for table in self.shape().tables:
            self.sql.execute(SQL("ANALYZE {}").format(Identifier(table)))


def _outline(shape: Shape) -> object:
    return {table: sorted(columns) for table, columns in shape.tables.items()}, shape.sequences.keys()


def _copy(table: str, columns: list[str], direction: str) -> Composed:
    names = SQL(", ").join(map(Identifier, columns))
    return SQL("COPY {} ({}) {}").format(Identifier(table), names, SQL(direction))
