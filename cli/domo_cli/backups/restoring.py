"""Puts an archive into a stack that holds nothing yet.

All of it is read and checked first. Rows then go into open transactions and files into drafts, so a failure leaves the
stack as empty as it was. Only at the end are the drafts moved into place and the transactions committed.
"""

import asyncio
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import ValidationError

from domo_cli.backups import moving, trees
from domo_cli.backups.archive import Reader
from domo_cli.backups.contents import (
    CONTENTS,
    DRAFT,
    MADE_AT_START,
    TRAIN_PART,
    Contents,
    is_the_workers,
    sandbox_part,
    table_part,
)
from domo_cli.backups.frames import Damaged
from domo_cli.backups.schemas import Schema
from domo_cli.backups.sites import Site
from domo_cli.failure import Failure
from domo_contracts.calls import ENGINE, VAULT, Service
from domo_contracts.catalog import STATEFUL
from domo_runtime.migrations import refuse_newer, version_tables
from domo_sandbox.workspaces import folders

_CONTENTS_BYTES = 2**20
_SIGNS_OF_USE = {VAULT: "locks", ENGINE: "projects"}
"""Nothing can be stored before there is a passphrase. A stack that was only started has no more than a few events."""


def checked_contents(archive: Reader) -> Contents:
    """Reads the whole of an unlocked archive, and writes nothing."""
    with archive.open(CONTENTS) as part:
        try:
            contents = Contents.model_validate_json(part.read(_CONTENTS_BYTES))
        except ValidationError:
            raise Damaged("its list of contents is not valid") from None
    if contents.schemas.keys() != set(STATEFUL):
        raise Damaged("it lacks a service's tables")
    for service, shape in contents.schemas.items():
        if shape.revisions.keys() != version_tables(service).keys():
            raise Damaged(f"it lacks the {service}'s revisions")
        refuse_newer(shape.revisions, service, "This backup")
        for table in shape.tables:
            with archive.open(table_part(service, table)) as part:
                while part.read(2**20):
                    pass
    for name in (TRAIN_PART, *map(sandbox_part, contents.sandboxes)):
        with archive.open(name) as part:
            trees.check(part)
    return contents


def restore(archive: Reader, contents: Contents, site: Site) -> list[str]:
    """Returns the sandboxes for which the site has no place."""
    places = {name: folder for name in contents.sandboxes if (folder := site.folder_for_sandbox(name))}
    with ExitStack() as drafts, site.stopped() as schemas:
        _require_empty(site, schemas)
        for service, schema in schemas.items():
            schema.replace(contents.schemas[service], archive)
        moving.move_projects(schemas[ENGINE], contents.train, site.train)

        unpacked = {site.train: drafts.enter_context(_unpacked(archive, TRAIN_PART, site, site.train))}
        for name, folder in places.items():
            unpacked[folder] = drafts.enter_context(_unpacked(archive, sandbox_part(name), site, folder))
            moving.move_workspaces(unpacked[folder], contents.sandboxes[name], folder)

        site.keep_host_key(contents.host_key)
        os.sync()
        for folder, draft in unpacked.items():
            for entry in list(draft.iterdir()):
                if entry.name not in MADE_AT_START:
                    entry.rename(folder / entry.name)
        os.sync()
    return sorted(contents.sandboxes.keys() - places.keys())


def _require_empty(site: Site, schemas: Mapping[Service, Schema]) -> None:
    used = ["the database"] if any(schemas[service].has_rows(table) for service, table in _SIGNS_OF_USE.items()) else []
    for folder in (site.train, *site.sandboxes.values()):
        if {entry.name for entry in folder.iterdir()} - MADE_AT_START:
            used.append(str(folder))
    if used:
        raise Failure(
            f"There is data in {' and in '.join(used)}, and a restore overwrites nothing. "
            "Restore into a new home, or into new volumes."
        )


@contextmanager
def _unpacked(archive: Reader, part: str, site: Site, folder: Path) -> Iterator[Path]:
    if not folder.exists():
        folder.mkdir(0o700)
        os.chown(folder, *site.service_user)
    draft = folder / DRAFT
    asyncio.run(folders.remove(draft))  # What a killed restore left.
    try:
        for each in (draft, draft / "tree", draft / "links"):
            each.mkdir(0o700)
        with archive.open(part) as source:
            trees.unpack(
                source,
                draft / "tree",
                draft / "links",
                lambda place: site.worker_user if is_the_workers(place) else site.service_user,
            )
        asyncio.run(folders.remove(draft / "links"))
        yield draft / "tree"
    finally:
        asyncio.run(folders.remove(draft))
