"""Makes an archive of a stopped stack. It changes nothing there."""

from contextlib import closing
from pathlib import Path

from domo_cli.backups import archive, trees
from domo_cli.backups.contents import CONTENTS, TRAIN_PART, Contents, is_kept, sandbox_part, table_part
from domo_cli.backups.schemas import Schema
from domo_cli.backups.sites import Site
from domo_cli.failure import Failure
from domo_contracts.calls import VAULT
from domo_runtime.migrations import refuse_newer


def check_destination(file: Path) -> None:
    if file.is_dir():
        raise Failure(f"{file} is a folder. Give the name of a new file, such as {file / 'monday.domo'}.")
    if file.exists() or file.is_symlink():
        raise Failure(f"{file} exists, and a backup replaces nothing. Give the name of a new file.")
    if not file.parent.is_dir():
        raise Failure(f"There is no folder {file.parent}. Make it first.")


def back_up(site: Site, file: Path) -> None:
    folders = {TRAIN_PART: site.train} | {sandbox_part(name): folder for name, folder in site.sandboxes.items()}
    for folder in folders.values():
        if file.resolve().is_relative_to(folder.resolve()):
            raise Failure(f"{file} would be part of its own backup. Give a place outside {folder}.")
    with site.stopped() as schemas:
        shapes = {service: schema.shape() for service, schema in schemas.items()}
        for service, shape in shapes.items():
            refuse_newer(shape.revisions, service)
        contents = Contents(host_key=site.host_key, schemas=shapes, train=site.train, sandboxes=dict(site.sandboxes))
        with archive.writing(file, _lock(schemas[VAULT])) as writer:
            writer.add(CONTENTS, [contents.model_dump_json().encode()])
            for service, shape in shapes.items():
                for table, columns in shape.tables.items():
                    with closing(schemas[service].rows(table, columns)) as rows:
                        writer.add(table_part(service, table), rows)
            for part, folder in folders.items():
                with closing(trees.packed(folder, is_kept)) as entries:
                    writer.add(part, entries)
            # A service that had lost its connection was not seen at first, and may have come back.
            for schema in schemas.values():
                schema.require_alone()


def _lock(vault: Schema) -> archive.Lock:
    if not vault.has_rows("locks"):
        raise Failure("This stack has no passphrase yet, and so nothing to back up.")
    ((salt, passes, memory_kib, lanes, key),) = vault.sql.execute(
        "SELECT salt, passes, memory_kib, lanes, backup_key FROM locks"
    )
    return archive.Lock(salt=salt, passes=passes, memory_kib=memory_kib, lanes=lanes, backup_key=key)
