"""The ports that a worker may use. Landlock knows no hosts: an open port is open on every address."""

from pathlib import Path
from typing import NamedTuple

from domo_sandbox.cage.landlock import ALL_PORTS, CONNECT_TCP, REFER, SEND_UDP, Ruleset

_DNS, _HTTPS = 53, 443
_ANY_FREE_PORT = 0


class Network(NamedTuple):
    """Besides DNS, HTTPS and the ephemeral range."""

    connect: frozenset[int] = frozenset()
    listen: frozenset[int] = frozenset()
    """To listen on, and to connect to."""
    closed: frozenset[int] = frozenset()
    """Whatever else would open them."""

    def ruleset(self) -> int:
        """The descriptor of a Landlock layer. It has a rule for each ephemeral port, so it is worth keeping."""
        # Every layer forbids moving a file to another folder unless it says otherwise. That is for the files' layer.
        rules = Ruleset(files=REFER, ports=ALL_PORTS)
        rules.allow_path(Path("/"), REFER)
        first, last = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
        for port in {_ANY_FREE_PORT, *range(first, last + 1), *self.listen} - self.closed:
            rules.allow_port(port, ALL_PORTS)
        for port in {_DNS, _HTTPS, *self.connect} - self.closed:
            rules.allow_port(port, CONNECT_TCP | SEND_UDP)
        return rules.fd
