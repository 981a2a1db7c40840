"""The three Landlock system calls, and the rights that each version of their ABI knows."""

import ctypes
import os
import stat
import struct
from pathlib import Path

from domo_runtime.privileges import checked, libc

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_RULE_PATH, _RULE_PORT = 1, 2

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
REMOVE_FILE, MAKE_CHAR, MAKE_REG, MAKE_BLOCK = 1 << 5, 1 << 6, 1 << 8, 1 << 11
REFER, TRUNCATE, IOCTL_DEV, RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
ALL_FILES = (1 << 17) - 1
BIND_TCP, CONNECT_TCP, BIND_UDP, SEND_UDP = 1 << 0, 1 << 1, 1 << 2, 1 << 3
ALL_PORTS = (1 << 4) - 1
ALL_SCOPES = (1 << 2) - 1
"""Abstract Unix sockets, and signals."""

MINIMUM_ABI = 3
"""Before it, a worker could truncate any file of its user."""
TCP_ABI, IOCTL_ABI, SCOPES_ABI, UNIX_ABI, UDP_ABI = 4, 5, 6, 9, 10

_NOT_ONLY_FOR_FOLDERS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX


def _call(number: int, *args: int | bytes | None) -> int:
    result: int = libc.syscall(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in (number, *args)))
    return result


def abi() -> int:
    """0 without Landlock."""
    return max(0, _call(_CREATE_RULESET, None, 0, _ASK_VERSION))


def problem(version: int) -> str | None:
    """Why a kernel with this ABI cannot hold a worker, if it cannot."""
    if version == 0:
        return (
            "This kernel has no Landlock, so no worker can run. Use Linux 6.2 or later with `landlock` in "
            "/sys/kernel/security/lsm. In a container, its seccomp profile must allow the landlock_* calls."
        )
    if version < MINIMUM_ABI:
        return (
            f"This kernel's Landlock (ABI {version}) cannot protect files from truncation, so no worker can run. "
            "Use Linux 6.2 or later."
        )
    return None


class Ruleset:
    """Denies the rights that it is made with, as far as that ABI knows them, except where a rule allows them."""

    def __init__(self, version: int, *, files: int, ports: int = 0, scopes: int = 0) -> None:
        self._files = files & ~(IOCTL_DEV * (version < IOCTL_ABI) | RESOLVE_UNIX * (version < UNIX_ABI))
        self._ports = ports & ~(ALL_PORTS * (version < TCP_ABI) | (BIND_UDP | SEND_UDP) * (version < UDP_ABI))
        handled = struct.pack("=QQQ", self._files, self._ports, scopes * (version >= SCOPES_ABI))
        self.fd = checked(_call(_CREATE_RULESET, handled, len(handled), 0), "landlock_create_ruleset")

    def allow_path(self, path: Path, rights: int) -> None:
        """A path that this user cannot reach needs no rule."""
        try:
            handle = os.open(path, os.O_PATH)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return
        try:
            if not stat.S_ISDIR(os.fstat(handle).st_mode):
                rights &= _NOT_ONLY_FOR_FOLDERS
            self._add(_RULE_PATH, struct.pack("=Qi", rights & self._files, handle))
        finally:
            os.close(handle)

    def allow_port(self, port: int, rights: int) -> None:
        if rights & self._ports:
            self._add(_RULE_PORT, struct.pack("=QQ", rights & self._ports, port))

    def _add(self, kind: int, rule: bytes) -> None:
        checked(_call(_ADD_RULE, self.fd, kind, rule, 0), "landlock_add_rule")


def restrict(ruleset_fd: int) -> None:
    """Adds a layer to this process, for good. An access needs the consent of every layer."""
    checked(_call(_RESTRICT_SELF, ruleset_fd, 0), "landlock_restrict_self")
