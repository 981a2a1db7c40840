"""Our own scripts that run in the cage. Each is one file that imports only the standard library."""

import sys
from importlib.resources.abc import Traversable
from pathlib import Path

from domo_sandbox.harnesses import installations
from domo_sandbox.harnesses.programs import Program


def install(script: Traversable, copy: Path) -> Program:
    # The Python behind our venv, so that the worker needs no sight of the venv.
    python = Path(sys._base_executable).resolve()  # type: ignore[attr-defined]
    copy.write_bytes(script.read_bytes())
    copy.chmod(0o644)
    return Program([str(python), "-I", "-S", "-X", "utf8", str(copy)], installations.of(python), [])
