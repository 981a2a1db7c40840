"""Starts the stack: PostgreSQL and NATS, the trusted services in this process, and the sandbox in another."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import httpx

import domo_agora.main
import domo_door.main
import domo_egress.main
import domo_engine.main
import domo_gateway.main
import domo_hub.main
import domo_train.main
import domo_vault.main
from domo_cli.stack import binaries
from domo_cli.stack.children import supervised
from domo_cli.stack.home import occupied
from domo_cli.stack.nats import nats
from domo_cli.stack.ports import free_port, local_url
from domo_cli.stack.postgres import postgres
from domo_cli.stack.wiring import Options, Wiring
from domo_runtime.listener import bind
from domo_runtime.monitoring import monitored


@dataclass(frozen=True)
class Stack:
    url: str
    door_url: str
    setup_code: str | None
    """For the one-time link, until a passphrase has been chosen."""


@asynccontextmanager
async def stack(options: Options) -> AsyncIterator[Stack]:
    """Yields once every service answers. Raises `CannotStart`, having stopped whatever it had started."""
    async with AsyncExitStack() as parts:
        home = parts.enter_context(occupied(options.home))
        binaries.git()
        with bind(options.host, options.port, "--port"), bind(options.door_host, options.door_port, "--door-port"):
            pass
        for port in options.metrics_ports:
            bind(options.metrics_host, port, "--metrics-port").close()

        postgres_port, nats_port = free_port(), free_port()
        nats_url = await parts.enter_async_context(nats(home, nats_port))
        admin_url = await parts.enter_async_context(postgres(home, postgres_port))
        wiring = Wiring(options, home, admin_url, nats_url, (postgres_port, nats_port))
        await asyncio.to_thread(wiring.provision)

        vault = await parts.enter_async_context(domo_vault.main.running(wiring.vault()))
        await parts.enter_async_context(domo_train.main.running(wiring.train()))
        await parts.enter_async_context(domo_agora.main.running(wiring.agora()))
        await parts.enter_async_context(domo_hub.main.running(wiring.hub()))
        # After those whose streams it follows.
        await parts.enter_async_context(domo_engine.main.running(wiring.engine()))
        await parts.enter_async_context(domo_door.main.running(wiring.door()))
        await parts.enter_async_context(domo_egress.main.running(wiring.egress()))
        await parts.enter_async_context(domo_gateway.main.running(wiring.gateway()))
        await parts.enter_async_context(monitored(options.metrics_host, options.metrics_port))

        gateway = local_url(options.host, options.port)
        async with httpx.AsyncClient(base_url=gateway, trust_env=False) as client:

            async def is_ready() -> bool:
                return (await client.get("/readyz")).is_success

            await parts.enter_async_context(supervised(wiring.sandbox(), home, is_ready))
        door = local_url(options.door_host, options.door_port)
        yield Stack(wiring.url, options.door_url or door, vault.setup_code)
