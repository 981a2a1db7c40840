"""A checkout on a machine that has only Docker and make, and the stack that runs from it."""

import json
import os
import secrets
import shutil
import socket
import subprocess
from contextlib import suppress

import httpx
import psutil
from testcontainers.compose import DockerCompose

from domo_cli.stack.ports import free_port
from tests.support.containers import ROOT, image, in_turn
from tests.support.operator import PASSPHRASE, Operator
from tests.support.waiting import eventually

SERVICES = ("gateway", "door", "engine", "train", "agora", "hub", "vault", "egress", "sandbox")
_HOST_PROGRAMS = ("basename", "date", "dirname", "docker", "id", "make", "mkdir", "readlink", "uname")


def docker(*arguments):
    done = subprocess.run(["docker", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def service_of(container):
    return container["Config"]["Labels"]["com.docker.compose.service"]


def bridge_address():
    """This machine, as its containers reach it."""
    return next(each.address for each in psutil.net_if_addrs()["docker0"] if each.family == socket.AF_INET)


class Machine:
    """It works in a copy of the checkout, so that it can have a `.env` of its own and be upgraded."""

    def __init__(self, folder, source, compose_file):
        self.folder = folder
        self.checkout = folder / "maggiordomo"
        shutil.copytree(source, self.checkout)
        (folder / "bin").mkdir()
        for program in _HOST_PROGRAMS:
            (folder / "bin" / program).symlink_to(shutil.which(program))
        self.project = f"maggiordomo-test-{secrets.token_hex(4)}"
        self.compose = DockerCompose(self.checkout, compose_file)
        self._always = {
            "COMPOSE_PROJECT_NAME": self.project,
            "DOMO_IMAGE_PREFIX": "maggiordomo-test",
            "DOMO_BASE_IMAGE": image("BASE"),
            "DOMO_BUILD_NETWORK": "host",
        }
        self.write_settings()

    def write_settings(self, **settings):
        self.settings = self._always | {f"DOMO_{name.upper()}": value for name, value in settings.items()}
        (self.checkout / ".env").write_text("".join(f"{name}={value}\n" for name, value in self.settings.items()))

    def run(self, *argv, typed="", folder=None, fails=False):
        """Returns all that it printed."""
        env = {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}
        env |= {"PATH": str(self.folder / "bin"), "HOME": str(self.folder)}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "check": False}
        done = subprocess.run(argv, cwd=folder or self.checkout, env=env, input=typed, **options)
        assert bool(done.returncode) == fails, done.stdout[-6000:]
        return done.stdout

    def make(self, *arguments, **options):
        return self.run("make", *arguments, **options)

    def containers(self, service=None):
        """What `docker inspect` says of each, whether it runs or not."""
        found = [each.ID for each in self.compose.get_containers(include_all=True) if service in (None, each.Service)]
        return json.loads(docker("inspect", *found)) if found else []

    def inside(self, service, *command):
        try:
            return self.compose.exec_in_container(list(command), service)[0]
        except subprocess.CalledProcessError as error:
            raise AssertionError(error.stderr.decode()) from None


class Server(Machine):
    def __init__(self, folder, source, images="maggiordomo-test"):
        super().__init__(folder, source, "compose.yaml")
        self.repositories = folder / "repositories"
        self.repositories.mkdir()
        self.port, self.door_port = free_port(2), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.operator = Operator(self.url)
        self._always |= {
            "DOMO_IMAGE_PREFIX": images,
            "DOMO_PORT": self.port,
            "DOMO_DOOR_PORT": self.door_port,
            "DOMO_REPOS": self.repositories,
            "DOMO_LEASE_SECONDS": 6,
        }
        self.write_settings()

    def build(self):
        """Ours and the servers' images, side by side."""
        build = [*self.compose.docker_compose_command(), "build", "--quiet"]
        with in_turn(ROOT / "deploy/Dockerfile"), subprocess.Popen(build, cwd=self.checkout) as ours:
            self._always |= {f"DOMO_{kind}_IMAGE": image(kind) for kind in ("POSTGRES", "NATS")}
        assert ours.returncode == 0
        self.write_settings()

    def domo(self, *arguments, **options):
        return self.run(self.checkout / "deploy/domo", *arguments, **options)

    async def configure(self, **settings):
        """Have the stack run with these settings and no others, and log in."""
        before = self.settings
        self.write_settings(**settings)
        if self.settings != before:
            self.make("up")
        await self.ready()

    async def ready(self):
        async def answers():
            with suppress(httpx.TransportError):
                return (await self.operator.http.get(f"{self.url}/readyz")).is_success

        await eventually(answers, within=120)
        await self.operator.log_in(PASSPHRASE)
