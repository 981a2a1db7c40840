"""Tells the operator what to allow, from what a run has printed.

The kernel denies with a bare error number, so the programs' own messages are all there is to go by. A worker can print
anything. So a path counts only if the policy does deny it, no key store is ever suggested, and nothing is allowed
without the operator.
"""

import os
import re
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from domo_contracts import limits
from domo_sandbox.cage.cages import Job
from domo_sandbox.cage.network import Network
from domo_sandbox.cage.policy import Policy, real, within
from domo_sandbox.toolchains import read_paths

_DENIED = ("permission denied", "operation not permitted", "read-only file system", "eacces", "eperm")
_MISSING = ("not found", "no such file", "enoent", "rustup could not choose")
_UNREACHABLE = (
    *("could not resolve host", "name resolution", "failed to lookup address", "dial tcp: lookup", "getaddrinfo e"),
    *("network is unreachable", "enetunreach"),
)
_REFUSED = ("connection refused", "econnrefused", "failed to connect")
_SIGN = re.compile("|".join((*_DENIED, *_MISSING, *_UNREACHABLE, *_REFUSED)), re.IGNORECASE)
_KEPT, _HEARD_CHARS, _LINE_CHARS, _LINES_BEFORE = 100, 20_000, 1000, 4

_PATH = re.compile(r"(?:(?<![\w.:/~$}-])|(?<=unix://))/[\w.@+-][\w.@+/-]*")
_SPEAKER = re.compile(r"^/\S+: (?=.*: )")
_PROGRAM = re.compile(
    r"""(?: (?:line\ \d+|sh(?::\ \d+)?|make(?:\[\d+\])?|env):\ [\u2018']?(?P<shell>[\w.+-]+)[\u2019']?:\ """
    r"""    (?:command\ not\ found|not\ found|No\ such\ file\ or\ directory$)"""
    r"""  | exec:\ "(?P<go>[\w.+-]+)":\ executable | spawn\ (?P<node>[\w.+-]+)\ ENOENT)""",
    re.VERBOSE,
)
_UNIX = re.compile(r"AF_UNIX|\bunix\b|\.sock\b|\.s\.PGSQL|(listen|connect) E[A-Z]+\b[a-z: ]* /", re.IGNORECASE)
_NETWORK = re.compile(r"\b(bind|listen|connect|dial|create_connection)", re.IGNORECASE)
_PORT = re.compile(r"""(?:(?:\d|\]|localhost|\s):|port[ =]|["'], ?)(\d{2,5})\b""")
_LISTENING = re.compile(r":([0-9A-F]{4}) 0+:0000 0A ")
_TEMP = (Path("/tmp"), Path("/var/tmp"))


@dataclass(frozen=True)
class _Complaint:
    line: str
    before: str
    """A traceback has the call above its error."""

    def says(self, words: tuple[str, ...]) -> bool:
        return any(word in self.line.lower() for word in words)


