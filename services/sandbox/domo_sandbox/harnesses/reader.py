"""An MCP server on standard input and output that lists, reads and searches files, for a Codex that has no shell.

This file is copied into the cage and runs there alone, so it imports only the standard library. Its arguments are the
folders that it serves, the checkout first. It starts no program and writes no file.
"""

import fnmatch
import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

ANSWER_CHARS = 30_000
"""Codex cuts the middle out of a much longer result."""
LINE_CHARS = 1_000
SECONDS = 30

ROOTS = [Path(folder).resolve() for folder in sys.argv[1:]]


class Refused(Exception):
    """Its text is for the model."""


def located(path: str) -> Path:
    found = Path(os.path.realpath(ROOTS[0] / path))
    if not any(found.is_relative_to(root) for root in ROOTS):
        raise Refused(f"{path} is outside the repository. Give a path from its root, such as src/main.py.")
    if not found.exists():
        raise Refused(f"There is no {path}. Use list_files to see what there is.")
    return found


def named(file: Path) -> str:
    return str(file.relative_to(ROOTS[0]) if file.is_relative_to(ROOTS[0]) else file)


def files_in(path: str, glob: str) -> Iterator[Path]:
    """In a glob, `*` crosses folders, and `**/` may stand for none."""
    start = located(path)
    for file in walk(start) if start.is_dir() else [start]:
        names = (file.name, named(file), str(file.relative_to(start)))
        if any(fnmatch.fnmatchcase(name, form) for name in names for form in (glob, glob.replace("**/", ""))):
            yield file


def walk(start: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(start):
        folders[:] = sorted(set(folders) - {".git"})
        yield from (Path(folder, name) for name in sorted(names) if name != ".git")


def lines_of(file: Path) -> Iterator[tuple[int, str]]:
    if not file.is_file():
        raise Refused(f"{named(file)} is not a file. Use list_files for a folder.")
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        if "\0" in text.read(8192):
            raise Refused(f"{named(file)} is not text.")
        text.seek(0)
        yield from enumerate((line.rstrip("\n") for line in text), start=1)


def clipped(line: str) -> str:
    return line if len(line) <= LINE_CHARS else f"{line[:LINE_CHARS]} […]"


def answer(lines: Iterable[str], if_none: str, if_cut: str) -> str:
    kept, room = [], ANSWER_CHARS
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            kept.append(f"[There is more. {if_cut}]")
            break
        kept.append(line)
    return "\n".join(kept) or if_none


def list_files(path: str = ".", glob: str = "*") -> str:
    """List the repository's files under a folder, at any depth. `glob`, such as *.py, keeps only some."""
    return answer(map(named, files_in(path, glob)), "No file matches.", "Give a deeper path, or a glob.")


def read_file(path: str, first_line: int = 1) -> str:
    """Read a text file of the repository, with line numbers. A long one comes in parts: go on with `first_line`."""
    lines = islice(lines_of(located(path)), max(first_line, 1) - 1, None)
    numbered = (f"{number}\t{clipped(line)}" for number, line in lines)
    return answer(numbered, "There are no such lines.", "Go on with first_line.")


def search(pattern: str, path: str = ".", glob: str = "*") -> str:
    """Find the lines that match a Python regular expression in the repository's files. Begin with (?i) for any case."""
    expression = re.compile(pattern)

    def matches() -> Iterator[str]:
        for file in files_in(path, glob):
            try:
                found = ((number, line) for number, line in lines_of(located(str(file))) if expression.search(line))
                yield from (f"{named(file)}:{number}:{clipped(line)}" for number, line in found)
            except (Refused, PermissionError):
                continue

    return answer(matches(), "Nothing matches.", "Give a narrower pattern, a path or a glob.")


TOOLS: dict[str, Callable[..., str]] = {tool.__name__: tool for tool in (list_files, read_file, search)}


def described(tool: Callable[..., str]) -> dict[str, Any]:
    kinds = {name: kind for name, kind in tool.__annotations__.items() if name != "return"}
    schema = {
        "type": "object",
        "properties": {name: {"type": "integer" if kind is int else "string"} for name, kind in kinds.items()},
        "required": list(kinds)[: len(kinds) - len(tool.__defaults__ or ())],
    }
    hints = {"readOnlyHint": True}
    return {"name": tool.__name__, "description": tool.__doc__, "inputSchema": schema, "annotations": hints}


def too_slow(*_: object) -> NoReturn:
    raise TimeoutError(f"That takes over {SECONDS} seconds. Give a simpler pattern, or a deeper path.")


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    signal.alarm(SECONDS)
    try:
        text, failed = TOOLS[name](**{key: value for key, value in arguments.items() if value is not None}), False
    except Exception as error:  # Whatever the model got wrong, it must hear of it and be able to try again.
        text, failed = f"{name} failed: {error}", True
    finally:
        signal.alarm(0)
    return {"content": [{"type": "text", "text": text.encode(errors="replace").decode()}], "isError": failed}


def reply(request: dict[str, Any]) -> dict[str, Any]:
    match request:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"name": "files", "version": "1"}
            return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}}
        case {"method": "ping"}:
            return {"result": {}}
        case {"method": "tools/list"}:
            return {"result": {"tools": [described(tool) for tool in TOOLS.values()]}}
        case {"method": "tools/call", "params": {"name": str(name)} as given} if name in TOOLS:
            return {"result": call(name, given.get("arguments") or {})}
    return {"error": {"code": -32601, "message": "No such method or tool."}}


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, too_slow)
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply(message)}), flush=True)
