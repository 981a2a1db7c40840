"""Brings a service's schema up to date: first the runtime's tables, then the service's own.

A service keeps its revisions in `<package>/migrations`. They name no schema, since the role's search path does.
"""

from importlib.resources import files
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, NullPool, create_engine, func, select

from domo_contracts.calls import Service
from domo_runtime.database import driver_url

_HERE = Path(__file__).parent


def configuration(connection: Connection, service: Service | None) -> Config:
    """For a service's revisions, or with None for the runtime's."""
    revisions = files(f"domo_{service}") / "migrations" if service else _HERE / "versions"
    config = Config(attributes={"connection": connection, "table": f"{service or 'runtime'}_version"})
    for option, value in {"script_location": _HERE, "version_locations": revisions}.items():
        config.set_main_option(option, str(value).replace("%", "%%"))
    config.set_main_option("path_separator", "newline")
    return config


def migrate(service: Service, url: str) -> None:
    with create_engine(driver_url(url), poolclass=NullPool).begin() as connection:
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"migrate {service}"))))
        for owner in (None, service):
            command.upgrade(configuration(connection, owner), "head")
