"""Migrations, and the walls between schemas."""

import importlib

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint, NullPool, create_engine, inspect, make_url

from domo_cli.stack.home import Home
from domo_contracts.calls import TRAIN, VAULT
from domo_contracts.catalog import STATEFUL
from domo_runtime import tables
from domo_runtime.database import driver_url
from domo_runtime.lifecycle import CannotStart
from domo_runtime.provision import provision, role_url
from domo_runtime.stateful import stateful
from tests.support.servers import SharedPostgres


@pytest.mark.parametrize("service", STATEFUL)
async def test_models_and_migrations_agree(wiring, service):
    declared = importlib.import_module(f"domo_{service}.models").Base.metadata
    url = driver_url(wiring.database_url(service).get_secret_value())
    with create_engine(url, poolclass=NullPool).connect() as connection:
        options = {"include_name": lambda name, kind, _: not (kind == "table" and name.endswith("_version"))}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), [declared, tables.metadata]) == []
        for table in declared.tables.values():
            wanted = {rule.name for rule in table.constraints if isinstance(rule, CheckConstraint)}
            assert {rule["name"] for rule in inspect(connection).get_check_constraints(table.name)} == wanted


async def test_a_service_reads_only_its_own_schema_and_always_needs_its_password(wiring):
    wiring.provision()  # Again, as at every start.
    for service in STATEFUL:
        url = wiring.database_url(service).get_secret_value()
        with psycopg.connect(url, autocommit=True) as connection:
            assert connection.execute("SELECT count(*) FROM events").fetchone() == (0,)
            # So that a copy that is frozen cannot keep its locks from the others.
            assert connection.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("1min",)
            for other in {*STATEFUL} - {service}:
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    connection.execute(f"SELECT FROM {other}.events")
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(make_url(url).set(password="guess").render_as_string(hide_password=False))


async def test_a_program_refuses_a_newer_schema_and_asks_for_init_on_an_older_one(wiring):
    def sql(statement):
        with psycopg.connect(wiring.admin_url) as admin:
            cursor = admin.execute(statement)
            return cursor.fetchone() if cursor.description else None

    async def start(service):
        async with stateful(service, getattr(wiring, service)()):
            pass

    sql("DROP SCHEMA train CASCADE; UPDATE vault.vault_version SET version_num = '9999'")
    newer = "newer than this program: the vault's schema has revision 9999"
    with pytest.raises(CannotStart, match=newer):
        wiring.provision()
    assert sql("SELECT to_regclass('train.events')") == (None,)
    with pytest.raises(CannotStart, match=newer):
        await start(VAULT)
    with pytest.raises(CannotStart, match=r"train's schema is older than this program\. Run `init`"):
        await start(TRAIN)


@pytest.mark.slow
def test_an_administrator_who_is_no_superuser_can_provision(tmp_path):
    """On a server of its own, since roles belong to the whole server."""
    passwords = dict.fromkeys(STATEFUL, "secret")
    with SharedPostgres(Home(tmp_path)) as server:
        server.execute("CREATE ROLE tenant LOGIN CREATEROLE PASSWORD 'x'")
        server.execute("CREATE DATABASE rented OWNER tenant")
        url = f"postgresql://tenant:x@127.0.0.1:{server.port}/rented?sslmode=disable"
        with pytest.raises(CannotStart, match="password authentication failed"):
            provision(url.replace(":x@", ":y@"), passwords)
        for _ in range(2):
            provision(url, passwords)
        assert role_url(url, VAULT, "secret").endswith("?sslmode=disable")
        with psycopg.connect(role_url(url, VAULT, "secret")) as vault:
            assert vault.execute("SELECT count(*) FROM secrets").fetchone() == (0,)
