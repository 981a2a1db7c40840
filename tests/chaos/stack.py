"""The stack under test: each service in a process of its own, and each folder of state on a small disk of its own."""

import asyncio
import json
import math
import multiprocessing
import os
import signal
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx
import psutil

from domo_cli.stack.home import occupied
from domo_cli.stack.nats import nats
from domo_cli.stack.ports import free_port, local_url
from domo_cli.stack.postgres import postgres
from domo_cli.stack.wiring import Options, Wiring
from domo_contracts.calls import Service as Name
from domo_runtime.loops import background
from tests.chaos import forked
from tests.chaos.isolation import small_disk
from tests.support.environments import environment
from tests.support.operator import PASSPHRASE
from tests.support.waiting import eventually

SERVICES = tuple(map(str, Name))
SERVERS = {"postgres": "postgresql", "nats": "nats"}
"""Each with the name under which `domo up` records its process."""
DISK_MB = {"postgres": 400, "nats": 100, "train": 100, "sandbox": 400}
LEASE_SECONDS = 6
"""Short, so that a freeze can outlast it."""

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.chaos.forked", *(f"domo_{name}.main" for name in SERVICES)])


class Part:
    def processes(self):
        """Its own first, and then all below it. None while it is down."""
        with suppress(psutil.NoSuchProcess):
            if pid := self.pid():
                own = psutil.Process(pid)
                return [own, *own.children(recursive=True)]
        return []


class Server(Part):
    """`domo up`'s own code starts it, and starts it again."""

    def __init__(self, record):
        self._record = record

    def pid(self):
        return json.loads(self._record.read_text())["pid"]


class Service(Part):
    def __init__(self, name, env, folder, journal):
        self._name, self._journal = name, journal
        self.points = folder / "points" / name
        self.points.mkdir(parents=True)
        self._arguments = (name, env, folder / "logs" / f"{name}.log", self.points)
        self._process = None
        self.has_exited = False
        self.down_seconds = 0
        """How long it stays away after its next death."""

    def pid(self):
        return self._process.pid if self._process and self._process.exitcode is None else None

    async def keep_alive(self):
        try:
            while True:
                self._process = _FORKS.Process(target=forked.serve, args=self._arguments)
                self._process.start()
                while self._process.exitcode is None:  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
                pause, self.down_seconds = self.down_seconds, 0
                if self._process.exitcode != -signal.SIGKILL:
                    self._journal.write("exit", part=self._name, code=self._process.exitcode)
                    pause, self.has_exited = 1, True
                await asyncio.sleep(pause)
        finally:
            send(signal.SIGKILL, self.processes())


def send(number, processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Stack:
    def __init__(self, wiring, parts, disks):
        self.wiring, self.parts, self.disks = wiring, parts, disks
        self.url = local_url(wiring.options.host, wiring.options.port)
        self.door_url = local_url(wiring.options.door_host, wiring.options.door_port)

    async def ready(self, http):
        async def answers():
            if exited := [name for name in SERVICES if self.parts[name].has_exited]:
                raise RuntimeError(f"These do not start, and their logs say why: {exited}")
            with suppress(httpx.TransportError):
                return (await http.get(f"{self.url}/readyz")).is_success

        await eventually(answers, within=math.inf)


@asynccontextmanager
async def running(folder, journal, extra_env):
    """The services may still be starting. `extra_env` has variables for some of them, by their names."""
    (folder / "passphrase").write_text(PASSPHRASE)
    for name in ("logs", "secrets"):
        (folder / name).mkdir(mode=0o700)
    async with AsyncExitStack() as stack:
        home = stack.enter_context(occupied(folder / "home"))
        disks = {name: stack.enter_context(small_disk(home.path / name, size)) for name, size in DISK_MB.items()}
        ports = (free_port(), free_port())
        admin_url = await stack.enter_async_context(postgres(home, ports[0]))
        nats_url = await stack.enter_async_context(nats(home, ports[1]))
        options = Options(home.path, port=free_port(), door_port=free_port(), passphrase_file=folder / "passphrase")
        wiring = Wiring(options, home, admin_url, nats_url, ports)
        await asyncio.to_thread(wiring.provision)

        def env_of(name):
            if name == "sandbox":
                return dict(wiring.sandbox().env)
            own = environment(getattr(wiring, name)(), folder / "secrets" / name)
            return {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], **own, **extra_env.get(name, {})}

        services = {name: Service(name, env_of(name), folder, journal) for name in SERVICES}
        servers = {name: Server(home.path / "run" / f"{record}.json") for name, record in SERVERS.items()}
        await stack.enter_async_context(background(*(service.keep_alive() for service in services.values())))
        yield Stack(wiring, services | servers, disks)
