"""`domo up` as a process, and `domo` as an operator types it."""

import io
import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
from dataclasses import dataclass

import pytest

from domo_cli.main import main
from domo_cli.stack.ports import free_port

PASSPHRASE = "correct horse battery"
DOMO = (sys.executable, "-m", "domo_cli")


def environment(config, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("DOMO_", "FORCE_COLOR"))}
    return inherited | {"XDG_CONFIG_HOME": str(config), "COLUMNS": "80", **variables}


def read_until(descriptor, wanted, within=120):
    """What a pipe or a terminal has printed, up to and perhaps beyond the pattern."""
    seen = b""
    while not re.search(wanted.encode(), seen):
        assert select.select([descriptor], [], [], within)[0], f"No {wanted!r} in {seen!r}"
        more = os.read(descriptor, 65536)
        assert more, f"No {wanted!r} in {seen!r}"
        seen += more
    return seen.decode()


class Up:
    """Its options go in as variables, so that it is started again on the same ports."""

    def __init__(self, folder, **variables):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        ports = {"DOMO_PORT": str(self.port), "DOMO_DOOR_PORT": str(free_port())}
        self.env = environment(folder / "config", DOMO_HOME=str(folder / "home"), **ports, **variables)

    def start(self):
        argv = [*DOMO, "up", "--log-level", "warning"]
        self.process = subprocess.Popen(argv, env=self.env | {"COLUMNS": "30"}, stdout=subprocess.PIPE)
        self.banner = read_until(self.process.stdout.fileno(), r"domo login.*\n")
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        self.process.stdout.close()
        return self.process.wait(60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


@dataclass
class Finished:
    code: int
    out: str
    err: str


class Domo:
    """Calls the entry point in this process, which saves an interpreter's start for each command."""

    def __init__(self, env):
        self.env = env

    def run(self, *args, stdin=b"", **variables):
        out, err = io.StringIO(), io.StringIO()
        with pytest.MonkeyPatch.context() as patch:
            for name in set(os.environ) - set(self.env):
                patch.delenv(name)
            for name, value in (self.env | variables).items():
                patch.setenv(name, value)
            patch.setattr(sys, "argv", ["domo", *map(str, args)])
            patch.setattr(
                sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin))
            )
            patch.setattr(sys, "stdout", out)
            patch.setattr(sys, "stderr", err)
            with pytest.raises(SystemExit) as ended:
                main()
        return Finished(ended.value.code, out.getvalue(), err.getvalue())

    def __call__(self, *args, **options):
        finished = self.run(*args, **options)
        assert finished.code == 0, finished
        return finished.out

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options))

    def fails(self, *args, **options):
        """Its one line of complaint."""
        finished = self.run(*args, **options)
        assert finished.code == 1, finished
        assert len(finished.err.splitlines()) == 1, finished
        return finished.err

    def converse(self, args, *dialogue):
        """On a terminal, answer each prompt. Returns the exit code and all that the terminal showed."""
        ours, theirs = pty.openpty()
        argv = ["setsid", "--ctty", "--wait", *DOMO, *map(str, args)]
        shown = ""
        with subprocess.Popen(argv, env=self.env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            try:
                for prompt, answer in dialogue:
                    shown += read_until(ours, prompt, within=60)
                    os.write(ours, f"{answer}\n".encode())
                process.wait(60)
                while select.select([ours], [], [], 0)[0]:
                    shown += os.read(ours, 65536).decode()
            finally:
                process.kill()
                os.close(ours)
                os.close(theirs)
        return process.returncode, shown
