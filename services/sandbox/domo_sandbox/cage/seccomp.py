"""Refuses the sockets that Landlock does not hold, and the kernel's keyrings.

It names what is allowed, so a family or a protocol that the kernel gains later is refused too. Where programs fall back
by themselves, as from Multipath TCP or io_uring, the error is that of a kernel without the feature.
"""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from domo_runtime.privileges import checked, libc


class Sockets(NamedTuple):
    """What is allowed besides connected pairs, and netlink for reading the state of the network."""

    tcp: bool
    fast_open: bool
    """It connects without `connect`, which is all that many kernels' port rules look at."""
    udp: bool
    unix: bool


class _Calls(NamedTuple):
    socket: int
    socketpair: int
    sendto: int
    sendmsg: int
    sendmmsg: int
    absent: tuple[int, ...]
    """The three for keyrings, and those that make sockets from arguments in memory, which a filter cannot read."""


_IO_URING, _SOCKETCALL = (425, 426, 427), 102
_MACHINES = {
    # By the kernel's AUDIT_ARCH number: the machine's own calls, and those of its 32-bit programs.
    "x86_64": {
        0xC000003E: _Calls(41, 53, 44, 46, 307, (248, 249, 250, *_IO_URING)),
        0x40000003: _Calls(359, 360, 369, 370, 345, (286, 287, 288, *_IO_URING, _SOCKETCALL)),
    },
    "aarch64": {
        0xC00000B7: _Calls(198, 199, 206, 211, 269, (217, 218, 219, *_IO_URING)),
        0x40000028: _Calls(281, 288, 290, 296, 374, (309, 310, 311, *_IO_URING, _SOCKETCALL)),
    },
}
_X32_CALLS = 0x40000000
_NETLINK_ROUTE, _NETLINK_SOCK_DIAG, _NETLINK_UEVENT = 0, 4, 15
_TYPE_MASK = 0xF

_PR_SET_SECCOMP, _MODE_FILTER = 22, 2
_LOAD, _AND, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x45, 0x06
_NUMBER, _ARCH, _ARGUMENTS = 0, 4, 16
"""Offsets in what the kernel shows a filter. An argument's low half comes first, and is all that these calls read."""


def problem(machine: str) -> str | None:
    if machine in _MACHINES:
        return None
    return f"The cage has no seccomp filter for {machine} processors, so no worker can run. Use x86-64 or arm64."


def restrict(sockets: Sockets) -> None:
    """For good, and for every descendant."""
    code = program(sockets, os.uname().machine)
    buffer = ctypes.create_string_buffer(code)
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    checked(libc.prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_MODE_FILTER), header), "seccomp")


def program(sockets: Sockets, machine: str) -> bytes:
    """In classic BPF. Each piece below ends in a verdict, so pieces nest without labels."""
    by_arch = {arch: _filter(calls, sockets) for arch, calls in _MACHINES[machine].items()}
    return _switch(_step(_LOAD, _ARCH), by_arch, _refuse(errno.ENOSYS))


def _filter(calls: _Calls, sockets: Sockets) -> bytes:
    cases = dict.fromkeys(calls.absent, _refuse(errno.ENOSYS))
    cases |= {calls.socket: _socket(sockets), calls.socketpair: _pair(sockets)}
    if not sockets.fast_open:
        for call, flags in ((calls.sendto, 3), (calls.sendmsg, 2), (calls.sendmmsg, 3)):
            cases[call] = _argument(flags) + _if(_IF_ANY_BIT, socket.MSG_FASTOPEN, _refuse(errno.EOPNOTSUPP)) + _ALLOW
    number = _step(_LOAD, _NUMBER) + _if(_IF_ANY_BIT, _X32_CALLS, _refuse(errno.ENOSYS))
    return _switch(number, cases, _ALLOW)


def _socket(sockets: Sockets) -> bytes:
    by_type: dict[int, bytes] = {
        socket.SOCK_STREAM: _protocols((0, socket.IPPROTO_TCP), _allow_if(sockets.tcp)),
        socket.SOCK_DGRAM: _protocols((0, socket.IPPROTO_UDP), _allow_if(sockets.udp)),
    }
    internet = _switch(_TYPE, by_type, _refuse(errno.EPROTONOSUPPORT))
    by_family: dict[int, bytes] = {
        socket.AF_UNIX: _allow_if(sockets.unix),
        socket.AF_INET: internet,
        socket.AF_INET6: internet,
        socket.AF_NETLINK: _protocols((_NETLINK_ROUTE, _NETLINK_SOCK_DIAG, _NETLINK_UEVENT), _ALLOW),
    }
    return _switch(_argument(0), by_family, _refuse(errno.EAFNOSUPPORT))


def _pair(sockets: Sockets) -> bytes:
    # One of a pair of datagram sockets can still send to any path.
    unix = _switch(_TYPE, {socket.SOCK_STREAM: _ALLOW, socket.SOCK_SEQPACKET: _ALLOW}, _allow_if(sockets.unix))
    return _switch(_argument(0), {socket.AF_UNIX: unix}, _refuse(errno.EAFNOSUPPORT))


def _protocols(known: Iterable[int], verdict: bytes) -> bytes:
    return _switch(_argument(2), dict.fromkeys(known, verdict), _refuse(errno.EPROTONOSUPPORT))


def _switch(load: bytes, cases: Mapping[int, bytes], otherwise: bytes) -> bytes:
    return load + b"".join(_if(_IF_EQUAL, value, then) for value, then in cases.items()) + otherwise


def _if(test: int, value: int, then: bytes) -> bytes:
    return _step(test, value, skip=len(then) // 8) + then


def _argument(index: int) -> bytes:
    return _step(_LOAD, _ARGUMENTS + 8 * index)


def _allow_if(allowed: bool) -> bytes:
    return _ALLOW if allowed else _refuse(errno.EACCES)


def _refuse(number: int) -> bytes:
    return _step(_RETURN, 0x00050000 | number)


def _step(code: int, value: int, skip: int = 0) -> bytes:
    return struct.pack("=HBBI", code, 0, skip, value)


_ALLOW = _step(_RETURN, 0x7FFF0000)
_TYPE = _argument(1) + _step(_AND, _TYPE_MASK)
