"""NATS as it runs apart from the stack: over TLS, and as a cluster."""

import json
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import nats.errors
import pytest

from domo_cli.stack import binaries
from domo_cli.stack.children import Program
from domo_cli.stack.containers.certificates import Authority
from domo_cli.stack.nats import nats_configuration
from domo_cli.stack.ports import free_port
from domo_contracts.calls import ENGINE, GATEWAY, VAULT
from domo_contracts.errors import Unavailable
from domo_runtime import bus
from domo_runtime.lifecycle import CannotStart
from domo_runtime.outbox import stream_name
from tests.runtime.test_events import consumer, emit, source, until_stored
from tests.support.waiting import eventually


@asynccontextmanager
async def server(home, port, **settings):
    folder = home.folder(f"nats-{port}")
    configuration = nats_configuration(home, f"127.0.0.1:{port}", folder, can_sync=False) | settings
    (folder / "conf").write_text(json.dumps(configuration, indent=2))
    log = folder / "log"
    process = await Program("NATS", (binaries.nats_server(), "-c", folder / "conf"), {}, log_file=log).start()
    try:
        await eventually(lambda: "Server is ready" in log.read_text())
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def tls(authority, folder):
    (pair := folder / "server.pem").write_text(authority.issue(["127.0.0.1"]))
    (trusted := folder / "ca.pem").write_text(authority.certificate)
    return {"cert_file": str(pair), "key_file": str(pair), "timeout": 30}, trusted


async def test_tls_needs_the_right_authority_and_never_falls_back_to_clear_text(wiring, tmp_path, monkeypatch):
    settings, trusted = tls(Authority(tmp_path / "authority"), tmp_path)
    (stranger := tmp_path / "stranger.pem").write_text(Authority(tmp_path / "another").certificate)
    (nonsense := tmp_path / "nonsense.pem").write_text("no certificate")
    port = free_port()

    async def connect(url, authority):
        async with bus.connected(
            GATEWAY, wiring.gateway().model_copy(update={"nats_url": url, "nats_ca_file": authority})
        ):
            pass

    async def is_refused(url, authority, told):
        with pytest.raises(Unavailable) as refusal:
            await connect(url, authority)
        return told in str(refusal.value)

    async with server(wiring.home, port, tls=settings):
        await connect(f"tls://127.0.0.1:{port}", trusted)
        with pytest.raises(CannotStart, match="not a readable PEM certificate"):
            await connect(f"tls://127.0.0.1:{port}", nonsense)
        monkeypatch.setattr(bus, "_CONNECT_SECONDS", 0.3)
        for url, authority, told in (
            (f"tls://127.0.0.1:{port}", stranger, "certificate verify failed"),
            (f"tls://localhost:{port}", trusted, "Hostname mismatch"),
            (wiring.nats_url.replace("nats:", "tls:"), trusted, "secure connection"),
        ):
            await eventually(partial(is_refused, url, authority, told))


@pytest.mark.slow
async def test_events_outlive_a_node_of_a_cluster_that_speaks_tls(wiring, tmp_path):
    settings, trusted = tls(Authority(tmp_path / "authority"), tmp_path)
    routes = {free_port(): free_port() for _ in range(3)}
    addresses = [f"nats://127.0.0.1:{route}" for route in routes.values()]
    clustered = {"nats_url": ",".join(f"tls://127.0.0.1:{port}" for port in routes), "nats_ca_file": trusted}

    async def flows(parts, numbers):
        """Through JetStream, and not only by the consumer's reading of the table."""
        await emit(parts, numbers[-1])
        await until_stored(engine, numbers)

        async def relayed():
            async with parts.database.begin() as tx:
                return await tx.cursor("relayed") == len(numbers)

        await eventually(relayed, within=120)

    async def copies():
        with suppress(nats.errors.Error, TimeoutError):
            info = await engine.bus.client.jetstream().consumer_info(stream_name(VAULT), ENGINE)
            return 1 + sum(replica.current for replica in info.cluster.replicas or ()) == 3

    async with AsyncExitStack() as stack:
        nodes = {}
        for port, route in routes.items():
            cluster = {"name": "domo", "listen": f"127.0.0.1:{route}", "routes": addresses}
            node = server(wiring.home, port, tls=settings, server_name=f"node-{port}", cluster=cluster)
            nodes[port] = await stack.enter_async_context(node)
        engine = await stack.enter_async_context(consumer(wiring.engine().model_copy(update=clustered)))
        async with source(wiring.vault().model_copy(update=clustered)) as vault:
            await flows(vault, [1])

        # The stream that exists is given more copies.
        vault = await stack.enter_async_context(
            source(wiring.vault().model_copy(update=clustered | {"nats_replicas": 3}))
        )
        await eventually(copies, within=120)
        await flows(vault, [1, 2])

        lost = vault.bus.client.connected_url.port
        nodes[lost].kill()
        await flows(vault, [1, 2, 3])
        assert vault.bus.client.connected_url.port != lost
