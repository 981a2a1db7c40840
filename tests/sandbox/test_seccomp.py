"""The filter's verdicts for calls that this machine cannot make, and for 32-bit programs."""

import errno
import os
import socket
import struct

import pytest

from domo_sandbox.cage import seccomp
from domo_sandbox.cage.network import Network
from tests.sandbox.probes import outcomes

ALLOW = 0x7FFF0000
STRICT = seccomp.Sockets(tcp=True, fast_open=False, udp=False, unix=False)
# machine, AUDIT_ARCH, then socket, socketpair, sendto, sendmsg, sendmmsg and read, as the kernel numbers them
ABIS = {
    "x86-64": ("x86_64", 0xC000003E, 41, 53, 44, 46, 307, 0),
    "i386": ("x86_64", 0x40000003, 359, 360, 369, 370, 345, 3),
    "arm64": ("aarch64", 0xC00000B7, 198, 199, 206, 211, 269, 63),
    "arm": ("aarch64", 0x40000028, 281, 288, 290, 296, 374, 3),
}
INET, STREAM, DGRAM = socket.AF_INET, socket.SOCK_STREAM, socket.SOCK_DGRAM
AF_SMC, IPPROTO_SMC = 43, 256

AS_A_32_BIT_PROGRAM = """
import ctypes, mmap, struct
def call(*registers):
    # push rbx; mov eax, ebx, ecx and edx; int 0x80; pop rbx; ret
    moves = b"".join(struct.pack("=BI", *move) for move in zip(b"\\xb8\\xbb\\xb9\\xba", registers))
    page = mmap.mmap(-1, 4096, prot=7)
    page.write(b"\\x53" + moves + b"\\xcd\\x80\\x5b\\xc3")
    return ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
print(call(20, 0, 0, 0) > 0, call(359, 2, 1, 0) > 0, -call(359, 2, 1, 262), -call(102, 1, 0, 0))
"""


def verdict(machine, arch, number, *arguments):
    """Runs the filter as the kernel would. 0 allows the call; anything else is its error."""
    data = struct.pack("=IIQ6Q", number, arch, 0, *(*arguments, *[0] * 6)[:6])
    steps, at, held = list(struct.iter_unpack("=HBBI", seccomp.program(STRICT, machine))), 0, 0
    while True:
        code, if_true, if_false, value = steps[at]
        at += 1
        match code:
            case 0x06:
                return 0 if value == ALLOW else value - 0x50000
            case 0x20:
                (held,) = struct.unpack_from("=I", data, value)
            case 0x54:
                held &= value
            case _:
                at += if_true if {0x15: held == value, 0x45: held & value}[code] else if_false


@pytest.mark.parametrize("abi", ABIS)
def test_each_calling_convention_gets_the_same_verdicts(abi):
    machine, arch, new, pair, sendto, sendmsg, sendmmsg, read = ABIS[abi]
    expected = {
        (read,): 0,
        (new, INET, STREAM | socket.SOCK_CLOEXEC | socket.SOCK_NONBLOCK, 0): 0,
        (new, socket.AF_INET6, STREAM, socket.IPPROTO_TCP): 0,
        (new, socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE): 0,
        (pair, socket.AF_UNIX, STREAM): 0,
        (sendto, 3, 0, 0, socket.MSG_NOSIGNAL): 0,
        (new, INET, DGRAM): errno.EACCES,
        (new, socket.AF_UNIX, STREAM): errno.EACCES,
        (new, socket.AF_UNIX | 1 << 32, STREAM): errno.EACCES,
        (pair, socket.AF_UNIX, DGRAM): errno.EACCES,
        (new, socket.AF_INET6, STREAM, socket.IPPROTO_MPTCP): errno.EPROTONOSUPPORT,
        (new, INET, STREAM, socket.IPPROTO_SCTP): errno.EPROTONOSUPPORT,
        (new, INET, socket.SOCK_SEQPACKET): errno.EPROTONOSUPPORT,
        (new, INET, STREAM, IPPROTO_SMC): errno.EPROTONOSUPPORT,
        (new, INET, DGRAM, socket.IPPROTO_ICMP): errno.EPROTONOSUPPORT,
        (new, socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_USERSOCK): errno.EPROTONOSUPPORT,
        (new, AF_SMC, STREAM): errno.EAFNOSUPPORT,
        (new, socket.AF_VSOCK, STREAM): errno.EAFNOSUPPORT,
        (pair, socket.AF_TIPC, STREAM): errno.EAFNOSUPPORT,
        (sendto, 3, 0, 0, socket.MSG_FASTOPEN): errno.EOPNOTSUPP,
        (sendmsg, 3, 0, socket.MSG_FASTOPEN): errno.EOPNOTSUPP,
        (sendmmsg, 3, 0, 1, socket.MSG_FASTOPEN): errno.EOPNOTSUPP,
        (425,): errno.ENOSYS,
        (0x40000000 | new, INET, STREAM): errno.ENOSYS,
    }
    assert {call: verdict(machine, arch, *call) for call in expected} == expected


def test_an_unknown_convention_is_refused_and_an_unknown_machine_runs_no_worker():
    assert verdict("x86_64", ABIS["arm64"][1], 63) == errno.ENOSYS
    assert "riscv64" in seccomp.problem("riscv64")


async def test_the_kernels_keyrings_are_absent(yard):
    keyctl = {"x86_64": 250, "aarch64": 219}[os.uname().machine]
    own_keyring = {"keyctl": f"syscall({keyctl}, 0, -2, 1)"}
    assert await outcomes(yard, own_keyring) == {"keyctl": "ENOSYS"}


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="It is x86 machine code.")
async def test_a_32_bit_program_runs_under_the_same_filter(yard):
    ran = await yard.run_python(AS_A_32_BIT_PROGRAM, network=Network())
    assert ran.output == f"True True {errno.EPROTONOSUPPORT} {errno.ENOSYS}\n"
