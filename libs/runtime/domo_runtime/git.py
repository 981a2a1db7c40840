"""Runs git in a repository of our own, without blocking the event loop and without the host's configuration."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from domo_contracts.values import clipped, storable
from domo_runtime.disks import require_room

_PASSED_ON = (
    *("PATH", "HOME", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO"),
    *("http_proxy", "https_proxy", "no_proxy", "HTTPS_PROXY", "NO_PROXY"),
)


class GitFailed(Exception):
    """Its text is what git said."""


class GitKilled(GitFailed):
    """It was ended from outside, which says nothing about the repository."""


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace").strip()


@dataclass(frozen=True)
class Git:
    folder: Path
    config: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Passed in the environment, so that a credential is in no argv and no file."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    launcher: tuple[str, ...] = ()
    """A command that executes git, which follows as its last arguments."""

    def using(self, *, config: Mapping[str, str] | None = None, env: Mapping[str, str] | None = None) -> "Git":
        return Git(self.folder, {**self.config, **(config or {})}, {**self.env, **(env or {})}, self.launcher)

    async def __call__(self, *args: str, stdin: bytes = b"", timeout: float = 600) -> str:
        """Its output, stripped. Raises `GitFailed` unless git exits 0."""
        return (await self.run(*args, stdin=stdin, timeout=timeout, allow=(0,))).text

    async def run(
        self, *args: str, stdin: bytes = b"", timeout: float = 600, allow: tuple[int, ...] | None = None
    ) -> Finished:
        """Raises `GitFailed` on a timeout or a signal, and on an exit code outside `allow`, if that is given.

        A failure on a full disk is an `OSError`, so that nobody takes it for a fault of the remote or of the work.
        """
        async with self.started(*args) as process:
            try:
                async with asyncio.timeout(timeout):
                    stdout, stderr = await process.communicate(stdin)
            except TimeoutError:
                raise GitFailed(f"git {args[0]} did not finish in {timeout:g} seconds") from None
            finished = Finished(await process.wait(), stdout, storable(stderr.decode(errors="replace")).strip())
        if finished.code < 0:
            raise GitKilled(f"git {args[0]} was killed by signal {-finished.code}")
        if finished.code not in (allow or (0,)) and finished.stderr:
            require_room(self.folder)
        if allow is not None and finished.code not in allow:
            raise GitFailed(clipped(finished.stderr, 4000) or f"git {args[0]} exited with {finished.code}")
        return finished

    @asynccontextmanager
    async def started(self, *args: str) -> AsyncIterator[asyncio.subprocess.Process]:
        """A running git with three pipes, for streaming. If it is still there on leaving, it ends with its children."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *self.launcher,
            "git",
            *args,
            cwd=self.folder,
            env=self._environment(),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                # Not SIGKILL: git removes its lock files on SIGTERM.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
                await process.communicate()

    def _environment(self) -> dict[str, str]:
        env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        # Clones borrow objects, so nothing may be pruned; and what git has acknowledged must outlast a power cut.
        config = {"gc.auto": "0", "maintenance.auto": "false", "core.fsync": "committed", **self.config}
        env["GIT_CONFIG_COUNT"] = str(len(config))
        for index, (key, value) in enumerate(config.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return env | dict(self.env)
