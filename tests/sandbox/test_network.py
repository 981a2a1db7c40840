"""What a worker can and cannot reach. Every listener is the test's own."""

import socket
from contextlib import ExitStack

import pytest

from domo_cli.stack.ports import free_port
from domo_sandbox.cage import landlock
from domo_sandbox.cage.network import Network
from tests.sandbox.kernels import EVERY_KERNEL
from tests.sandbox.probes import outcomes

pytestmark = EVERY_KERNEL

HONEST_WORK = {
    "http": """
import http.server, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.handle_request).start()
assert urllib.request.urlopen(f"http://localhost:{server.server_port}/").status == 200
""",
    "a port that was found free": "s = create_server(('127.0.0.1', 0)); p = s.getsockname()[1]; s.close(); listen(p)",
    "a pair of sockets": "socketpair(); socketpair(type=SOCK_SEQPACKET | SOCK_CLOEXEC)",
    "interfaces": "assert 'lo' in dict(if_nameindex()).values()",
    "localhost": "getaddrinfo('localhost', 80, flags=AI_ADDRCONFIG)",
    "moving between folders": "os.makedirs('a/b'); os.rename('a/b', 'b')",
    "udp": "s = socket(type=SOCK_DGRAM); s.bind(('127.0.0.1', 0)); s.sendto(b'x', s.getsockname()); s.recv(1)",
    "unix": "s = create_server('s', family=AF_UNIX); unix('s')",
}


@pytest.fixture
def listening():
    with ExitStack() as stack:
        yield lambda port: stack.enter_context(socket.create_server(("127.0.0.1", port))).getsockname()[1]


async def test_a_worker_reaches_the_door_and_its_roles_ports_but_not_the_gateway(yard, listening):
    door, database, gateway, other = (listening(free_port()) for _ in range(4))
    ephemeral_gateway, dev_server = listening(0), free_port()
    shared, closed = frozenset({database, dev_server, gateway}), frozenset({gateway, ephemeral_gateway})
    actions = {
        "door": f"connect({door})",
        "database": f"connect({database})",
        "dev server": f"listen({dev_server})",
        "gateway": f"connect({gateway})",
        "ephemeral gateway": f"connect({ephemeral_gateway})",
        "other": f"connect({other})",
    }
    found = await outcomes(yard, actions, network=Network(frozenset({door}), shared, closed))
    refusal = "ECONNREFUSED" if yard.cages.means.private_network else "EACCES"
    assert list(found.values()) == ["done"] * 3 + [refusal] * 3


async def test_our_own_git_commands_run_without_a_network(yard, listening):
    actions = {"connect": f"connect({listening(0)})", "listen": "socket().listen()", "udp": "socket(type=SOCK_DGRAM)"}
    assert await outcomes(yard, actions) == dict.fromkeys(actions, "EACCES")


async def test_honest_work_passes_but_for_the_sockets_that_nothing_can_hold(yard):
    means, expected = yard.cages.means, dict.fromkeys(HONEST_WORK, "done")
    if means.abi < landlock.UNIX_ABI:
        expected["unix"] = "EACCES"
    if means.abi < landlock.UDP_ABI and not means.private_network:
        expected["udp"] = "EACCES"
    assert await outcomes(yard, HONEST_WORK, network=Network()) == expected
    own = {"unix": HONEST_WORK["unix"].replace("'s'", "'t'")}
    assert await outcomes(yard, own, network=Network(unix_sockets=True)) == {"unix": "done"}
