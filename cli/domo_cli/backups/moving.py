"""Mends the absolute paths that are stored, when a restore puts a folder somewhere else."""

from contextlib import suppress
from pathlib import Path

from domo_cli.backups.schemas import Schema


def move_projects(engine: Schema, old: Path, new: Path) -> None:
    """The sample's remote lies in the train's folder."""
    engine.sql.execute(
        "UPDATE projects SET repo = %(new)s || substr(repo, length(%(old)s) + 1) WHERE starts_with(repo, %(old)s)",
        {"old": f"{old}/", "new": f"{new}/"},
    )


def move_workspaces(unpacked: Path, old: Path, new: Path) -> None:
    """Each run mends where its checkout borrows objects from, but a hand-over may come first."""
    if old == new:
        return
    for workspace in unpacked.resolve().glob("work/*"):
        # What the project's set-up built, a virtual environment for one, may hold the old path. So it runs again.
        if _is_plain(marker := workspace / "set-up"):
            marker.unlink()
        with suppress(PermissionError):  # The worker has broken its repository, and the next run is told so.
            if _is_plain(alternates := workspace / "checkout/.git/objects/info/alternates"):
                alternates.write_bytes(alternates.read_bytes().replace(bytes(old), bytes(new)))


def _is_plain(file: Path) -> bool:
    """With no link of either kind, which could lead a write elsewhere."""
    return file.is_file() and file.resolve() == file and file.stat().st_nlink == 1
