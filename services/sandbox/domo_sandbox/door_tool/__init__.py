"""Gives a worker `domo-door`, the command with which it talks to the door."""

import shlex
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from domo_sandbox.harnesses import standalone


def install(folder: Path) -> Sequence[Path]:
    """Write `domo-door` into the folder, and return what else it must be able to read."""
    client = standalone.install(files(__name__).joinpath("client.py"), folder / "domo-door.py")
    # A shebang line could hold neither a path with a space nor several options.
    tool = folder / "domo-door"
    tool.write_text(f'#!/bin/sh\nexec {shlex.join(client.argv)} "$@"\n')
    tool.chmod(0o755)
    return client.read_paths
