"""Migrations, and the walls between schemas."""

import importlib

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint, NullPool, create_engine, inspect, make_url

from domo_contracts.catalog import STATEFUL
from domo_runtime import tables
from domo_runtime.database import driver_url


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
            for other in {*STATEFUL} - {service}:
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    connection.execute(f"SELECT FROM {other}.events")
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(make_url(url).set(password="guess").render_as_string(hide_password=False))
