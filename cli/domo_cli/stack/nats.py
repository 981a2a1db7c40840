"""A private nats-server on loopback, with one user and one set of permissions for each service."""

import asyncio
import json
import re
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from domo_cli.stack import binaries
from domo_cli.stack.children import Program, supervised
from domo_cli.stack.home import Home, write_private
from domo_contracts import limits
from domo_contracts.calls import Service
from domo_runtime.permissions import nats_permissions


def nats_password(home: Home, service: Service) -> str:
    return home.password(f"nats {service}")


def nats_users(home: Home) -> list[dict[str, object]]:
    return [
        {"user": service, "password": nats_password(home, service), "permissions": nats_permissions(service)}
        for service in Service
    ]


def nats_configuration(home: Home, listen: str, store: Path, *, can_sync: bool) -> dict[str, object]:
    return {
        "listen": listen,
        "max_payload": limits.BUS_MESSAGE_BYTES,
        # Otherwise JetStream acknowledges a write up to two minutes before it reaches the disk.
        "jetstream": {"store_dir": str(store), **({"sync_interval": "always"} if can_sync else {})},
        "authorization": {"users": nats_users(home)},
    }


@cache
def _can_sync() -> bool:
    """Servers before 2.10 refuse to start with that setting."""
    banner = subprocess.run([binaries.nats_server(), "--version"], capture_output=True, text=True, check=False).stdout
    return tuple(map(int, re.findall(r"\d+", banner)[:2])) >= (2, 10)


@asynccontextmanager
async def nats(home: Home, port: int) -> AsyncIterator[str]:
    """Yields its URL."""
    folder = home.folder("nats")
    configuration = nats_configuration(home, f"127.0.0.1:{port}", folder, can_sync=_can_sync())
    write_private(folder / "server.conf", json.dumps(configuration, indent=2, ensure_ascii=False))

    async def is_ready() -> bool:
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            return False
        try:
            return (await reader.readline()).startswith(b"INFO")
        finally:
            writer.close()

    argv = (binaries.nats_server(), "--config", folder / "server.conf")
    async with supervised(Program("NATS", argv, {}, log_file=home.folder("logs") / "nats.log"), home, is_ready):
        yield f"nats://127.0.0.1:{port}"
