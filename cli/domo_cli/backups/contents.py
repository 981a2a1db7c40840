"""What an archive holds, and what it leaves out."""

from pathlib import Path

from domo_cli.backups.trees import Place
from domo_contracts.calls import Service
from domo_contracts.values import Model, Name

CONTENTS, TRAIN_PART = "contents", "train"
DRAFT = ".restoring"
"""In the train's folder or a sandbox's: what a restore has unpacked, and not yet put in place."""
MADE_AT_START = {"lock", "scratch", "lost+found", DRAFT}
"""The names in those folders that hold no data."""


class Shape(Model):
    """Of a service's schema."""

    revisions: dict[str, str]
    tables: dict[str, list[str]]
    """With their columns."""
    sequences: dict[str, int | None]


class Contents(Model):
    host_key: str
    schemas: dict[Service, Shape]
    train: Path
    sandboxes: dict[Name, Path]
    """Like the train's, where the folders were."""


def table_part(service: Service, table: str) -> str:
    return f"database/{service}/{table}"


def sandbox_part(name: str) -> str:
    return f"sandboxes/{name}"


def is_kept(place: Place) -> bool:
    match place:
        case [
            b"work" | b"aside",
            _,
            b"home",
            b".codex",
            b"auth.json",
        ]:  # A log-in's token, which each run is given anew.
            return False
        case [b"tool-caches", *_]:  # `setup` fills them again.
            return False
    return place[0].decode(errors="replace") not in MADE_AT_START


def is_the_workers(place: Place) -> bool:
    """By its place, since owners tell nothing where the sandbox and its workers are one user."""
    match place:
        case [b"work" | b"aside", _, b"checkout" | b"home" | b"tmp", *_]:
            return True
    return False
