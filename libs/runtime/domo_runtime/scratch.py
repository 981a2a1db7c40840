"""Temporary folders beside the data that they will join, so that a rename can move a file into place."""

import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_PREFIX = "scratch-"
_ABANDONED_SECONDS = 24 * 3600


def scratch_in(folder: Path) -> tempfile.TemporaryDirectory[str]:
    """Also clears away those that a killed process left there. Another process may be using a younger one."""
    for old in folder.glob(f"{_PREFIX}*"):
        with suppress(FileNotFoundError):
            if old.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                shutil.rmtree(old)
    return tempfile.TemporaryDirectory(prefix=_PREFIX, dir=folder)
