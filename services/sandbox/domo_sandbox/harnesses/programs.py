"""Finds a program wherever the operator installed it. `installations` says which files belong to it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from domo_contracts.agents import Harness
from domo_contracts.runs import EndCause
from domo_sandbox.harnesses import installations
from domo_sandbox.harnesses.driver import RunRefused

_USUAL_PLACES = (
    ".local/bin",
    ".claude/local",
    ".npm-global/bin",
    ".npm/bin",
    ".bun/bin",
    ".nvm/versions/node/*/bin",
    ".asdf/installs/*/*/bin",
    ".local/share/mise/installs/*/*/bin",
)
"""Under the home folder. A service's PATH usually lacks them."""


@dataclass(frozen=True)
class _Maker:
    npm: str
    pypi: str
    module: str
    binary: str


_MAKERS = {
    Harness.CLAUDE: _Maker("@anthropic-ai/claude-code", "claude-agent-sdk", "claude_agent_sdk", "_bundled/claude"),
    Harness.CODEX: _Maker("@openai/codex", "openai-codex-cli-bin", "codex_cli_bin", "bin/codex"),
}


@dataclass(frozen=True)
class Program:
    argv: Sequence[str]
    read_paths: Sequence[Path]
    path: Sequence[Path]


def find_cli(harness: Harness) -> Path | None:
    """The CLI that an agent without a `command` gets."""
    if harness not in _MAKERS:
        return None
    return _find(harness.value) or packaged_cli(harness)


def packaged_cli(harness: Harness) -> Path | None:
    """The binary in its maker's PyPI package, if that is in our own environment. The package is not imported."""
    maker = _MAKERS[harness]
    spec = find_spec(maker.module)
    return _executable(Path(spec.origin).parent / maker.binary) if spec and spec.origin else None


def locate_cli(harness: Harness, command: Sequence[str] | None, scratch: Path) -> Program:
    if command:
        return locate(command, scratch)
    if cli := find_cli(harness):
        return locate([str(cli)], scratch)
    maker = _MAKERS[harness]
    raise RunRefused(
        EndCause.CANNOT_START,
        f"`{harness}` is not installed: it is not {_where_we_look()}. Install it with `npm install -g {maker.npm}`, "
        f"or put the package `{maker.pypi}` into Maggiordomo's own environment, or give its path as the agent's "
        "command.",
    )


def locate(command: Sequence[str], scratch: Path) -> Program:
    """What it takes to run `command` in the cage. Links to its interpreters go into a new folder in `scratch`."""
    name, *arguments = command
    read_paths = [path for argument in arguments if _is_file(argument) for path in installations.of(Path(argument))]
    if "/" in name and not name.startswith(("/", "~")) and " " not in name:
        # A file of the checkout. That is the worker's, so nothing in it may decide what the cage opens.
        return Program(command, read_paths, [])
    program = _require(name, "The agent's command")
    path: list[Path] = []
    pending, seen = [program], set()
    while pending:
        if (file := pending.pop()) in seen:
            continue
        seen.add(file)
        read_paths += installations.of(file)
        for needed in _started_by(file):
            pending.append(interpreter := _require(needed, f"{file} needs a program that"))
            if "/" not in needed:
                path.append(_folder_offering(interpreter, scratch / "interpreters"))
    return Program([str(program), *arguments], list(dict.fromkeys(read_paths)), list(dict.fromkeys(path)))


def _require(name: str, subject: str) -> Path:
    if "/" in name:
        file = Path(os.path.expanduser(name))  # noqa: PTH111  Path.expanduser raises for an unknown user.
        if found := _executable(file):
            return found
        fault = f"is not executable: run `chmod +x {file}`" if _is_file(str(file)) else f"does not exist: {file}"
    elif found := _find(name):
        return found
    else:
        fault = f"is not installed: `{name}` is not {_where_we_look()}. Install it, or give its absolute path"
    if " " in name:
        fault += ". Each argument must be a word of its own; for a shell line, use `sh -c LINE`"
    raise RunRefused(EndCause.CANNOT_START, f"{subject} {fault}.")


def _where_we_look() -> str:
    places = ", ".join(f"~/{place}" for place in _USUAL_PLACES)
    return f"on the sandbox's PATH ({os.pathsep.join(os.get_exec_path())}), nor in {places}"


def _find(name: str) -> Path | None:
    folders = [Path(folder) for folder in os.get_exec_path() if folder.startswith("/")]
    folders += [folder for place in _USUAL_PLACES for folder in _newest_first(Path.home(), place)]
    return next(filter(None, (_executable(folder / name) for folder in folders)), None)


def _executable(file: Path) -> Path | None:
    if not file.is_absolute() or not shutil.which(file):
        return None
    return _behind_shim(file) if file.parent.name == "shims" else file


def _behind_shim(shim: Path) -> Path | None:
    """What pyenv or one of its kin would run. The shim itself needs the operator's home, which the cage hides."""
    root = shim.parent.parent
    chosen = os.environ.get(f"{root.name.lstrip('.').upper()}_VERSION", "").replace(":", " ")
    if not chosen and (root / "version").is_file():
        chosen = (root / "version").read_text()
    for version in chosen.split():
        for folder in (root / "versions" / version, *_newest_first(root / "versions", f"{version}.*")):
            if found := _executable(folder / "bin" / shim.name):
                return found
    return None


def _newest_first(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern), key=lambda path: [*map(int, re.findall(r"\d+", str(path)))], reverse=True)


def _started_by(file: Path) -> Iterator[str]:
    """A script's interpreter, and the program that a wrapper script hands over to."""
    if not os.access(file, os.R_OK):
        return
    with file.open("rb") as opened:
        head = os.fsdecode(opened.read(4096))
    line = head.partition("\n")[0]
    if not line.startswith("#!") or not (words := line[2:].split()):
        return
    if line.endswith("\r"):
        raise RunRefused(EndCause.CANNOT_START, f"{file} has Windows line endings. Save it with LF alone.")
    yield words[0]
    if Path(words[0]).name == "env":
        yield from [word for word in words[1:] if not word.startswith("-") and "=" not in word][:1]
    for target in re.findall(r"""^\s*exec\s+("/[^"$`\\]+"|'/[^']+'|/[\w./@+-]+)\s""", head, re.MULTILINE):
        yield from filter(shutil.which, shlex.split(target))


def _folder_offering(interpreter: Path, links: Path) -> Path:
    """A folder for PATH. Not the interpreter's own, whose other programs would hide the system's, and not run."""
    if installations.is_venv(interpreter.parent.parent):
        return interpreter.parent  # Through a link elsewhere, Python would not see that it is in a venv.
    links.mkdir(exist_ok=True)
    links.chmod(0o755)
    if not (links / interpreter.name).is_symlink():
        (links / interpreter.name).symlink_to(interpreter)
    return links


def _is_file(argument: str) -> bool:
    return argument.startswith("/") and os.path.isfile(argument)  # noqa: PTH113  Path.is_file raises on long text.
