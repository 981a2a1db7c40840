"""Real `hermes gateway` processes, each with a home and a scripted model of its own."""

import asyncio
import json
import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from tests.support.repositories import git

PLUGIN = Path(__file__).parents[2] / "plugins/hermes"


def publish(folder):
    """A repository with the plugin where this one has it. Returns what `hermes plugins install` takes."""
    shutil.copytree(PLUGIN, folder / "plugins/hermes", ignore=shutil.ignore_patterns("__pycache__"))
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Add the plugin")
    return f"{folder.as_uri()}#plugins/hermes"


class Gateway:
    def __init__(self, program, home, model, proxy):
        self.home, self.model = home, model
        self._program, self.process = program, None
        self._env = {
            "HOME": str(home),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            "NO_PROXY": "127.0.0.1",
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), proxy.url),
        }

    def configure(self, **settings):
        """The model, and nothing that calls another or downloads. The plugin needs no setting."""
        model = {"base_url": f"{self.model.url}/v1", "api_key": self.model.key, "context_length": 1_000_000}
        config = {
            "model": {"provider": "custom", "default": "scripted", **model},
            "agent": {"api_max_retries": 1, "environment_probe": False},
            "approvals": {"mode": "manual", "timeout": 600},
            "auxiliary": {"title_generation": {"enabled": False}},
            "memory": {"nudge_interval": 0},
            "skills": {"creation_nudge_interval": 0},
            "curator": {"enabled": False},
            "model_catalog": {"enabled": False},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        }
        files = {
            "config.yaml": config | settings,
            "cache/openrouter_model_metadata.json": {"domo/none": {}},
            "models_dev_cache.json": {"domo": {"models": {}}},
            ".no-bundled-skills": {},
        }
        (self.home / ".hermes/cache").mkdir(parents=True)
        for name, content in files.items():
            (self.home / ".hermes" / name).write_text(json.dumps(content))

    async def install(self, source, door, token):
        """As the manual says: it asks for the two values."""
        process = await self._spawn("plugins", "install", source, "--enable", stdin=PIPE, stdout=PIPE)
        output, _ = await process.communicate(f"{door}\n{token}\n".encode())
        assert process.returncode == 0, output.decode()

    async def start(self):
        with (self.home / "output").open("a") as output:
            self.process = await self._spawn("gateway", "run", "-v", stdin=DEVNULL, stdout=output)

    async def kill(self):
        if self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            await self.process.wait()

    @property
    def output(self):
        path = self.home / "output"
        return path.read_text() if path.exists() else ""

    @property
    def read(self):
        """All that the room has told the model, as its latest request has it."""
        messages = self.model.requests[-1].body["messages"] if self.model.requests else ()
        return "\n\n".join(message["content"] for message in messages if message["role"] == "user")

    async def _spawn(self, *arguments, **streams):
        return await asyncio.create_subprocess_exec(
            self._program, *arguments, env=self._env, cwd=self.home, stderr=STDOUT, start_new_session=True, **streams
        )
