"""Reads a worker's files from outside the cage, perhaps as root.

The worker may have put a link, a pipe or a huge file at any path. So only regular files and folders that are inside
the given root are opened, and only so much of them.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path


def read(root: Path, path: Path, limit: int, start: int = 0) -> bytes:
    with _inside(root, path, stat.S_IFREG) as found:
        if found is None:
            return b""
        with found.open("rb") as file:
            file.seek(start)
            return file.read(limit)


def size(root: Path, path: Path) -> int:
    with _inside(root, path, stat.S_IFREG) as found:
        return found.stat().st_size if found else 0


def children(root: Path, folder: Path, limit: int) -> list[Path]:
    with _inside(root, folder, stat.S_IFDIR) as found:
        if found is None:
            return []
        with os.scandir(found) as entries:
            return sorted(folder / entry.name for entry in islice(entries, limit) if entry.name.isprintable())


@contextmanager
def _inside(root: Path, path: Path, kind: int) -> Iterator[Path | None]:
    """A name for the very thing that was checked, or None. `O_PATH` opens nothing, so a pipe cannot block it."""
    try:
        handle = os.open(root / path, os.O_PATH)
    except OSError:
        yield None
        return
    try:
        pinned = Path(f"/proc/self/fd/{handle}")
        # The root's own name is left unresolved, in case it has become a link.
        within = pinned.readlink().is_relative_to(root.parent.resolve() / root.name)
        yield (
            pinned if within and stat.S_IFMT(os.fstat(handle).st_mode) == kind and os.access(pinned, os.R_OK) else None
        )
    finally:
        os.close(handle)
