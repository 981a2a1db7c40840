"""A private PostgreSQL on loopback. It always asks for a password, and never runs as root."""

import os
import pwd
import shutil
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from domo_cli.stack import binaries
from domo_cli.stack.children import Program, supervised
from domo_cli.stack.home import Home, write_private
from domo_runtime.lifecycle import CannotStart

_ADMIN = "domo_admin"
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "shared_buffers": "32MB",
    "max_connections": "100",
    "timezone": "UTC",
    "jit": "off",
    "log_checkpoints": "off",
    "log_parameter_max_length": "0",
}


@asynccontextmanager
async def postgres(home: Home, port: int) -> AsyncIterator[str]:
    """Yields the administrator's URL."""
    folder = home.folder("postgres")
    data = folder / "data"
    user = _server_user()
    if user:
        os.chown(folder, *user)
    version = (data / "PG_VERSION").read_text().strip() if data.exists() else None
    programs = binaries.postgres_folder(version)

    def program(*argv: str | Path) -> Program:
        reachable = (folder, programs.parent)
        return Program("PostgreSQL", argv, {}, signal.SIGINT, user, reachable, home.folder("logs") / "postgres.log")

    password = home.password("postgres admin")
    if version is None:
        draft, password_file = folder / "draft", folder / "password"
        shutil.rmtree(draft, ignore_errors=True)
        write_private(password_file, password)
        if user:
            os.chown(password_file, *user)
        options = ("--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-instructions")
        initdb = program(programs / "initdb", "-D", draft, "-U", _ADMIN, f"--pwfile={password_file}", *options)
        failed = await (await initdb.start()).wait()
        password_file.unlink()
        if failed:
            raise initdb.failure("could not make its data folder")
        draft.rename(data)

    url = f"postgresql://{_ADMIN}:{password}@127.0.0.1:{port}/postgres"

    async def is_ready() -> bool:
        try:
            await (await psycopg.AsyncConnection.connect(url, connect_timeout=5)).close()
        except psycopg.OperationalError as error:
            if "password authentication failed" in str(error):
                raise CannotStart(f"PostgreSQL refuses the password in {home.path}/passwords.json.") from None
            return False
        return True

    settings = [f"--{name}={value}" for name, value in {**_SETTINGS, "port": port}.items()]
    server = program(programs / "postgres", "-D", data, *settings)
    async with supervised(server, home, is_ready, lambda: _clear_crash(data)):
        yield url


def _server_user() -> tuple[int, int] | None:
    """Not `nobody`, whom the workers run as."""
    if os.geteuid() != 0:
        return None
    for name in ("postgres", "daemon"):
        with suppress(KeyError):
            return pwd.getpwnam(name).pw_uid, pwd.getpwnam(name).pw_gid
    raise CannotStart("PostgreSQL does not run as root, and there is no user `postgres`. Create one.")


def _clear_crash(data: Path) -> None:
    """After a crash, PostgreSQL refuses to start while an old backend lives, or while its old pid seems to."""
    lock = data / "postmaster.pid"
    if not lock.exists():
        return
    for process in psutil.process_iter(["name", "cwd"]):
        if process.info["name"] == "postgres" and process.info["cwd"] == str(data):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    lock.unlink(missing_ok=True)
