"""`domo-sandbox`: runs one command in the cage."""

import argparse
import os
import resource
import signal
import sys
from pathlib import Path
from typing import NoReturn

from domo_runtime.privileges import die_with_parent
from domo_sandbox.cage import landlock, marks, namespaces
from domo_sandbox.cage.confinement import confine
from domo_sandbox.cage.forwarding import Forwarding, is_served
from domo_sandbox.cage.means import Means
from domo_sandbox.cage.namespaces import Namespaces
from domo_sandbox.cage.network import Network, Server
from domo_sandbox.cage.policy import GIVEN, Policy
from domo_sandbox.cage.supervisor import supervise

_NO_CAGE, _NOT_EXECUTABLE, _NOT_FOUND = 125, 126, 127

_ABOUT = f"""\
Run a command in the cage. It can read the system and what --read names, and change only what --write names.
It has a network of its own, where the kernel allows one, and reaches only what --connect and --port name.
Whatever it starts dies with it. Started as root, it runs as `nobody`, who must be allowed to write to those folders.

Its environment is a short fixed list. To add X, set {GIVEN}X."""
_EXAMPLE = f"""\
example:
  {GIVEN}CI=1 domo-sandbox --write . --read ~/.cargo --connect crates.io:443 -- make test

The exit code is the command's, or 125 if the cage cannot be set up, 126 if the command cannot be executed, and 127
if it is not found."""


def _path(text: str) -> Path:
    return Path(text).absolute()


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port: give a number from 1 to 65535")
    return int(text)


def _server(text: str) -> Server:
    host, _, port = text.rpartition(":")
    return host.strip("[]").lower() or "localhost", _port(port)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "domo-sandbox",
        usage="%(prog)s [options] -- COMMAND [ARGUMENT ...]",
        description=_ABOUT,
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", nargs="+", help=argparse.SUPPRESS)
    files = parser.add_argument_group("files")
    for name, meaning in (
        ("--read", "may be read and executed; repeatable"),
        ("--write", "may be changed too; repeatable"),
        ("--private", "is left out of the folders above it, as ~/.ssh and other key stores always are; repeatable"),
        ("--path", "goes first on PATH; repeatable"),
    ):
        files.add_argument(name, type=_path, action="append", default=[], metavar="PATH", help=meaning)
    files.add_argument("--folder", type=_path, default=".", metavar="PATH", help="where to start (default: here)")
    files.add_argument("--home", type=_path, metavar="PATH", help="HOME (default: the folder)")
    files.add_argument("--tmp", type=_path, metavar="PATH", help="TMPDIR (default: HOME)")
    files.add_argument("--largest-file", type=int, metavar="BYTES", help="no file can be written past this size")
    network = parser.add_argument_group("network")
    for name, kind, metavar, meaning in (
        ("--connect", _server, "[HOST:]PORT", "may be connected to; repeatable"),
        ("--port", _port, "PORT", "is this machine's if something listens on it, or else the command's; repeatable"),
    ):
        network.add_argument(name, type=kind, action="append", default=[], metavar=metavar, help=meaning)
    network.add_argument("--offline", action="store_true", help="no network, not even loopback")
    network.add_argument("--unix-sockets", action="store_true", help="allow Unix sockets below Landlock ABI 9")
    older = parser.add_argument_group("as on another machine")
    older.add_argument("--abi", type=int, default=sys.maxsize, metavar="NUMBER", help="use no later Landlock ABI")
    kinds = [kind.name.lower() for kind in Namespaces]
    older.add_argument("--namespaces", choices=kinds, help="use just these (default: all that are allowed)")
    service = parser.add_argument_group("for the sandbox service")
    service.add_argument("--network-fd", type=int, metavar="FD", help="a ready Landlock ruleset for the ports")
    service.add_argument("--fault-fd", type=int, default=2, metavar="FD", help="gets the reason if it cannot start")
    service.add_argument("--end-fd", type=int, metavar="FD", help="gets a line if the exit status is the command's")
    service.add_argument("--parent", type=int, default=os.getppid(), metavar="PID", help="it dies with this process")
    service.add_argument("--mark", type=int, metavar="NUMBER", help="its processes can be found by this later")
    return parser


def _work(
    options: argparse.Namespace, supervisor: int, means: Means, network: Network | None, forwarding: Forwarding | None
) -> NoReturn:
    program = options.command[0]
    try:
        if problem := means.problem():
            _fail(options, _NO_CAGE, problem)
        home = options.home or options.folder
        policy = Policy(
            options.folder, home, options.tmp or home, options.read, options.write, options.private, options.path
        )
        for path in policy.write:
            path.stat()
        way_out = forwarding or options.network_fd
        if network is not None and way_out is None:
            way_out = network.port_rules().ruleset(means.abi)
        if options.mark:
            marks.wear(options.mark)
        if options.largest_file and resource.getrlimit(resource.RLIMIT_FSIZE)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_FSIZE, (options.largest_file, options.largest_file))
        environment = policy.environment()
        _keep_only_standard_streams()  # While /proc is readable. The kernel closes Landlock's own descriptors.
        confine(policy, means, network, way_out)
        die_with_parent(signal.SIGKILL, supervisor)
    except BaseException as error:  # A forked child must never return into its parent's code.
        _fail(options, _NO_CAGE, f"The cage cannot be set up: {error}")
    try:
        os.execvpe(program, options.command, environment)
    except FileNotFoundError:
        _fail(options, _NOT_FOUND, f"Cannot run {program}: it, or its interpreter, is not found in the cage.")
    except OSError as error:
        _fail(options, _NOT_EXECUTABLE, f"Cannot run {program} in the cage: {error.strerror}.")


def _keep_only_standard_streams() -> None:
    """Landlock does not apply to a descriptor that was opened before it."""
    with os.scandir("/proc/self/fd") as entries:
        for entry in entries:
            if int(entry.name) > 2:
                os.set_inheritable(int(entry.name), False)


def _fail(options: argparse.Namespace, code: int, reason: str) -> NoReturn:
    try:
        os.write(options.fault_fd, os.fsencode(reason + "\n"))
    finally:
        os._exit(code)


def main() -> NoReturn:
    options = _parser().parse_args()
    granted = Namespaces[options.namespaces.upper()] if options.namespaces else namespaces.possible()
    means, supervisor = Means(min(options.abi, landlock.abi()), granted), os.getpid()
    network = forwarding = None
    if not options.offline:
        shared, servers = frozenset(options.port), frozenset(options.connect)
        network = Network(shared=shared, servers=servers, unix_sockets=options.unix_sockets)
        if means.private_network:
            forwarding = Forwarding(network._replace(connect=frozenset(filter(is_served, shared))).reachable())
    code = supervise(
        lambda: _work(options, supervisor, means, network, forwarding),
        options.parent,
        forwarding.serve if forwarding else lambda: None,
    )
    if code is None:
        code = -signal.SIGKILL
    elif options.end_fd is not None:
        os.write(options.end_fd, b"\n")
    if code < 0:
        # Die as the worker did, so that the caller sees the same signal.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.kill(supervisor, -code)
    os._exit(code)  # Each step starts four of these, and none has anything for Python to clean up.


if __name__ == "__main__":
    main()
