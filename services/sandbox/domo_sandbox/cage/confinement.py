"""Turns the current process into a worker. There is no way back."""

import ctypes
import os
import resource
import struct
from contextlib import suppress
from pathlib import Path

from domo_runtime.privileges import become, checked, libc, prctl
from domo_sandbox.cage import devices, landlock
from domo_sandbox.cage.policy import Policy, carved, real, within, worker_ids

_READ = landlock.READ_FILE | landlock.READ_DIR | landlock.EXECUTE
_WRITE = landlock.ALL_FILES & ~(landlock.MAKE_CHAR | landlock.MAKE_BLOCK)
_DEVICE = landlock.READ_FILE | landlock.WRITE_FILE | landlock.TRUNCATE | landlock.IOCTL_DEV
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
"""The worker has a session of its own, so `tty` is never the operator's."""

_MOST_THREADS = 32_768
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITIES_V3 = 0x20080522


def confine(policy: Policy, network_fd: int | None) -> None:
    """Without the descriptor of a network's ruleset, every port is closed."""
    # Links are followed now: the worker's user may be unable to.
    readable, writable, hidden = set(map(real, policy.readable())), list(map(real, policy.write)), policy.hidden()
    _limit()
    # A new /dev/shm would cover a workspace that lies in the machine's.
    if not any(within(path, devices.PATHS) for path in (*readable, *writable)) and devices.are_possible():
        devices.mount()
        writable += devices.PATHS
    if os.geteuid() == 0:
        _give_pipes_away()
        become(*worker_ids(), [policy.folder, *policy.readable(), *policy.write])
    _drop_capabilities()
    prctl(_PR_SET_NO_NEW_PRIVS, 1)
    os.chdir(policy.folder)

    ports = landlock.ALL_PORTS if network_fd is None else 0
    rules = landlock.Ruleset(files=landlock.ALL_FILES, ports=ports, scopes=landlock.ALL_SCOPES)
    for root in readable:
        for path in carved(root, hidden):
            rules.allow_path(path, _READ)
    for root in writable:
        for path in carved(root, hidden):
            rules.allow_path(path, _WRITE)
    for name in _DEVICES:
        rules.allow_path(Path("/dev", name), _DEVICE)
    landlock.restrict(rules.fd)
    if network_fd is not None:
        landlock.restrict(network_fd)


def _limit() -> None:
    os.umask(0o022)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threads = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    if threads == resource.RLIM_INFINITY or threads > _MOST_THREADS:
        resource.setrlimit(resource.RLIMIT_NPROC, (_MOST_THREADS, _MOST_THREADS))
    # When memory runs out, the kernel should end a build and not PostgreSQL. In another cage /proc is read-only.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _give_pipes_away() -> None:
    """`echo > /dev/stderr` opens the pipe anew, which only its owner may."""
    for fd in range(3):
        if str(Path(f"/proc/self/fd/{fd}").readlink()).startswith("pipe:"):
            os.fchown(fd, *worker_ids())


def _drop_capabilities() -> None:
    """An ordinary user can have some too: ambient ones, or those of a user namespace."""
    header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITIES_V3, 0))
    checked(libc.capset(header, bytes(24)), "capset")
