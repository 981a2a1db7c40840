"""Loopback ports and addresses for the parts of the stack."""

import random
import socket

_BELOW_EPHEMERAL = range(20_000, 32_000)
"""Outgoing connections take no port from here, and the cage opens none of them to a worker."""

_given: set[int] = set()


def free_port() -> int:
    while True:
        port = random.SystemRandom().choice(_BELOW_EPHEMERAL)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _given:
            _given.add(port)
            return port


def local_url(host: str, port: int) -> str:
    """Where this machine reaches a listener."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
