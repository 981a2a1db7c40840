"""Mends the absolute paths that are stored, when a restore puts a folder somewhere else."""

from contextlib import suppress
from pathlib import Path

from domo_cli.backups.schemas import Schema

_MADE_AGAIN = (
    "set-up",  # What the project's set-up built, a virtual environment for one, may hold the old path.
    "home/.codex/state_*.sqlite*",  # Codex's index of its sessions, by absolute path. It builds it from their files.
)
_REPOSITORIES = (".git", *(".git/modules" + "/*" * depth for depth in range(1, 6)))
"""A checkout's and its submodules'. Not `**`, which would descend as deep as a worker likes."""
_NAMING_THE_CACHE = (
    "home/.gitconfig",  # Git stops at an included file that it may not read, as one in the old place is.
    *(f"checkout/{repository}/objects/info/alternates" for repository in _REPOSITORIES),
)


def move_projects(engine: Schema, old: Path, new: Path) -> None:
    """The sample's remote lies in the train's folder."""
    engine.sql.execute(
        "UPDATE projects SET repo = %(new)s || substr(repo, length(%(old)s) + 1) WHERE starts_with(repo, %(old)s)",
        {"old": f"{old}/", "new": f"{new}/"},
    )


def move_workspaces(unpacked: Path, old: Path, new: Path) -> None:
    if old == new:
        return
    top = unpacked.resolve()
    for workspace in (*top.glob("work/*"), *top.glob("aside/*")):
        with suppress(PermissionError):  # The worker has shut itself out too.
            for pattern in _MADE_AGAIN:
                for file in filter(_is_plain, workspace.glob(pattern)):
                    file.unlink()
            for pattern in _NAMING_THE_CACHE:
                for file in filter(_is_plain, workspace.glob(pattern)):
                    file.write_bytes(file.read_bytes().replace(bytes(old), bytes(new)))


def _is_plain(file: Path) -> bool:
    """With no link of either kind, which could lead a write elsewhere."""
    return file.is_file() and file.resolve() == file and file.stat().st_nlink == 1
