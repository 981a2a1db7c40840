"""Docker for tests: the images to use, and PostgreSQL and NATS from testcontainers."""

import fcntl
import json
import os
import re
import shutil
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path

import psycopg
import pytest

from domo_cli.stack.nats import nats_configuration
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
_STAND_INS = {"BASE": "debian", "POSTGRES": "postgres", "NATS": "nats"}


def require_docker():
    if shutil.which("docker") and subprocess.run(["docker", "version"], capture_output=True).returncode == 0:
        return
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail("No Docker engine answers, and CI=true does not allow skipping.", pytrace=False)
    pytest.skip("No Docker engine answers.")


@contextmanager
def in_turn(recipe):
    """One of pytest's processes builds from that file, and the others then find the work done."""
    with recipe.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@cache
def image(kind):
    """A stand-in, built if need be. With IMAGES=official, the one that compose.yaml names."""
    require_docker()
    if os.environ.get("IMAGES") == "official":
        return re.search(rf"\$\{{DOMO_{kind}_IMAGE:-(.+?)\}}", (ROOT / "compose.yaml").read_text())[1]
    script = ROOT / "scripts/stand-in-images"
    with in_turn(script):
        subprocess.run([script, _STAND_INS[kind]], check=True)
    return f"maggiordomo-stand-in/{_STAND_INS[kind]}"


def _container(kind, inner_port, address, **options):
    # Imported late: most runs need no Docker. Ryuk, which would remove what a killed pytest leaves, is an image too.
    from testcontainers.core.config import testcontainers_config
    from testcontainers.core.container import DockerContainer

    testcontainers_config.ryuk_disabled = True
    server = DockerContainer(image(kind), **options)
    server.ports[f"{inner_port}/tcp"] = address  # `with_bind_ports` would publish it on every interface.
    return server


@asynccontextmanager
async def postgres(home, port, host="127.0.0.1"):
    """Yields the administrator's URL."""
    password = home.password("postgres admin")
    url = f"postgresql://postgres:{password}@{host}:{port}/postgres"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url, connect_timeout=5):
            return True

    environment = {"POSTGRES_PASSWORD": password, "POSTGRES_INITDB_ARGS": "--encoding=UTF8 --no-locale"}
    server = _container("POSTGRES", 5432, (host, port), env=environment)
    server.tmpfs["/var/lib/postgresql/data"] = "uid=999,gid=999"
    with server:
        await eventually(answers)
        yield url


def nats_container(configuration, host, port, **options):
    """Not started yet. It listens on 4222 inside."""
    server = _container("NATS", 4222, (host, port), command="nats-server --config /tmp/server.conf", **options)
    return server.with_copy_into_container(json.dumps(configuration).encode(), "/tmp/server.conf")


@asynccontextmanager
async def nats(home, port):
    """Yields its URL."""
    configuration = nats_configuration(home, "0.0.0.0:4222", Path("/tmp"), can_sync=True)
    with nats_container(configuration, "127.0.0.1", port) as server:
        await eventually(lambda: b"Server is ready" in b"".join(server.get_logs()))
        yield f"nats://127.0.0.1:{port}"
