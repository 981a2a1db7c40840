"""The demo's story. It types the commands that an operator would, and holds each stage to what it claims."""

import asyncio
import os
import secrets
import shlex
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from domo_cli.client import Gateway
from domo_cli.failure import Failure
from domo_cli.stack.ports import free_port
from domo_cli.stack.up import stack
from domo_cli.stack.wiring import Options
from domo_cli.terminal import out, plain, say
from domo_contracts.queues import HoldKind, Queue, QueueState, StepState
from domo_contracts.vault import IssuedToken
from domo_runtime import sample
from domo_runtime.git import Git

LOG_LEVEL = "warning"
_QUEUE = "1"
"""The first in a new database."""
_COMMAND_SECONDS = 180


class _Operator:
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

    async def queue(self) -> Queue:
        with Gateway(self._url, self._token) as gateway:
            return await asyncio.to_thread(gateway.get, f"/queues/{_QUEUE}", Queue)

    async def types(self, *args: str, stdin: str = "") -> None:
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
        _expect(process.returncode == 0, "that command should have succeeded")
        say("")


def _stage(title: str, *explanation: str) -> None:
    out.rule(plain(title, "bold"), align="left")
    say(*explanation, "")


def _expect(holds: bool, claim: str) -> None:
    if not holds:
        raise Failure(f"The demo failed: {claim}. The cause is above; `domo doctor` checks this machine.")


async def tour() -> None:
    """Returns only if the sample's work has landed."""
    with tempfile.TemporaryDirectory(prefix="domo-demo-") as temporary:
        folder = Path(temporary).resolve()
        folder.chmod(0o711)  # PostgreSQL's and the workers' users pass through.
        _stage(
            "1. A stack of its own",
            "PostgreSQL, NATS, git and the cage are real, in a temporary folder.",
            "The agent is a shell script, not a model, so no API key is needed.",
        )
        options = Options(folder / "home", port=free_port(), door_port=free_port(), log_level=LOG_LEVEL)
        async with stack(options) as running:
            remote = await sample.remote_in(folder)
            operator = _Operator(running.url, folder / "config")
            await operator.logs_in(running.setup_code)
            await _propose(operator, remote)
            await _work(operator)
            await _land(operator, Git(remote))


async def _propose(operator: _Operator, remote: Path) -> None:
    _stage("2. An agent and a project", "The project is a bare repository with a check.")
    await operator.types("agents", "add", sample.AGENT, "--", *sample.AGENT_COMMAND, "--careless")
    await operator.types("projects", "add", str(remote), "--check", sample.CHECK)

    _stage("3. A proposal", "Anyone may propose. Nothing runs until the operator accepts, with a step cap.")
    steps = [word for step in sample.STEPS for word in ("--step", step)]
    await operator.types("queues", "add", sample.PROJECT, sample.TITLE, *steps)
    queue = await operator.queue()
    _expect(queue.state is QueueState.PROPOSED and not queue.steps_used, "nothing should run before acceptance")


async def _work(operator: _Operator) -> None:
    _stage(
        "4. The steps, a refusal and the cap",
        "The agent skips the project's documents, so the review refuses its last step.",
        "Mending that takes a third step, which a cap of 2 does not allow.",
    )
    await operator.types("queues", "accept", _QUEUE, "--cap", "2", "--follow")
    queue = await operator.queue()
    _expect(any(step.state is StepState.REFUSED for step in queue.steps), "the review should have refused a step")
    _expect(queue.reason is HoldKind.STEP_CAP and queue.steps_used == 2, "the queue should have paused at its cap")

    _stage(
        "5. A higher cap, the mending and the check",
        "The agent goes on in the same workspace. Then the train rebases the work,",
        "and runs the project's check on the very tree that would land.",
    )
    await operator.types("queues", "accept", _QUEUE, "--cap", "3", "--follow")
    _expect((await operator.queue()).reason is HoldKind.CONFIRM, "the check should have passed")


async def _land(operator: _Operator, remote: Git) -> None:
    _stage("6. The diff, and confirming", "The remote is untouched until the operator confirms the commit shown.")
    _expect(await remote("rev-list", "--count", sample.BASE) == "1", "nothing should land unconfirmed")
    await operator.types("inbox")
    await operator.types("queues", "diff", _QUEUE)
    await operator.types("queues", "land", _QUEUE, "--yes", "--follow")

    _stage("7. On the remote", "Asked of git itself:")
    say(plain(f"$ git log --oneline {sample.BASE}", "bold cyan"), await remote("log", "--oneline", sample.BASE), "")
    landed = (await operator.queue()).landed_commit
    _expect(await remote("rev-parse", sample.BASE) == landed, "the remote should be at the landed commit")
    _expect("--bye" in await remote("show", f"{sample.BASE}:greet.sh"), "the remote should hold the agent's work")
    say(plain(f"Landed: {sample.BASE} on the remote is {landed}.", "bold green"))
