"""Loopback ports and addresses for the parts of the stack."""

import os
import random
import socket
from collections import deque

_BELOW_EPHEMERAL = range(20_000, 32_000)
"""The cage opens none of these to a worker."""

_MOST_RESERVED = 128
"""Far more than a stack has. In a process that starts stack after stack, the oldest are long out of use."""

_reservations: deque[int] = deque()


def free_port(in_a_row: int = 1) -> int:
    """The first of so many ports. They stay reserved, so none is lost before its server starts or restarts."""
    while True:
        first = random.SystemRandom().choice(_BELOW_EPHEMERAL)
        if all(map(_reserve, range(first, first + in_a_row))):
            return first


def _reserve(port: int) -> bool:
    """Linux gives a bound port to no outgoing connection, and to no other process that looks for a free one.

    SO_REUSEADDR comes after the bind, which is therefore exclusive. It lets in the server, since servers set it too.
    """
    with socket.socket() as holder:
        try:
            holder.bind(("", port))
        except OSError:
            return False
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        _reservations.append(holder.detach())
    if len(_reservations) > _MOST_RESERVED:
        os.close(_reservations.popleft())
    return True


def local_url(host: str, port: int) -> str:
    """Where this machine reaches a listener."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
