"""Finds a run's processes after their supervisor was killed.

A mark is a huge number, kept as the limit on file locks. Linux ignores that limit, and every descendant inherits it,
whatever becomes of its environment, its session or its parents.
"""

import os
import resource
import select
import signal
from contextlib import suppress
from pathlib import Path

_RLIMIT_LOCKS = 10
_LABEL = b"Max file locks"
_DYING_MILLISECONDS = 1000


def wear(mark: int) -> None:
    """Inside another cage this does nothing, so that the outer run still finds us."""
    if resource.getrlimit(_RLIMIT_LOCKS)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(_RLIMIT_LOCKS, (mark, mark))


def end_marked(marks: range) -> None:
    """Returns when no living process has one of these marks."""
    while dying := [handle for pid in process_ids() if (handle := _kill_if_marked(pid, marks)) is not None]:
        for handle in dying:
            _has_exited(handle, _DYING_MILLISECONDS)
            os.close(handle)


def process_ids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208  Paths are too slow for a race.


def _kill_if_marked(pid: int, marks: range) -> int | None:
    if _mark_of(pid) not in marks:
        return None
    with suppress(ProcessLookupError):
        handle = os.pidfd_open(pid)
        # Read again: the handle is the marked process's only if the id was not reused before it was opened.
        with suppress(ProcessLookupError, PermissionError):
            if _mark_of(pid) in marks and not _has_exited(handle, 0):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
                return handle
        os.close(handle)
    return None


def _mark_of(pid: int) -> int:
    try:
        limits = Path(f"/proc/{pid}/limits").read_bytes().partition(_LABEL)[2].split(maxsplit=2)
    except OSError:
        return -1
    return int(limits[1]) if limits and limits[1].isdigit() else -1


def _has_exited(handle: int, milliseconds: int) -> bool:
    poll = select.poll()
    poll.register(handle, select.POLLIN)
    return bool(poll.poll(milliseconds))
