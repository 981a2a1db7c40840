import os
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from domo_sandbox.cage.cages import Cages, Job
from domo_sandbox.cage.policy import Policy
from domo_sandbox.workspaces import folders


@dataclass
class Ran:
    code: int
    output: str


class Yard:
    """A workspace among things that only the cage keeps from the worker: their modes allow it everything."""

    python = sys.executable

    def __init__(self, root):
        self.root = root
        self.work = self.folder("stack/sandbox/work/1")
        self.cages = Cages(self.work.parent)

    def folder(self, name):
        path = self.root
        for part in Path(name).parts:
            path /= part
            folders.make_workers(path)
        return path

    def file(self, name, text="precious\n"):
        path = self.folder(Path(name).parent) / Path(name).name
        path.write_text(text)
        os.chown(path, path.parent.stat().st_uid, -1)
        return path

    def policy(self, read=()):
        python = (Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable))
        return Policy(self.work, self.work, self.work, (*python, *read), (self.work,), (self.root / "stack",))

    async def run(self, script, *, read=(), **job):
        output = bytearray()
        async with self.cages.started(
            Job(("/bin/sh", "-ec", script), self.policy(read), **job), output.extend, output.extend
        ) as caged:
            await caged.exited.wait()
        return Ran(caged.exit_code, output.decode())

    async def run_python(self, code, **job):
        return await self.run(f"exec '{self.python}' -I -", stdin=code.encode(), **job)


@pytest.fixture
def kernel(request, monkeypatch):
    """Comes before `yard`. See `kernels`."""
    abi, private_network = request.param
    monkeypatch.setenv("DOMO_LANDLOCK_ABI", str(abi or ""))
    monkeypatch.setenv("DOMO_PRIVATE_NETWORK", str(private_network))
    return request.param


@pytest.fixture
def yard(tmp_path_factory, monkeypatch):
    # A short name, since a Unix socket's path has room for 107 bytes.
    root = tmp_path_factory.mktemp("y") / "y"
    folders.make_workers(root)
    yard = Yard(root)
    monkeypatch.setenv("HOME", str(yard.folder("operator")))
    for name in ("GNUPGHOME", "PASSWORD_STORE_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    with closing(yard.cages):
        yield yard
