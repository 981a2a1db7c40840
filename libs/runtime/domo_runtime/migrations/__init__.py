"""Brings a service's schema up to date: first the runtime's tables, then the service's own.

A service keeps its revisions in `<package>/migrations`, each in a file whose name begins with it. They name no schema,
since the role's search path does.
"""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from sqlalchemy import Connection, column, func, select, table

from domo_contracts.calls import Service
from domo_runtime.lifecycle import CannotStart

_HERE = Path(__file__).parent
_RUNTIME = "runtime"

Revisions = Mapping[str, str]
"""Of the runtime's tables and of the service's own, by those names. One that was never migrated is missing."""


def version_tables(service: Service) -> dict[str, str]:
    return {owner: f"{owner}_version" for owner in (_RUNTIME, service.value)}


def _folder(owner: str) -> Path:
    return _HERE / "versions" if owner == _RUNTIME else Path(str(files(f"domo_{owner}"))) / "migrations"


@cache
def _known(owner: str) -> list[str]:
    """The newest first."""
    return sorted((file.name.partition("_")[0] for file in _folder(owner).glob("[0-9]*_*.py")), reverse=True)


def hold_schema(connection: Connection, service: Service) -> None:
    """Until the transaction ends, no other migration, backup or restore begins, and the service waits to start."""
    connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"schema {service}"))))


def revisions_of(connection: Connection, service: Service) -> Revisions:
    return {
        owner: revision
        for owner, name in version_tables(service).items()
        if connection.scalar(select(func.to_regclass(name)))
        and (revision := connection.scalar(select(column("version_num")).select_from(table(name))))
    }


def refuse_newer(revisions: Revisions, service: Service, what: str = "The database") -> None:
    for owner in version_tables(service):
        if owner in revisions and revisions[owner] not in _known(owner):
            raise CannotStart(
                f"{what} is newer than this program: the {service}'s schema has revision {revisions[owner]}, and "
                f"Maggiordomo {version('maggiordomo')} knows only up to {_known(owner)[0]}. Nothing was changed. "
                "Run the newer version, or restore a backup from before the upgrade."
            )


def require_current(connection: Connection, service: Service) -> None:
    hold_schema(connection, service)
    revisions = revisions_of(connection, service)
    refuse_newer(revisions, service)
    if any(revisions.get(owner) != _known(owner)[0] for owner in version_tables(service)):
        raise CannotStart(
            f"The {service}'s schema is older than this program. Run `init` to bring it up to date, as `make up` does."
        )


def migrate(connection: Connection, service: Service, to: Revisions | None = None) -> None:
    """To the newest revisions, unless others are given."""
    # Imported here, since a running service only compares revisions, and each would keep Alembic in memory.
    from alembic import command
    from alembic.config import Config

    hold_schema(connection, service)
    for owner, name in version_tables(service).items():
        config = Config(attributes={"connection": connection, "table": name})
        for option, value in {"script_location": _HERE, "version_locations": _folder(owner)}.items():
            config.set_main_option(option, str(value).replace("%", "%%"))
        config.set_main_option("path_separator", "newline")
        command.upgrade(config, to[owner] if to else "head")
