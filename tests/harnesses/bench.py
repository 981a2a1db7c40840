"""One workspace, in which a driver's program runs in the real cage, with no engine around it."""

import asyncio
import os
import subprocess
import tempfile
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import psutil

from domo_cli.stack.ports import free_port
from domo_contracts.agents import Agent, Harness, Lane, Role, Tool
from domo_contracts.relay import METER, Upstream, caged_secrets, route_of
from domo_contracts.transcripts import Entry, EntryKind
from domo_egress.listener import listening
from domo_egress.relay.service import relaying
from domo_sandbox import door_tool
from domo_sandbox.cage.cages import Job
from domo_sandbox.cage.network import Network
from domo_sandbox.cage.policy import Policy, worker_ids
from domo_sandbox.harnesses.driver import Conclusion, Situation
from domo_sandbox.harnesses.drivers import driver_for
from domo_sandbox.workspaces import folders

EGRESS_PORT = free_port()
STAND_IN = "domo_model_of-the-bench"


def plant(folder, files, mode=0o644):
    """`files` maps relative paths to texts, or to a `Path` for a link."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_text(content, newline="")
            path.chmod(mode)


@dataclass(frozen=True)
class Outcome(Conclusion):
    entries: tuple[Entry, ...] = ()

    def texts(self, kind):
        return [entry.text for entry in self.entries if entry.kind == kind]

    @property
    def results(self):
        return self.texts(EntryKind.TOOL_RESULT)


class Bench:
    def __init__(self, root, cages):
        self.root, self._cages = root, cages
        self.checkout, self.home, self.tmp = (folders.make_ours(root / name) for name in ("checkout", "home", "tmp"))
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main", self.checkout], check=True)
        self.agent = Agent(
            name="ada",
            harness=Harness.COMMAND,
            model=None,
            base_url=None,
            command=None,
            secrets={},
            created_at=datetime.now(UTC),
        )
        self.role = Role(name="worker-external", lane=Lane.EXTERNAL, tools=list(Tool), read_paths=[], ports=[])
        self.secrets = {}
        self.env = {}
        self.given = {}
        """The situation's optional fields."""
        self.network = Network()
        self.caged = None
        self.metered = []
        """What the relay has reported."""

    def configure(self, *, secrets=None, tools=None, **agent):
        if secrets is not None:
            self.secrets = secrets
            agent["secrets"] = dict.fromkeys(secrets, "the-key")
        if tools is not None:
            self.role = self.role.model_copy(update={"tools": tools})
        self.agent = self.agent.model_copy(update=agent)

    def situation(self, session=None):
        given = folders.make_ours(Path(tempfile.mkdtemp(dir=self.root)))
        secrets = {variable: self.secrets[variable] for variable in caged_secrets(self.agent)}
        if route := route_of(self.agent):
            secrets[route.variable] = STAND_IN
        places = (self.checkout, self.home, given, f"http://127.0.0.1:{EGRESS_PORT}")
        return Situation(self.agent, self.role, session, secrets, *places, **self.given)

    async def call(self, call, request, **_):
        """Answers the relay, in place of the vault and the engine."""
        if call is METER:
            return self.metered.append(request)
        route = route_of(self.agent)
        return Upstream(run=1, base_url=route.base_url, key=self.secrets.get(route.variable))

    @asynccontextmanager
    async def _relaying(self):
        if route_of(self.agent):
            async with relaying(self) as relay, listening("127.0.0.1", EGRESS_PORT, proxy=relay, relay=relay):
                yield
        else:
            yield

    async def run(self, prompt="Do the work.", session=None, *, argv=None):
        """`argv` is a function that changes the driver's command, to show what a guard guards against."""
        situation = self.situation(session)
        driver = driver_for(situation)
        launch = driver.launch()
        launch = replace(launch, argv=argv(list(launch.argv))) if argv else launch
        tools = folders.make_ours(situation.given / "door")
        read = (situation.given, *launch.read_paths, *door_tool.install(tools))
        own = (self.checkout, self.home, self.tmp)
        if os.geteuid() == 0:
            await asyncio.to_thread(subprocess.run, ["chown", "-hR", "{}:{}".format(*worker_ids()), *own], check=True)
        policy = Policy(*own, read, own, (), (tools, *launch.path))
        network = self.network._replace(connect=self.network.connect | {EGRESS_PORT, *launch.ports})
        job = Job(launch.argv, policy, network, {**situation.secrets, **launch.env, **self.env}, prompt.encode())
        stdout, stderr = bytearray(), bytearray()
        async with self._relaying(), self._cages.started(job, stdout.extend, stderr.extend) as self.caged:
            assert await self.caged.exits_within(100), (stdout, stderr)
        entries, output = [], stderr.decode()
        for line in stdout.decode().removesuffix("\n").split("\n"):
            read_as = driver.read(line)
            entries += read_as or ()
            output += f"{line}\n" if read_as is None else ""
        return Outcome(**vars(driver.conclude(self.caged.exit_code, output)), entries=tuple(entries))

    def kill(self):
        """The program itself, as the kernel would when memory runs out."""
        for process in psutil.Process(self.caged._transport.get_pid()).children():
            process.kill()

    async def command(self, *command, prompt=""):
        self.configure(harness=Harness.COMMAND, command=[*map(str, command)])
        return await self.run(prompt)