class Complaints:
    """The latest lines of a run's output that sound like a denial."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._kept: dict[_Complaint, None] = {}

    def hear(self, text: str) -> None:
        lines = self._redact(text)[-_HEARD_CHARS:].splitlines()
        for number, line in enumerate(lines):
            if _SIGN.search(line):
                before = "\n".join(lines[max(0, number - _LINES_BEFORE) : number])
                self._kept[_Complaint(line[:_LINE_CHARS], before[-_LINE_CHARS:])] = None
        self._kept = dict.fromkeys(list(self._kept)[-_KEPT:])

    def explained(self, job: Job, role: str) -> list[str]:
        """It looks at the disk."""
        denials = (denial for complaint in self._kept for denial in _explain(complaint, job, role))
        return list(dict.fromkeys(denials))[-limits.DENIALS :]


def _explain(complaint: _Complaint, job: Job, role: str) -> Iterator[str]:
    line, is_denied, policy = complaint.line, complaint.says(_DENIED), job.policy
    paths = [Path(os.path.normpath(found.rstrip("."))) for found in _PATH.findall(_SPEAKER.sub("", line))]
    context = f"{complaint.before}\n{line}"
    if program := _PROGRAM.search(line):
        yield from _program(program["shell"] or program["go"] or program["node"], policy)
    elif "rustup could not choose" in line and (toolchains := read_paths.rustup_home()):
        yield f"rustup's toolchains are outside the cage. {_add([toolchains])}"
    elif complaint.says(_UNREACHABLE):
        yield "A program tried to reach the network by itself. The cage's way out is the proxy in `HTTPS_PROXY`."
    elif complaint.says(_REFUSED):
        ports = {int(port) for port in _PORT.findall(context)[-1:]} - (job.network or Network()).closed
        for port in ports and ports & _listened_on():
            yield f"The machine's server on port {port} is outside the cage. Add that to the ports of role {role}."
    elif is_denied and (_UNIX.search(line if paths else context) or any(map(_is_socket, paths))):
        yield _unix_socket(paths, policy)
    elif denials := [denial for path in paths if (denial := _unreadable(path, policy))]:
        yield denials[-1]
    elif is_denied and paths:
        yield from _unwritable(paths[-1], policy)
    elif is_denied and _NETWORK.search(context):
        what = f"Port {numbers[-1]}" if (numbers := _PORT.findall(context)) else "A port"
        yield f"{what} is closed in the cage. Let the system pick one (port 0), or add it to the ports of role {role}."


def _add(paths: list[Path]) -> str:
    return f"Add {' and '.join(f'`{path}`' for path in paths)} to the project's read paths."


def _is_open(path: Path, policy: Policy) -> bool:
    granted = [*map(real, (*policy.readable(), *policy.write)), Path("/dev")]
    return within(real(path), granted)


def _is_hidden(path: Path, policy: Policy) -> bool:
    return within(real(path), policy.hidden()) and not within(real(path), map(real, (*policy.read, *policy.write)))


def _is_socket(path: Path) -> bool:
    try:
        return stat.S_ISSOCK(path.stat().st_mode)
    except OSError:
        return False


def _listened_on() -> set[int]:
    tables = (table.read_text() for table in Path("/proc/net").glob("tcp*"))
    return {int(port, 16) for table in tables for port in _LISTENING.findall(table)}


def _program(name: str, policy: Policy) -> Iterator[str]:
    program = read_paths.find_program(name)
    if program is None:
        yield f"`{name}` is not installed on the sandbox's machine. Install it there, or have `setup` do so."
    elif denial := _unreadable(program, policy):
        yield denial
    elif str(program.parent) not in policy.environment()["PATH"].split(os.pathsep):
        yield f"`{program}` is not on the cage's PATH. {_add([program.parent])}"


def _unreadable(path: Path, policy: Policy) -> str | None:
    if not os.access(path, os.F_OK) or path in _TEMP or len(path.parts) < 2:
        return None
    if _is_hidden(path, policy):
        return f"`{path}` belongs to a key store or to the stack's own files, which no setting opens."
    return None if _is_open(path, policy) else f"`{path}` is outside the cage. {_add(read_paths.to_allow(path))}"


def _unwritable(path: Path, policy: Policy) -> Iterator[str]:
    if within(real(path), [*map(real, policy.write), Path("/proc"), Path("/sys")]):
        return
    if within(path, [Path("/dev")]):
        yield f"The device `{path}` is closed in the cage."
    elif within(path, _TEMP) and not _is_open(path, policy):
        yield "`/tmp` is closed in the cage. Have the program use `$TMPDIR`, as `mktemp` does."
    else:
        yield f"`{path}` cannot be changed in the cage, or its mode shuts the worker out. Use a folder under `$HOME`."


def _unix_socket(paths: list[Path], policy: Policy) -> str:
    if paths and not within(real(paths[-1]), map(real, policy.write)):
        return f"The Unix socket `{paths[-1]}` is outside the cage. Have the check start a server of its own."
    return "A Unix socket was refused, as this kernel cannot confine them. The project's `unix_sockets` allows them."
