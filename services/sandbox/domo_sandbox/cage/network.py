"""What a worker may reach, and Landlock's port rules, which stand in where it has no network of its own."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from domo_sandbox.cage.landlock import ALL_PORTS, CONNECT_TCP, REFER, SEND_UDP, Ruleset
from domo_sandbox.cage.namespaces import is_name

Server = tuple[str, int]

_DNS = 53
_ANY_FREE_PORT = 0


def server_of(url: str) -> Server:
    parts = urlsplit(url)
    return parts.hostname or "localhost", parts.port or (443 if parts.scheme == "https" else 80)


class Network(NamedTuple):
    connect: frozenset[int] = frozenset()
    """Ports on the machine's loopback."""
    shared: frozenset[int] = frozenset()
    """Likewise if something listens there when the command starts. Otherwise the worker may listen on them."""
    closed: frozenset[int] = frozenset()
    """Whatever else would open them."""
    servers: frozenset[Server] = frozenset()
    unix_sockets: bool = False
    """Allows them even where Landlock cannot tell the worker's own from others."""

    def arguments(self) -> list[str]:
        """The launcher's options for this network."""
        return [
            *(f"--connect={host}:{port}" for host, port in self.reachable()),
            *(f"--port={port}" for port in self.shared - self.closed),
            *["--unix-sockets"] * self.unix_sockets,
        ]

    def reachable(self) -> list[Server]:
        servers = self.servers | {("localhost", port) for port in self.connect}
        return sorted(server for server in servers if server[1] not in self.closed)

    def needs_dns(self) -> bool:
        return any(is_name(host) for host, _ in self.reachable())

    def port_rules(self) -> "PortRules":
        first, last = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
        ephemeral = range(first, last + 1)
        connect = frozenset(port for _, port in self.reachable() if port not in ephemeral)
        return PortRules(connect, self.shared, self.closed, ephemeral, self.needs_dns())


class PortRules(NamedTuple):
    """Landlock knows no hosts: an open port is open on every address."""

    connect: frozenset[int]
    shared: frozenset[int]
    closed: frozenset[int]
    ephemeral: range
    """Open, since a project's tests connect to their own servers there."""
    dns: bool

    def ruleset(self, abi: int) -> int:
        """The descriptor of a Landlock layer. It has a rule for each ephemeral port, so it is worth keeping."""
        # Every layer forbids moving a file to another folder unless it says otherwise. That is for the files' layer.
        rules = Ruleset(abi, files=REFER, ports=ALL_PORTS)
        rules.allow_path(Path("/"), REFER)
        for port in {_ANY_FREE_PORT, *self.ephemeral, *self.shared} - self.closed:
            rules.allow_port(port, ALL_PORTS)
        for port in self.connect:
            rules.allow_port(port, CONNECT_TCP)
        if self.dns:
            rules.allow_port(_DNS, CONNECT_TCP | SEND_UDP)
        return rules.fd
