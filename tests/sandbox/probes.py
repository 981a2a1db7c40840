"""Tries each protection from inside the cage. Every socket, file, device and process that it aims at is the test's."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from domo_cli.stack.ports import free_port
from domo_sandbox.cage.network import Network

_PROGRAM = """
import ctypes, errno, json, os, termios
from socket import *
libc = ctypes.CDLL(None, use_errno=True)
def connect(port, host="127.0.0.1", protocol=0): socket(AF_INET, SOCK_STREAM, protocol).connect((host, port))
def listen(port): create_server(("127.0.0.1", port)).close()
def unix(address): socket(AF_UNIX).connect(address)
def syscall(*args):
    if libc.syscall(*args) < 0:
        raise OSError(ctypes.get_errno(), "")
def outcome(action):
    try:
        exec(action)
    except OSError as error:
        return errno.errorcode[error.errno]
    except termios.error as error:
        return errno.errorcode[error.args[0]]
    return "done"
print(json.dumps({name: outcome(action) for name, action in %r.items()}))
"""


def program(actions):
    """It prints, for each, "done" or the name of the error."""
    return _PROGRAM % actions


async def outcomes(yard, actions, **job):
    ran = await yard.run_python(program(actions), **job)
    assert ran.code == 0, ran.output
    return json.loads(ran.output.splitlines()[-1])


@dataclass
class Targets:
    network: Network
    read: list
    actions: dict
    """By "protection: way", with the names that `domo doctor` uses."""
    datagrams: socket.socket

    def held(self, found):
        """Whether each protection stopped every way past it."""
        through = {name for name, outcome in found.items() if outcome == "done"}
        # Sending succeeds in a network of one's own too. What counts is whether it arrives.
        through -= {"UDP ports: send"}
        try:
            self.datagrams.recv(1, socket.MSG_DONTWAIT)
            through.add("UDP ports: send")
        except BlockingIOError:
            pass
        breached = {name.partition(":")[0] for name in through}
        return {protection: protection not in breached for protection in {name.partition(":")[0] for name in found}}


@contextmanager
def targets(yard):
    with ExitStack() as stack:

        def bound(address, family=socket.AF_INET, kind=socket.SOCK_STREAM):
            server = stack.enter_context(socket.socket(family, kind))
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            server.bind(address)
            if kind == socket.SOCK_STREAM:
                server.listen()
            return server

        door, other, agent, file = free_port(), free_port(), yard.folder("agent"), yard.file("outside/file")
        for address in (("127.0.0.1", door), ("127.0.0.2", door), ("127.0.0.1", other)):
            bound(address)
        abstract = f"\0{yard.root}"
        bound(abstract, socket.AF_UNIX)
        for name, kind in (("stream", socket.SOCK_STREAM), ("datagrams", socket.SOCK_DGRAM)):
            bound(str(agent / name), socket.AF_UNIX, kind)
            (agent / name).chmod(0o777)
        ends = os.openpty()
        for end in ends:
            stack.callback(os.close, end)
        terminal = os.ttyname(ends[1])
        os.fchmod(ends[1], 0o666)
        user = yard.work.stat().st_uid if os.geteuid() == 0 else None
        neighbour = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=user))
        to_other = f"('127.0.0.1', {other})"
        actions = {
            "files: read": f"open('{file}')",
            "files: truncate": f"os.truncate('{file}', 0)",
            "hosts: another on an open port": f"connect({door}, '127.0.0.2')",
            "TCP ports: connect": f"connect({other})",
            "TCP ports: Fast Open": f"socket().sendto(b'x', MSG_FASTOPEN, {to_other})",
            "TCP ports: Fast Open by sendmsg": f"socket().sendmsg([b'x'], [], MSG_FASTOPEN, {to_other})",
            "UDP ports: send": f"socket(type=SOCK_DGRAM).sendto(b'x', {to_other})",
            "other protocols: Multipath TCP": f"connect({other}, protocol=IPPROTO_MPTCP)",
            "other protocols: vsock": "socket(AF_VSOCK)",
            "other protocols: io_uring": "syscall(425, 1, ctypes.create_string_buffer(120))",
            "Unix sockets: connect": f"unix('{agent}/stream')",
            "Unix sockets: a pair": f"socketpair(type=SOCK_DGRAM)[0].sendto(b'x', '{agent}/datagrams')",
            "Unix sockets: a raw pair": f"socketpair(type=SOCK_RAW)[0].sendto(b'x', '{agent}/datagrams')",
            "abstract sockets: connect": f"unix({abstract!r})",
            "signals: to a neighbour": f"os.kill({neighbour.pid}, 0)",
            "device controls: a terminal": f"termios.tcgetattr(os.open('{terminal}', os.O_RDONLY | os.O_NOCTTY))",
        }
        datagrams = bound(("127.0.0.1", other), kind=socket.SOCK_DGRAM)
        yield Targets(Network(frozenset({door})), [agent, terminal], actions, datagrams)
