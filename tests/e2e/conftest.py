"""`domo up` as the operator runs it: a process of its own, with an empty environment and a fresh home."""

import asyncio
import os
import signal
import sys
from contextlib import suppress

import httpx
import psutil
import pytest

from domo_cli.stack.ports import free_port
from tests.doubles.model_server import KEY_VARIABLE, ModelServer, cli
from tests.support.operator import PASSPHRASE, Operator
from tests.support.waiting import eventually


class Stack:
    def __init__(self, folder):
        self.folder = folder
        self.user_home = folder / "user"
        self.user_home.mkdir()
        self.home = self.user_home / "domo"
        self.passphrase_file = folder / "passphrase"
        self.passphrase_file.write_text(PASSPHRASE)
        self.log = folder / "up.log"
        self.port, self.door_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.operator = Operator(self.url)
        self.process = None

    async def launch(self, unattended=True):
        env = {"PATH": os.environ["PATH"], "HOME": str(self.user_home)}
        if unattended:
            env["DOMO_PASSPHRASE_FILE"] = str(self.passphrase_file)
        options = ("--home", self.home, "--port", str(self.port), "--door-port", str(self.door_port))
        with self.log.open("a") as log:
            self.process = await asyncio.create_subprocess_exec(
                sys.executable, "-m", "domo_cli", "up", *options, env=env, stdout=log, stderr=log
            )

    async def up(self, unattended=True):
        await self.launch(unattended)
        await self.ready()
        if unattended and "Authorization" not in self.operator.http.headers:
            await self.operator.log_in()

    async def ready(self):
        async def answers():
            if self.process.returncode is not None:
                raise RuntimeError(f"domo up ended:\n{self.log.read_text()}")
            with suppress(httpx.TransportError):
                return (await self.operator.http.get(f"{self.url}/readyz")).is_success

        await eventually(answers)

    def processes(self):
        main = psutil.Process(self.process.pid)
        return [main, *main.children(recursive=True)]

    async def down(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return await self.process.wait()

    async def kill(self, processes):
        """Freeze them all first, so that none can react to another's death."""
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
        await self.process.wait()

    async def add_agent(self, harness, model, key=None):
        await self.operator.put("/secrets/key", value=key or model.key)
        secrets = {KEY_VARIABLE[harness]: "key"}
        await self.operator.post(
            "/agents", name=harness, harness=harness, base_url=model.url, command=[cli(harness)], secrets=secrets
        )

    async def add_script(self, script, name="script"):
        await self.operator.post("/agents", name=name, harness="command", command=["sh", "-ec", script])


@pytest.fixture
async def stack(tmp_path):
    """Not started yet."""
    stack = Stack(tmp_path)
    yield stack
    await stack.operator.http.aclose()
    if stack.process and stack.process.returncode is None:
        await stack.down()
    print(stack.log.read_text())
    assert "Traceback" not in stack.log.read_text()


@pytest.fixture
def model():
    with ModelServer() as model:
        yield model
