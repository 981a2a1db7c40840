"""A run's own network, and the ways out of it. Every server is the test's own."""

import asyncio
import hashlib
import random
import socket
import subprocess
import sys
from contextlib import asynccontextmanager

from domo_cli.stack.ports import free_port
from domo_sandbox.cage.forwarding import MOST_CONNECTIONS
from domo_sandbox.cage.network import Network
from tests.sandbox.probes import outcomes

ELSEWHERE = """
import socket, subprocess, sys, threading
from domo_sandbox.cage import namespaces
namespaces.own_mounts()
namespaces.own_network()
for host, address in namespaces.adopt(["door.test", "egress.test", "203.0.113.7", "2001:db8::7"]).items():
    server = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    server.setsockopt(socket.SOL_IP, 15, 1)
    server.bind((address, 443))
    server.listen()
    threading.Thread(target=lambda s=server, h=host: s.accept()[0].sendall(h.encode()), daemon=True).start()
sys.exit(subprocess.call([sys.executable, "-m", "domo_sandbox.cage.launcher", *sys.argv[1:]]))
"""


@asynccontextmanager
async def serving(answer):
    """It reads to the end of the request, and only then answers."""

    async def serve(reader, writer):
        writer.write(await answer(await reader.read()))
        writer.close()
        await writer.wait_closed()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1000) as server:
        yield server.sockets[0].getsockname()[1]


async def echo(data):
    return data


def asking(port):
    return f"""
from socket import *
def ask(data):
    with create_connection(("localhost", {port})) as server:
        server.sendall(data)
        server.shutdown(SHUT_WR)
        return server.makefile("rb").read()
"""


async def test_parallel_runs_use_the_same_port_and_each_finds_its_own_server(yard):
    both = asyncio.Barrier(2)

    async def meet(_):
        await both.wait()
        return b""

    async with serving(meet) as port:
        code = f"""{asking(port)}
servers = [create_server(("", port)) for port in (80, 5173)]
ask(b"")
create_connection(("127.0.0.1", 5173)).sendall(b"%d")
print(servers[1].accept()[0].recv(1).decode())
"""
        network = Network(frozenset({port}))
        runs = await asyncio.gather(*(yard.run_python(code % number, network=network) for number in (1, 2)))
    assert [ran.output for ran in runs] == ["1\n", "2\n"]


async def test_much_data_and_a_half_close_get_through_both_ways(yard):
    async with serving(echo) as port:
        code = "import hashlib, random; print(hashlib.sha256(ask(random.Random(1).randbytes(2**23))).hexdigest())"
        ran = await yard.run_python(asking(port) + code, network=Network(frozenset({port})))
    assert ran.output.strip() == hashlib.sha256(random.Random(1).randbytes(2**23)).hexdigest()


async def test_connections_past_the_most_wait_their_turn(yard):
    async with serving(echo) as port:
        code = f"""
from socket import *
servers = [create_connection(("127.0.0.1", {port})) for _ in range({MOST_CONNECTIONS + 20})]
for server in servers:
    server.sendall(b"x")
    server.shutdown(SHUT_WR)
print(sum(server.recv(1) == b"x" for server in servers))
"""
        ran = await yard.run_python(code, network=Network(frozenset({port})))
    assert ran.output == f"{MOST_CONNECTIONS + 20}\n"


async def test_a_server_that_is_down_resets_the_connection(yard):
    port = free_port()
    actions = {"read": f"create_connection(('127.0.0.1', {port})).recv(1)"}
    assert await outcomes(yard, actions, network=Network(frozenset({port}))) == {"read": "ECONNRESET"}


async def test_an_ephemeral_port_of_the_machine_is_out_of_reach(yard):
    with socket.create_server(("127.0.0.1", 0)) as server:
        actions = {"connect": f"connect({server.getsockname()[1]})"}
        assert await outcomes(yard, actions, network=Network()) == {"connect": "ECONNREFUSED"}


async def test_system_v_shared_memory_goes_with_its_run(yard):
    for _ in range(2):
        ran = await yard.run("ipcmk --shmem 4096 >/dev/null; tail -n +2 /proc/sysvipc/shm | wc -l")
        assert ran.output == "1\n"


def test_servers_on_other_hosts_keep_their_names_and_addresses(yard):
    """The launcher runs in a network of the test's own, where those hosts exist."""
    hosts = ["door.test", "egress.test", "203.0.113.7", "2001:db8::7"]
    network = Network(servers=frozenset((host, 443) for host in hosts))
    code = f"import socket; print(*(socket.create_connection((host, 443)).recv(99).decode() for host in {hosts}))"
    options = [*yard.policy().arguments(), *network.arguments(), "--", yard.python, "-I", "-c", code]
    assert subprocess.check_output([sys.executable, "-c", ELSEWHERE, *options], text=True).split() == hosts
