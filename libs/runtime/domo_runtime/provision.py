"""Gives each stateful service a role, and a schema that no other role can enter."""

from collections.abc import Mapping

import psycopg
from psycopg import sql
from sqlalchemy import make_url

from domo_contracts.calls import Service
from domo_runtime.migrations import migrate


def role_url(admin_url: str, service: Service, password: str) -> str:
    return make_url(admin_url).set(username=_role(service), password=password).render_as_string(hide_password=False)


def provision(admin_url: str, passwords: Mapping[Service, str]) -> None:
    """Safe to repeat. The database that the URL names must exist."""
    with psycopg.connect(admin_url) as admin:
        admin.execute("REVOKE ALL ON SCHEMA public FROM PUBLIC")
        for service, password in passwords.items():
            exists = admin.execute("SELECT FROM pg_roles WHERE rolname = %s", [_role(service)]).rowcount
            statements = sql.SQL("""
                {verb} ROLE {role} LOGIN PASSWORD {password};
                ALTER ROLE {role} SET search_path = {schema};
                CREATE SCHEMA IF NOT EXISTS {schema} AUTHORIZATION {role};
            """).format(
                verb=sql.SQL("ALTER" if exists else "CREATE"),
                role=sql.Identifier(_role(service)),
                schema=sql.Identifier(service),
                # Hashed here, so that the server's log can never hold it.
                password=admin.pgconn.encrypt_password(password.encode(), _role(service).encode()).decode(),
            )
            admin.execute(statements)
    for service, password in passwords.items():
        migrate(service, role_url(admin_url, service, password))


def _role(service: Service) -> str:
    return f"domo_{service}"
