"""A /dev/shm and terminals of the worker's own, which process pools and pseudo-terminals need.

The machine's are never granted: they hold PostgreSQL's shared memory and the operator's terminals. Without a mount
namespace the worker goes without. Run as a program, this module's exit code tells whether it would.
"""

import ctypes
import os
from pathlib import Path

from domo_runtime.privileges import checked, libc

PATHS = (Path("/dev/shm"), Path("/dev/pts"), Path("/dev/ptmx"))

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_NOSUID, _MS_NODEV, _MS_REC, _MS_PRIVATE = 0x2, 0x4, 0x4000, 0x40000


def are_possible() -> bool:
    """Tried in a child, since some systems grant a user namespace and then refuse its use, and there is no way back."""
    if (child := os.fork()) == 0:
        try:
            mount()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def mount() -> None:
    uid, gid = os.geteuid(), os.getegid()
    checked(libc.unshare(_CLONE_NEWNS | (_CLONE_NEWUSER if uid else 0)), "unshare")
    if uid:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
            Path("/proc/self", name).write_text(text)
    for kind, target, flags, options in (
        (b"none", b"/", _MS_REC | _MS_PRIVATE, None),
        (b"tmpfs", b"/dev/shm", _MS_NOSUID | _MS_NODEV, b"mode=1777"),
        (b"devpts", b"/dev/pts", _MS_NOSUID, b"newinstance,ptmxmode=666,mode=600"),
    ):
        checked(libc.mount(kind, target, kind, ctypes.c_ulong(flags), options), "mount")


if __name__ == "__main__":
    raise SystemExit(not are_possible())
