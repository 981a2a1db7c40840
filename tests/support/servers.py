"""Real servers for tests: one PostgreSQL for the session, and a database and a nats-server for each test.

They are the system's binaries, or with SERVERS=containers, containers.
"""

import asyncio
import itertools
import os
import shutil
import threading
from contextlib import AsyncExitStack

import psycopg
import pytest

from domo_cli.stack.home import Home
from domo_cli.stack.nats import nats
from domo_cli.stack.ports import free_port
from domo_cli.stack.postgres import postgres
from domo_cli.stack.wiring import Options, Wiring
from domo_contracts.catalog import STATEFUL
from domo_runtime.bus import connected
from domo_runtime.settings import ServiceSettings
from tests.support import containers
from tests.support.thrift import quick_verifier

_databases = itertools.count()
_postgres, _nats = {"binaries": (postgres, nats), "containers": (containers.postgres, containers.nats)}[
    os.environ.get("SERVERS", "binaries")
]


class SharedPostgres:
    """Runs on a loop of its own, since each test has a new one. Its database `template` is fully migrated."""

    def __init__(self, home):
        self.home = home
        self.port = free_port()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._stack = AsyncExitStack()

    def __enter__(self):
        self._thread.start()
        self._admin_url = self._run(self._stack.enter_async_context(_postgres(self.home, self.port)))
        return self

    def __exit__(self, *_):
        self._run(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def execute(self, statement):
        with psycopg.connect(self._admin_url, autocommit=True) as connection:
            connection.execute(statement)

    def quicken_log_ins(self):
        roles = {"CURRENT_USER": "admin"} | {f"domo_{service}": service for service in STATEFUL}
        verifiers = {role: quick_verifier(self.home.password(f"postgres {name}")) for role, name in roles.items()}
        self.execute("".join(f"ALTER ROLE {role} PASSWORD '{verifier}';" for role, verifier in verifiers.items()))

    def url(self, database):
        return self._admin_url.removesuffix("postgres") + database


@pytest.fixture(scope="session")
def shared_postgres(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("postgres"))
    with SharedPostgres(home) as server:
        # These tests kill processes, never the machine, so nothing needs to reach the disk.
        for statement in ("ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()", "CREATE DATABASE template"):
            server.execute(statement)
        Wiring(Options(home.path), home, server.url("template"), "", ()).provision()
        yield server


@pytest.fixture
def database_url(shared_postgres):
    """The administrator's URL of a fresh, migrated database."""
    name = f"test_{next(_databases)}"
    shared_postgres.execute(f"CREATE DATABASE {name} TEMPLATE template")
    shared_postgres.quicken_log_ins()  # Again, since a test may have provisioned anew.
    yield shared_postgres.url(name)
    shared_postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def home(shared_postgres, tmp_path):
    home = Home(tmp_path / "home")
    home.path.mkdir(mode=0o711)
    shutil.copy(shared_postgres.home.path / "passwords.json", home.path)
    return home


@pytest.fixture
async def wiring(shared_postgres, database_url, home):
    """The settings of every service, as `domo up` makes them. No service is running yet."""
    port = free_port()
    options = Options(home.path, port=free_port(), door_port=free_port())
    async with _nats(home, port) as nats_url:
        yield Wiring(options, home, database_url, nats_url, (shared_postgres.port, port))


def bus_as(wiring, service):
    """A connection with that service's password and permissions: `async with bus_as(wiring, GATEWAY) as bus`."""
    return connected(service, ServiceSettings(nats_url=wiring.nats_url, nats_password=wiring.nats_password(service)))
