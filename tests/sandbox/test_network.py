"""What a worker can and cannot reach. Every listener is the test's own."""

import os
import socket
import subprocess
from contextlib import ExitStack

import pytest

from domo_cli.stack.ports import free_port
from domo_sandbox.cage import landlock
from domo_sandbox.cage.network import Network

PROBE = """
import os, socket
def can(action):
    try:
        action()
    except PermissionError:
        return False
    return True
def connect(port): socket.create_connection(("127.0.0.1", port)).close()
def listen(port): socket.create_server(("127.0.0.1", port)).close()
def send(port): socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", port))
def unix(address): socket.socket(socket.AF_UNIX).connect(address)
"""

SUITE = """
import http.server, os, socket, tempfile, threading, urllib.request

def test_http():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request).start()
        assert urllib.request.urlopen(f"http://localhost:{server.server_port}/").status == 200

def test_a_port_that_was_found_free():
    with socket.create_server(("127.0.0.1", 0)) as first:
        port = first.getsockname()[1]
    socket.create_server(("127.0.0.1", port)).close()

def test_udp():
    with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as client:
        server.bind(("127.0.0.1", 0))
        client.sendto(b"x", server.getsockname())
        assert server.recv(1) == b"x"

def test_unix():
    path = os.path.join(tempfile.gettempdir(), "s")
    with socket.create_server(path, family=socket.AF_UNIX), socket.socket(socket.AF_UNIX) as client:
        client.connect(path)

def test_moving_between_folders(tmp_path):
    (tmp_path / "a").touch()
    os.rename(tmp_path / "a", "a")
"""


@pytest.fixture
def listening():
    with ExitStack() as stack:
        yield lambda port: stack.enter_context(socket.create_server(("127.0.0.1", port))).getsockname()[1]


async def allowed(yard, actions, **job):
    checks = "".join(f"print({name!r}, can(lambda: {action}))\n" for name, action in actions.items())
    ran = await yard.run_python(PROBE + checks, **job)
    assert ran.code == 0, ran.output
    return {name for name, answer in map(str.split, ran.output.splitlines()) if answer == "True"}


def unless_held_from(abi, *names):
    """What an older kernel leaves open, as `domo doctor` says."""
    return set(names) if landlock.abi() < abi else set()


async def test_a_worker_reaches_the_door_but_not_the_gateway(yard, listening):
    door, gateway, other = (listening(free_port()) for _ in range(3))
    ephemeral, ephemeral_gateway, roles = listening(0), listening(0), free_port()
    network = Network(frozenset({door}), frozenset({roles, gateway}), frozenset({gateway, ephemeral_gateway}))
    actions = {
        "door": f"connect({door})",
        "ephemeral": f"connect({ephemeral})",
        "role": f"listen({roles})",
        "gateway": f"connect({gateway})",
        "ephemeral-gateway": f"connect({ephemeral_gateway})",
        "other": f"connect({other})",
        "listen": f"listen({free_port()})",
        "udp": f"send({other})",
    }
    assert await allowed(yard, actions, network=network) == {
        *("door", "ephemeral", "role"),
        *unless_held_from(landlock.TCP_ABI, "gateway", "ephemeral-gateway", "other", "listen"),
        *unless_held_from(landlock.UDP_ABI, "udp"),
    }


async def test_our_own_git_commands_run_with_every_port_closed(yard, listening):
    actions = {"connect": f"connect({listening(0)})", "listen": "listen(0)"}
    assert await allowed(yard, actions) == unless_held_from(landlock.TCP_ABI, *actions)


async def test_a_worker_reaches_no_socket_and_no_process_outside(yard):
    path, name = yard.folder("agent") / "s", f"\0{yard.root}"
    user = yard.work.stat().st_uid if os.geteuid() == 0 else None
    with (
        socket.create_server(str(path), family=socket.AF_UNIX),
        socket.create_server(name, family=socket.AF_UNIX),
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=user) as neighbour,  # noqa: ASYNC220
    ):
        path.chmod(0o777)
        actions = {"path": f"unix('{path}')", "abstract": f"unix({name!r})", "signal": f"os.kill({neighbour.pid}, 0)"}
        assert await allowed(yard, actions, read=[path.parent]) == {
            *unless_held_from(landlock.UNIX_ABI, "path"),
            *unless_held_from(landlock.SCOPES_ABI, "abstract", "signal"),
        }


async def test_a_pytest_suite_with_its_own_servers_passes(yard):
    (yard.work / "test_suite.py").write_text(SUITE)
    (yard.work / "test_suite.py").chmod(0o644)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = await yard.run(f"touch pytest.ini; '{yard.python}' -m pytest -q", network=Network(), env=env)
    assert "5 passed" in ran.output
