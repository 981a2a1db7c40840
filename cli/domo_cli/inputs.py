"""What commands read besides options: files, standard input, hidden prompts, and names that go into a path."""

import os
import re
import sys
import textwrap
from contextlib import nullcontext
from getpass import getpass
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from domo_cli.failure import Failure
from domo_contracts import limits
from domo_contracts.values import Name

STDIN = Path("-")
_LIST_MARK = re.compile(r"(?:[-*+•]|\d+[.)])(?:\s+\[ \])?(?:\s+|$)")


def name(typed: str) -> str:
    try:
        return TypeAdapter[str](Name).validate_python(typed)
    except ValidationError:
        raise typer.BadParameter(
            "a name is up to 64 letters, digits, '.', '_' and '-', and starts with a letter or a digit."
        ) from None


def queue_id(typed: str) -> int:
    if not re.fullmatch(r"#?[0-9]{1,18}", typed := typed.strip()):
        raise typer.BadParameter("give a queue's number, as `domo queues list` shows it.")
    return int(typed.removeprefix("#"))


NameArgument = Annotated[str, typer.Argument(parser=name, metavar="NAME")]
ProjectArgument = Annotated[str, typer.Argument(parser=name, metavar="PROJECT")]
QueueArgument = Annotated[int, typer.Argument(parser=queue_id, metavar="QUEUE")]


def given(**options: object) -> dict[str, object]:
    """The options that were given, as a request's fields. An empty one clears its field."""
    return {field: None if value == "" else value for field, value in options.items() if value is not None}


def listed(typed: str | None) -> list[str] | None:
    return None if typed is None else typed.replace(",", " ").split()


def expanded(typed: str | Path) -> Path:
    """With a `~` that the shell left alone, as it does in quotes and after `=`."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111  Path.expanduser raises for an unknown user.


def _within(limit: int, data: bytes, source: object) -> bytes:
    if len(data) > limit:
        raise Failure(f"{source} is larger than the limit of {limit // 2**20} MiB.")
    return data


def _decoded(data: bytes, source: object) -> str:
    try:
        return _within(limits.BODY_BYTES, data, source).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure(f"{source} is not UTF-8 text. Save it as UTF-8.") from None


def source_of(path: Path) -> str:
    return "Standard input" if path == STDIN else str(path)


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else expanded(path).open("rb") as file:
            return _within(limit, file.read(limit + 1), source_of(path))
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    return _decoded(read_bytes(path, limits.BODY_BYTES), source_of(path))


def read_steps(path: Path) -> list[str]:
    """A line at the margin starts a step, without its bullet or number, and indented lines continue it."""
    steps: list[list[str]] = []
    for line in textwrap.dedent("\n".join(read_text(path).splitlines())).splitlines():
        if re.match(r"#+(\s|$)", line):
            continue
        if line[:1].strip() or (line and not steps):
            mark = _LIST_MARK.match(line := line.lstrip())
            steps.append([line[mark.end() :] if mark else line])
        elif steps:
            steps[-1].append(line)
    texts = [(first.rstrip() + "\n" + textwrap.dedent("\n".join(rest))).strip() for first, *rest in steps]
    if not any(texts):
        raise Failure(f"{path} holds no step. Write one on each line.")
    return [text for text in texts if text]


def _hidden(label: str) -> str:
    try:
        return getpass(f"{label}: ")
    except EOFError:
        raise typer.Abort from None


def _required(value: str, label: str) -> str:
    if not (value := value.strip()):
        raise Failure(f"{label}: nothing was given. Type it at the prompt, or pipe it in.")
    return value


def read_secret(label: str) -> str:
    """From a hidden prompt, or else all of standard input."""
    return _required(_hidden(label) if sys.stdin.isatty() else read_text(STDIN), label)


def read_passphrase(label: str, *, twice: bool = False) -> str:
    """From a hidden prompt, or else the next line of standard input."""
    if not sys.stdin.isatty():
        return _required(_decoded(sys.stdin.buffer.readline(limits.BODY_BYTES + 1), "Standard input"), label)
    passphrase = _required(_hidden(label), label)
    if twice and _hidden("Once more").strip() != passphrase:
        raise Failure("The two differ. Nothing was changed; try again.")
    return passphrase
