"""Gives each stateful service a role, and a schema that no other role can enter."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import psycopg
from psycopg import sql
from sqlalchemy import Connection, NullPool, create_engine, exc, make_url

from domo_contracts.calls import Service
from domo_runtime.database import driver_url
from domo_runtime.lifecycle import CannotStart
from domo_runtime.migrations import migrate, refuse_newer, revisions_of

_IDLE_IN_TRANSACTION = "60s"
"""A copy of a service that is frozen, or whose machine is gone, must not keep its locks from the other copies."""


def role_url(admin_url: str, service: Service, password: str) -> str:
    return make_url(admin_url).set(username=_role(service), password=password).render_as_string(hide_password=False)


def provision(admin_url: str, passwords: Mapping[Service, str]) -> None:
    """Safe to repeat. The database must exist, and the URL's role must own it and be allowed to create roles."""
    try:
        make_roles(admin_url, passwords)
    except (psycopg.OperationalError, psycopg.errors.InsufficientPrivilege) as error:
        raise CannotStart(f"Cannot set up the database: {_first_line(error)}") from None
    with ExitStack() as stack:
        connections = {
            service: stack.enter_context(maintaining(role_url(admin_url, service, password)))
            for service, password in passwords.items()
        }
        for service, connection in connections.items():
            refuse_newer(revisions_of(connection, service), service)
        for service, connection in connections.items():
            migrate(connection, service)


@contextmanager
def maintaining(url: str) -> Iterator[Connection]:
    """A transaction that may take as long as it needs."""
    try:
        connection = create_engine(driver_url(url), poolclass=NullPool, connect_args={"connect_timeout": 10}).connect()
    except exc.OperationalError as error:
        raise CannotStart(f"Cannot reach the database: {_first_line(error.orig)}") from None
    with connection, connection.begin():
        connection.exec_driver_sql("SET idle_in_transaction_session_timeout = 0; SET statement_timeout = 0")
        yield connection


def make_roles(admin_url: str, passwords: Mapping[Service, str]) -> None:
    """And their schemas, with no tables yet."""
    with psycopg.connect(admin_url, connect_timeout=10) as admin:
        admin.execute("SELECT pg_advisory_xact_lock(hashtext('roles'))")
        admin.execute("REVOKE ALL ON SCHEMA public FROM PUBLIC")
        for service, password in passwords.items():
            exists = admin.execute("SELECT FROM pg_roles WHERE rolname = %s", [_role(service)]).rowcount
            # A hosted database's administrator is no superuser, and can give a schema only to a role that it is in.
            statements = sql.SQL("""
                {verb} ROLE {role} LOGIN PASSWORD {password};
                GRANT {role} TO CURRENT_USER;
                ALTER ROLE {role} SET search_path = {schema};
                -- The default suits spinning disks, and has a page of 25 queues read every review that there is.
                ALTER ROLE {role} SET random_page_cost = 1.1;
                ALTER ROLE {role} SET idle_in_transaction_session_timeout = {idle};
                CREATE SCHEMA IF NOT EXISTS {schema} AUTHORIZATION {role};
            """).format(
                verb=sql.SQL("ALTER" if exists else "CREATE"),
                role=sql.Identifier(_role(service)),
                schema=sql.Identifier(service),
                idle=_IDLE_IN_TRANSACTION,
                # Hashed here, so that the server's log can never hold it.
                password=admin.pgconn.encrypt_password(password.encode(), _role(service).encode()).decode(),
            )
            admin.execute(statements)


def _role(service: Service) -> str:
    return f"domo_{service}"


def _first_line(error: object) -> str:
    return str(error).partition("\n")[0]
