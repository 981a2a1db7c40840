"""The run's own namespaces. In them it can signal only what it started, and nothing that it starts or mounts stays."""

import ctypes
import os
import signal
import sys
from contextlib import contextmanager, suppress

from domo_runtime.privileges import checked, die_with_parent, libc, prctl

_INSIDE = "CHAOS_ISOLATED"
_PR_CAP_AMBIENT, _CLEAR_ALL = 47, 4
_MNT_DETACH = 2
_INIT = ("sh", "-c", '"$@"; exit $?', "init")
"""A shell that waits also reaps the orphans."""


def enter(python_arguments):
    """Runs Python again with these arguments, inside, and with nothing of the caller's environment but its paths."""
    if _INSIDE in os.environ:
        # An ordinary user's right to mount stays with this process, and passes to no part of the stack.
        prctl(_PR_CAP_AMBIENT, _CLEAR_ALL)
        return
    as_user = ("--user", "--map-current-user", "--keep-caps") if os.geteuid() else ()
    unshare = ("unshare", *as_user, "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
    env = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
    die_with_parent(signal.SIGKILL, os.getppid())
    os.execvpe("unshare", [*unshare, *_INIT, sys.executable, *python_arguments], env | {_INSIDE: "1"})


class Disk:
    def __init__(self, folder):
        self.folder = folder
        self._ballast = folder / "ballast"

    def top_up(self):
        """Takes every byte that is free."""
        with self._ballast.open("ab") as ballast, suppress(OSError):  # Someone else took a part meanwhile.
            facts = os.statvfs(self.folder)
            os.posix_fallocate(ballast.fileno(), ballast.tell(), facts.f_bavail * facts.f_frsize or 1)

    def free(self):
        self._ballast.unlink(missing_ok=True)


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir()
    options = f"size={megabytes}m,mode=700".encode()
    checked(libc.mount(b"tmpfs", bytes(folder), b"tmpfs", ctypes.c_ulong(0), options), f"mount {folder}")
    try:
        yield Disk(folder)
    finally:
        checked(libc.umount2(bytes(folder), _MNT_DETACH), f"unmount {folder}")
