"""Stays outside the cage as the parent of all that runs in it, and leaves none of it alive.

As a subreaper it inherits every orphan, so it has no children only when the whole tree is gone. It signals only its
own children and their groups: until it has reaped them, their ids cannot pass to a stranger.
"""

import os
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from domo_runtime.privileges import die_with_parent, prctl
from domo_sandbox.cage.marks import process_ids

_PR_SET_CHILD_SUBREAPER = 36
_NEWEST_IDS = 32
_HEARD = {signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}


def supervise(work: Callable[[], NoReturn], parent: int, meanwhile: Callable[[], None]) -> int | None:
    """Calls `work` in a child, and returns its exit code, or its signal negated. `meanwhile` may start threads.

    SIGINT is passed on. SIGTERM, or the death of `parent`, kills the tree, and then it returns None.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, _HEARD)
    for number in (*_HEARD, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    die_with_parent(signal.SIGTERM, parent)
    prctl(_PR_SET_CHILD_SUBREAPER, 1)
    if (worker := os.fork()) == 0:
        os.setsid()
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        work()
    try:
        meanwhile()
        return _wait_for(worker)
    finally:
        _end_tree()


def _wait_for(worker: int) -> int | None:
    while (number := signal.sigwait(_HEARD)) in (signal.SIGCHLD, signal.SIGINT):
        if number == signal.SIGINT:
            with suppress(ProcessLookupError):
                os.killpg(worker, signal.SIGINT)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == worker:
                return os.waitstatus_to_exitcode(ended[1])
    return None


def _end_tree() -> None:
    with suppress(ChildProcessError):
        while True:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            # A process that keeps forking and exiting outruns any listing, but it always has one of the newest ids.
            newest = int(Path("/proc/loadavg").read_bytes().split()[-1])
            _kill_children(range(max(1, newest - _NEWEST_IDS), newest + _NEWEST_IDS))
            _kill_children(process_ids())
            signal.sigtimedwait({signal.SIGCHLD}, 0.01)


def _kill_children(candidates: Iterable[int]) -> None:
    for pid in candidates:
        with suppress(ChildProcessError, ProcessLookupError):
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # Raises unless it is our child.
            os.kill(pid, signal.SIGKILL)
            # No fork can slip past a signal to the group. A worker is in ours only before its `setsid`.
            if (group := os.getpgid(pid)) != os.getpgrp():
                os.killpg(group, signal.SIGKILL)
