"""A second stack, on servers that it does not start."""

import json
from contextlib import AsyncExitStack

import psycopg
import pytest
from testcontainers.core.network import Network

from domo_cli.stack.containers.certificates import Authority
from domo_cli.stack.home import Home
from domo_cli.stack.ports import free_port
from domo_contracts import limits
from tests.compose.machines import Server, bridge_address
from tests.compose.work import Shop, enforces_hosts
from tests.support import containers
from tests.support.operator import PASSPHRASE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


@pytest.mark.exhaustive
async def test_postgresql_and_a_nats_cluster_outside_the_stack_are_settings(source, tmp_path):
    # Images of its own, since another process upgrades the shared server meanwhile.
    server, here = Server(tmp_path, source, images="maggiordomo-test-outside"), bridge_address()
    server.build()
    authority, ports = Authority(tmp_path / "authority"), {name: free_port() for name in ("n1", "n2", "n3")}
    (tmp_path / "ca.pem").write_text(authority.certificate)
    (tmp_path / "passphrase").write_text(PASSPHRASE)
    (tmp_path / "passphrase").chmod(0o644)
    async with AsyncExitStack() as outside:
        superuser = await outside.enter_async_context(containers.postgres(Home(tmp_path), pg_port := free_port(), here))
        with psycopg.connect(superuser, autocommit=True) as connection:
            connection.execute("CREATE ROLE tenant LOGIN CREATEROLE PASSWORD 'p@ss'")
            connection.execute("CREATE DATABASE rented OWNER tenant")
        network = outside.enter_context(Network())
        outside.callback(server.compose.stop)

        users, cluster = json.loads(server.make("--silent", "nats-users")), {}
        for name, port in ports.items():
            configuration = {
                "server_name": name,
                "max_payload": limits.BUS_MESSAGE_BYTES,
                "authorization": users,
                "jetstream": {"store_dir": "/tmp"},
                "tls": {"cert_file": "/tmp/server.pem", "key_file": "/tmp/server.pem"},
                "cluster": {
                    "name": "ours",
                    "port": 6222,
                    "no_advertise": True,
                    "routes": [f"nats://{n}:6222" for n in ports],
                },
            }
            member = containers.nats_container(configuration, here, port, network=network, network_aliases=[name])
            member.with_copy_into_container(authority.issue([here]).encode(), "/tmp/server.pem")
            cluster[name] = outside.enter_context(member)

        server.settings = None
        outside.push_async_callback(server.operator.http.aclose)
        await server.configure(
            postgres_url=f"postgres://tenant:p%40ss@{here}:{pg_port}/rented?sslmode=prefer",
            nats_url=",".join(f"tls://{here}:{port}" for port in ports.values()),
            nats_ca_file=tmp_path / "ca.pem",
            nats_replicas=3,
            passphrase_file=tmp_path / "passphrase",
        )
        assert server.containers("postgres") + server.containers("nats") == []
        assert await enforces_hosts(server.operator) == {"local": False}
        shop = await Shop(server, "outside").open()
        await shop.waiting(queue := await shop.start("one"))
        cluster["n1"].get_wrapped_container().kill()
        await server.ready()
        await shop.release("one")
        await shop.landed_once(queue)
