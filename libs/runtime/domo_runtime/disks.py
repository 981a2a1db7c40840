"""A full disk is an outage: it says nothing about the work, which waits until there is room."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from domo_contracts.errors import Unavailable

_LEAST_BYTES = 2**20
"""A write that failed has often given back what it took."""


def is_full(folder: Path) -> bool:
    try:
        facts = os.statvfs(folder)
    except OSError:
        return False
    # Some file systems count neither.
    no_bytes = facts.f_blocks > 0 and facts.f_bavail * facts.f_frsize < _LEAST_BYTES
    return no_bytes or (facts.f_files > 0 and facts.f_favail == 0)


def require_room(folder: Path) -> None:
    """Call it before a program's failure is believed: programs have too many ways to say that the disk is full."""
    if is_full(folder):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


@contextmanager
def full_disk_as_outage() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Unavailable(f"A disk is full ({error.strerror}). The work goes on once it has room.") from error
