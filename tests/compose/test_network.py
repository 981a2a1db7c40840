"""What the sandbox, its workers and egress can reach. Each probe that must fail also succeeds from somewhere."""

import asyncio
import json
from contextlib import ExitStack
from ipaddress import ip_address, ip_network
from socket import AF_INET
from urllib.parse import urlsplit

import psutil
import pytest

from tests.compose.machines import docker, service_of
from tests.compose.work import attempt, enforces_hosts
from tests.support.repositories import bare_remote
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800), pytest.mark.xdist_group("shared_server")]

PORT = 40_000
"""An ephemeral one, which the cage leaves open. So only the network stands in a worker's way."""

CONNECTS = """
import socket, sys
from concurrent.futures import ThreadPoolExecutor

def connects(target):
    host, port = target.split(":")
    with socket.socket() as probe:
        probe.settimeout(3)
        return probe.connect_ex((host, int(port))) == 0

print(*(target for target, ok in zip(sys.argv[1:], ThreadPoolExecutor(20).map(connects, sys.argv[1:])) if ok))
"""

OVERHEARS_A_LOOK_UP = """
import socket, threading
with socket.socket(type=socket.SOCK_DGRAM) as resolver:
    resolver.bind(("127.0.0.1", 53))
    resolver.settimeout(60)
    threading.Thread(target=socket.gethostbyname, args=["smuggled.test."], daemon=True).start()
    print(resolver.recv(512))
"""


async def reached(server, service, *targets):
    return (await asyncio.to_thread(server.inside, service, "python3", "-c", CONNECTS, *targets)).split()


def subnet(server, network):
    return ip_network(
        json.loads(docker("network", "inspect", f"{server.project}_{network}"))[0]["IPAM"]["Config"][0]["Subnet"]
    )


def web_host(server, cleanup, name):
    """Starts one where egress can reach it, and returns its address."""
    options = ("--detach", f"--network={server.project}_outside", f"--network-alias={name}")
    container = docker(
        "run", *options, "maggiordomo-test-services", "python", "-m", "http.server", "-d/opt/lock", str(PORT)
    )
    cleanup.callback(docker, "rm", "--force", container)
    return docker("inspect", "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", container)


async def test_the_sandbox_reaches_nats_the_door_and_egress_and_neither_the_host_nor_the_rest(server, model):
    await server.configure()
    ports = {"postgres": 5432, "gateway": 7806, "engine": 9464, "vault": 9464, "train": 7808}
    rest = [
        f"{network['IPAddress']}:{ports[service_of(container)]}"
        for container in server.containers()
        if service_of(container) in ports
        for network in container["NetworkSettings"]["Networks"].values()
    ]
    neighbours, host = ["nats:4222", "door:7807", "egress:7809"], urlsplit(model.url).netloc
    assert await asyncio.gather(
        reached(server, "sandbox", *neighbours, host, *rest),
        reached(server, "egress", host, *rest),
        reached(server, "engine", *rest),
    ) == [neighbours, [host], rest]

    ours = [
        ip_address(each.address) for kinds in psutil.net_if_addrs().values() for each in kinds if each.family == AF_INET
    ]
    assert [name for name in ("agents", "outside") if any(each in subnet(server, name) for each in ours)] == ["outside"]

    # Docker passes a query for an outside name on to this address, where the test alone listens.
    assert server.containers("sandbox")[0]["HostConfig"]["Dns"] == ["127.0.0.1"]
    assert "smuggled" in server.inside("sandbox", "python3", "-c", OVERHEARS_A_LOOK_UP)


async def test_a_worker_reaches_an_allowed_host_through_the_proxy_and_another_on_the_same_port_in_no_way(server):
    await server.configure()
    op, remote = server.operator, bare_remote(server.repositories / "hosts.git")
    assert await enforces_hosts(op) == {"local": True}
    with ExitStack() as cleanup:
        allowed, other = (f"{web_host(server, cleanup, name)}:{PORT}" for name in ("allowed.test", "other.test"))

        async def egress_reaches_both():
            return await reached(server, "egress", allowed, other) == [allowed, other]

        await eventually(egress_reaches_both)
        assert await reached(server, "sandbox", allowed, other) == []

        # An operator may list a range in which the stack's own containers lie.
        stack = [f"{host}:{port}" for host in (subnet(server, "agents"), "nats", "door") for port in (4222, 9464)]
        hosts = [f"allowed.test:{PORT}", allowed, *stack]
        await op.post("/projects", name="hosts", repo=str(remote), min_docs=[], hosts=hosts)
        get, tunnel = (
            "curl -fsS -o /dev/null --noproxy '' http://{}/".format,
            "curl -fsSp -o /dev/null --noproxy '' http://{}/".format,
        )
        passed = [way(f"allowed.test:{PORT}") for way in (get, tunnel)]
        refused = [way(to) for way in (get, tunnel) for to in (f"other.test:{PORT}", other, "nats:4222", "door:9464")]
        direct = [f"curl -fsS --connect-timeout 2 --noproxy '*' http://{to}/" for to in (allowed, other)]
        outcomes = await attempt(op, "hosts", {each: each for each in (*passed, *refused, *direct)}, outcome="done")

    assert [outcomes[each] for each in passed] == [0, 0]
    assert [each for each in refused if "403" not in str(outcomes[each])] == []
    assert [each for each in direct if not str(outcomes[each]).startswith(("curl: (7)", "curl: (28)"))] == []
