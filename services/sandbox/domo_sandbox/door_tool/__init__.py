"""Gives a worker `domo-door`, the command with which it talks to the door."""

import shlex
import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from domo_sandbox.harnesses import installations


def install(folder: Path) -> Sequence[Path]:
    """Write `domo-door` into the folder, and return what else it must be able to read."""
    # The Python behind our venv, so that the worker needs no sight of the venv.
    python = Path(sys._base_executable).resolve()  # type: ignore[attr-defined]
    client = folder / "domo-door.py"
    client.write_bytes(files(__name__).joinpath("client.py").read_bytes())
    client.chmod(0o644)
    # A shebang line could hold neither a path with a space nor several options.
    tool = folder / "domo-door"
    tool.write_text(f'#!/bin/sh\nexec {shlex.join([str(python), "-I", "-S", "-X", "utf8", str(client)])} "$@"\n')
    tool.chmod(0o755)
    return installations.of(python)
