"""A private nats-server on loopback, with one user and one set of permissions for each service."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_cli.stack import binaries
from domo_cli.stack.children import Program, supervised
from domo_cli.stack.home import Home, write_private
from domo_contracts import limits
from domo_contracts.calls import Service
from domo_runtime.permissions import nats_permissions


def nats_password(home: Home, service: Service) -> str:
    return home.password(f"nats {service}")


@asynccontextmanager
async def nats(home: Home, port: int) -> AsyncIterator[str]:
    """Yields its URL."""
    folder = home.folder("nats")
    users = [
        {"user": service, "password": nats_password(home, service), "permissions": nats_permissions(service)}
        for service in Service
    ]
    configuration = {
        "listen": f"127.0.0.1:{port}",
        "max_payload": limits.BUS_MESSAGE_BYTES,
        "jetstream": {"store_dir": str(folder)},
        "authorization": {"users": users},
    }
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
