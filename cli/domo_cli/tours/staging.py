"""What the stories share: a temporary stack, an operator who types, and claims that must hold."""

import asyncio
import os
import secrets
import shlex
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from domo_cli.client import Gateway, M
from domo_cli.failure import Failure
from domo_cli.stack.ports import free_port
from domo_cli.stack.up import stack
from domo_cli.stack.wiring import Options
from domo_cli.terminal import out, plain, say
from domo_contracts.queues import Queue
from domo_contracts.vault import IssuedToken
from domo_runtime import sample

LOG_LEVEL = "warning"
QUEUE = "1"
"""The first in a new database."""
_COMMAND_SECONDS = 180


class Operator:
    def __init__(self, url: str, config: Path) -> None:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("DOMO_")}
        self._env = inherited | {"XDG_CONFIG_HOME": str(config), "DOMO_URL": url}
        self._url = url
        self._token = ""

    async def logs_in(self, setup_code: str | None) -> None:
        passphrase = secrets.token_hex()
        await self.types("login", f"{self._url}/ui/setup#{setup_code}", stdin=passphrase)
        with Gateway(self._url) as gateway:
            issued = await asyncio.to_thread(gateway.send, "POST", "/session", IssuedToken, {"passphrase": passphrase})
        self._token = issued.token

    async def reads(self, path: str, reply: type[M]) -> M:
        with Gateway(self._url, self._token) as gateway:
            return await asyncio.to_thread(gateway.get, path, reply)

    async def queue(self) -> Queue:
        return await self.reads(f"/queues/{QUEUE}", Queue)

    async def types(self, *args: str, stdin: str = "", exits: int = 0) -> None:
        say(plain(f"$ domo {shlex.join(args)}", "bold cyan"))
        argv = (sys.executable, "-I", "-m", "domo_cli", *args)
        process = await asyncio.create_subprocess_exec(*argv, env=self._env, stdin=asyncio.subprocess.PIPE)
        try:
            await asyncio.wait_for(process.communicate(stdin.encode()), _COMMAND_SECONDS)
        except TimeoutError:
            raise Failure(f"The demo failed: that command did not end in {_COMMAND_SECONDS} seconds.") from None
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
            out.show_cursor()  # A spinner that is cut short leaves it hidden.
        expect(process.returncode == exits, f"that command should have exited with {exits}")
        say("")


def stage(title: str, *explanation: str) -> None:
    out.rule(plain(title, "bold"), align="left")
    say(*explanation, "")


def expect(holds: bool, claim: str) -> None:
    if not holds:
        raise Failure(f"The demo failed: {claim}. The cause is above; `domo doctor` checks this machine.")


@asynccontextmanager
async def staged() -> AsyncIterator[tuple[Operator, Path]]:
    """An operator who is logged in, and the sample's remote. All of it lies in the remote's parent folder."""
    with tempfile.TemporaryDirectory(prefix="domo-demo-") as temporary:
        folder = Path(temporary).resolve()
        folder.chmod(0o711)  # PostgreSQL's and the workers' users pass through.
        stage(
            "1. A stack of its own",
            "PostgreSQL, NATS, git and the cage are real, in a temporary folder.",
            "The agent is a shell script, not a model, so no API key is needed.",
        )
        options = Options(folder / "home", port=free_port(), door_port=free_port(), log_level=LOG_LEVEL)
        async with stack(options) as running:
            operator = Operator(running.url, folder / "config")
            await operator.logs_in(running.setup_code)
            yield operator, await sample.remote_in(folder)
