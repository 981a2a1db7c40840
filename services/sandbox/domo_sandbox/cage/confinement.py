"""Turns the current process into a worker. There is no way back."""

import ctypes
import os
import resource
import struct
from contextlib import suppress
from pathlib import Path

from domo_runtime.privileges import become, checked, libc, prctl
from domo_sandbox.cage import landlock, namespaces, seccomp
from domo_sandbox.cage.forwarding import Forwarding
from domo_sandbox.cage.means import Means
from domo_sandbox.cage.network import Network
from domo_sandbox.cage.policy import Policy, carved, real, within, worker_ids

_READ = landlock.READ_FILE | landlock.READ_DIR | landlock.EXECUTE
_WRITE = landlock.ALL_FILES & ~(landlock.MAKE_CHAR | landlock.MAKE_BLOCK)
_DEVICE = landlock.READ_FILE | landlock.WRITE_FILE | landlock.TRUNCATE | landlock.IOCTL_DEV
_SHARED_MEMORY = _DEVICE | landlock.MAKE_REG | landlock.REMOVE_FILE
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
"""The worker has a session of its own, so `tty` is never the operator's."""

_SHM = Path("/dev/shm")
_MOST_THREADS = 32_768
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITIES_V3 = 0x20080522


def confine(policy: Policy, means: Means, network: Network | None, way_out: Forwarding | int | None) -> None:
    """`way_out` leads from a network of the worker's own, or is the ruleset of its ports in the machine's."""
    # Links are followed now: the worker's user may be unable to.
    readable, writable, hidden = set(map(real, policy.readable())), list(map(real, policy.write)), policy.hidden()
    _limit()
    if means.namespaces:
        namespaces.own_mounts()
        # A new /dev/shm would cover a workspace that lies in the machine's.
        if not any(within(path, namespaces.DEVICES) for path in (*readable, *writable)):
            namespaces.own_devices()
            writable += namespaces.DEVICES
    if isinstance(way_out, Forwarding):
        namespaces.own_network()
        way_out.listen()
    if os.geteuid() == 0:
        _give_pipes_away()
        become(*worker_ids(), [policy.folder, *policy.readable(), *policy.write])
    _drop_capabilities()
    prctl(_PR_SET_NO_NEW_PRIVS, 1)
    os.chdir(policy.folder)

    rules = landlock.Ruleset(means.abi, files=landlock.ALL_FILES, scopes=landlock.ALL_SCOPES)
    for root in readable:
        for path in carved(root, hidden):
            rules.allow_path(path, _READ)
    for root in writable:
        for path in carved(root, hidden):
            rules.allow_path(path, _WRITE)
    for name in _DEVICES:
        rules.allow_path(Path("/dev", name), _DEVICE)
    if has_unlisted_shared_memory():
        rules.allow_path(_SHM, _SHARED_MEMORY)
    landlock.restrict(rules.fd)
    if isinstance(way_out, int):
        landlock.restrict(way_out)
    seccomp.restrict(means.sockets(network))


def has_unlisted_shared_memory() -> bool:
    """Compose mounts such a /dev/shm, which runs can share since none learns the names of another's files."""
    return os.access(_SHM, os.W_OK) and not os.access(_SHM, os.R_OK)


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
