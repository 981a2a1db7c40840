"""What a run has of its own where the kernel allows it: a /dev/shm, terminals, and a network with nothing but loopback.

The machine's /dev/shm and terminals are never granted: they hold PostgreSQL's shared memory and the operator's
sessions. Run as a program, this module prints what is possible here.
"""

import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from domo_runtime.privileges import checked, libc

DEVICES = (Path("/dev/shm"), Path("/dev/pts"), Path("/dev/ptmx"))

_CLONE_NEWNS, _CLONE_NEWIPC, _CLONE_NEWUSER, _CLONE_NEWNET = 0x20000, 0x8000000, 0x10000000, 0x40000000
_MS_NOSUID, _MS_NODEV, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x2, 0x4, 0x1000, 0x4000, 0x40000
_MNT_DETACH = 2
_SIOCSIFFLAGS, _SIOCSIFADDR, _IFF_UP = 0x8914, 0x8916, 0x1
_LOOPBACK_INDEX = 1


class Namespaces(IntEnum):
    NONE = 0
    MOUNT = 1
    NETWORK = 2
    """As well as a mount namespace."""


def possible() -> Namespaces:
    """Tried in a child, since some systems grant a user namespace and then refuse its use, and there is no way back."""
    if (child := os.fork()) == 0:
        reached = Namespaces.NONE
        try:
            own_mounts()
            own_devices()
            reached = Namespaces.MOUNT
            own_network()
            reached = Namespaces.NETWORK
        finally:
            os._exit(reached)
    return Namespaces(max(0, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))


def own_mounts() -> None:
    """Comes first. An ordinary user gets the right to the others with it."""
    uid, gid = os.geteuid(), os.getegid()
    checked(libc.unshare(_CLONE_NEWNS | (_CLONE_NEWUSER if uid else 0)), "unshare")
    if uid:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
            Path("/proc/self", name).write_text(text)
    _mount(b"none", b"/", _MS_REC | _MS_PRIVATE)


def own_devices() -> None:
    """System V's shared memory too, which would otherwise outlast the run."""
    checked(libc.unshare(_CLONE_NEWIPC), "unshare")
    _mount(b"tmpfs", b"/dev/shm", _MS_NOSUID | _MS_NODEV, b"mode=1777")
    _mount(b"devpts", b"/dev/pts", _MS_NOSUID, b"newinstance,ptmxmode=666,mode=600")


def own_network() -> None:
    checked(libc.unshare(_CLONE_NEWNET), "unshare")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    with suppress(OSError):  # In a container, /proc/sys is read-only.
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")


def adopt(hosts: Iterable[str]) -> dict[str, str]:
    """Makes these names and addresses lead to this network's loopback. Returns the address that each has here."""
    addresses, names = {}, {}
    for number, host in enumerate(sorted(set(hosts)), 1):
        if is_name(host):
            names[host] = f"127.0.1.{number}"
        else:
            addresses[host] = host
            if not host.startswith("127.") and host not in ("localhost", "::1"):
                _add_address(host, number)
    if names:
        _add_names(names)
    return addresses | names


def is_name(host: str) -> bool:
    """Whether it takes a name server to find it."""
    return not (host == "localhost" or ":" in host or host.replace(".", "").isdecimal())


def _add_address(address: str, number: int) -> None:
    if ":" in address:
        family = socket.AF_INET6
        request = struct.pack("16sIi", socket.inet_pton(family, address), 128, _LOOPBACK_INDEX)
    else:
        family = socket.AF_INET
        request = struct.pack("16sH2x4s16x", b"lo:%d" % number, family, socket.inet_pton(family, address))
    with socket.socket(family) as handle:
        fcntl.ioctl(handle, _SIOCSIFADDR, request)


def _add_names(names: Mapping[str, str]) -> None:
    """Covers /etc/hosts, which every resolver reads, with a file on a file system that is mounted nowhere else."""
    lines = ("127.0.0.1 localhost", "::1 localhost", *(f"{address} {name}" for name, address in names.items()))
    _mount(b"tmpfs", b"/dev/shm", _MS_NOSUID | _MS_NODEV)
    Path("/dev/shm/hosts").write_text("\n".join((*lines, f"127.0.0.1 {socket.gethostname()}\n")))
    _mount(b"/dev/shm/hosts", b"/etc/hosts", _MS_BIND)
    checked(libc.umount2(b"/dev/shm", _MNT_DETACH), "umount")


def _mount(source: bytes, target: bytes, flags: int, options: bytes | None = None) -> None:
    checked(libc.mount(source, target, source, ctypes.c_ulong(flags), options), f"mount {target.decode()}")


if __name__ == "__main__":
    print(possible().name)
