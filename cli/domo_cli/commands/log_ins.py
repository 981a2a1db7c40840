"""`domo agents sign-in`, `sign-out` and `signed-in`."""

import os
import select
import sys
import termios
import time
import tty

from rich.text import TextType

from domo_cli.client import Gateway, Unreachable
from domo_cli.command import Output, command, group
from domo_cli.failure import Failure
from domo_cli.inputs import NameArgument, read_secret
from domo_cli.terminal import err, fields, plain, say, when
from domo_contracts.agents import Harness
from domo_contracts.log_ins import DEVICE_SECONDS, VARIABLES, AgentLogIn, DeviceLogIn, DeviceState, SignInWay

app = group()

_WAYS = {SignInWay.LOG_IN: "your own log-in", SignInWay.KEY: "an API key", SignInWay.NONE: "nothing"}
_POLL_SECONDS = 1
_PASTE_SECONDS = 0.3


@command(app, "sign-in")
def sign_in(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Let an agent use your subscription.

    For Claude Code it takes the token from `claude setup-token`, from a hidden prompt or standard input. For Codex it
    shows a link and a code, and waits until you have entered it.
    """
    path = _path(name)
    match gateway.get(path, AgentLogIn).harness:
        case Harness.CLAUDE:
            log_in = gateway.send("PUT", path, AgentLogIn, {"token": _read_token()})
        case Harness.CODEX:
            log_in = _by_device(gateway, path)
        case harness:
            raise Failure(f"Only claude and codex agents sign in, and {name} has harness {harness}. Give it a secret.")
    output.show(log_in, *_described(log_in))


@command(app, "sign-out")
def sign_out(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Remove an agent's log-in from the vault. Its API key, if it has one, counts again."""
    gateway.delete(_path(name))
    signed_in(gateway, output, name)


@command(app, "signed-in")
def signed_in(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Show how an agent is signed in."""
    log_in = gateway.get(_path(name), AgentLogIn)
    output.show(log_in, *_described(log_in))


def _path(name: str) -> str:
    return f"/agents/{name}/log-in"


def _read_token() -> str:
    """A hidden prompt of our own. The usual one ends at a paste's first line break, and the token is wrapped."""
    if not sys.stdin.isatty():
        return read_secret("Token")
    terminal, pasted = sys.stdin.fileno(), b""
    before = termios.tcgetattr(terminal)
    try:
        tty.setcbreak(terminal)
        say("Run `claude setup-token` where you have a browser. Paste its token here, and press Enter.", console=err)
        while not pasted.endswith((b"\n", b"\r")) or select.select([terminal], [], [], _PASTE_SECONDS)[0]:
            if (typed := os.read(terminal, 4096)) in (b"", before[6][termios.VEOF]):
                break
            pasted += typed
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, before)
    return pasted.decode(errors="replace")


def _by_device(gateway: Gateway, path: str) -> AgentLogIn:
    log_in = gateway.send("POST", f"{path}/device", AgentLogIn)
    begun = log_in.device
    if begun and begun.state == DeviceState.WAITING:
        say(*_instructions(begun), "Waiting. Ctrl-C cancels it.", console=err)
    deadline = time.monotonic() + DEVICE_SECONDS
    try:
        while begun and (now := log_in.device) and (now.id, now.state) == (begun.id, DeviceState.WAITING):
            time.sleep(_POLL_SECONDS)
            try:
                log_in = gateway.get(path, AgentLogIn)
            except Unreachable:  # The log-in goes on while a gateway restarts.
                if time.monotonic() > deadline:
                    raise
    except KeyboardInterrupt:
        gateway.delete(f"{path}/device")
        raise
    if not begun or not log_in.device or log_in.device.id != begun.id:
        raise Failure("This log-in was cancelled, or another was begun in its place.")
    if log_in.device.state != DeviceState.DONE:
        raise Failure(f"Not signed in. {log_in.device.detail}")
    return log_in


def _instructions(device: DeviceLogIn) -> list[TextType]:
    return [
        f"Open {device.link}",
        plain("and enter the code ") + plain(device.code, "bold") + f" before {when(device.expires_at)}.",
    ]


def _described(log_in: AgentLogIn) -> list[TextType]:
    facts = [
        ("agent", log_in.agent),
        ("signs in with", _WAYS[log_in.way]),
        ("account", log_in.account),
        ("plan", log_in.plan),
        ("secret", log_in.secret),
        ("saved", log_in.saved_at and when(log_in.saved_at)),
    ]
    lines: list[TextType] = [fields((label, value) for label, value in facts if value)]
    if log_in.withheld:
        lines.append(f"\nWhile it is signed in, its runs do not get {' or '.join(log_in.withheld)}.")
    if log_in.problem:
        lines.append(plain(f"\n{log_in.problem}", "red"))
    if log_in.device and log_in.device.state == DeviceState.WAITING:
        lines += ["\nA log-in waits for you.", *_instructions(log_in.device)]
    elif log_in.harness in VARIABLES and (log_in.problem or log_in.way == SignInWay.NONE):
        lines.append(f"\nTo sign it in: domo agents sign-in {log_in.agent}")
    return lines
