"""Finds a host's addresses, and connects to one of those that were checked. No name is looked up a second time."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from ipaddress import ip_address
from itertools import chain, zip_longest

from domo_contracts.addresses import Address, unmapped
from domo_contracts.hosts import Endpoint, address_of

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_ATTEMPT_SECONDS = 4
"""For an address, while there is another to try."""
_RESOLVERS = ThreadPoolExecutor(16, "resolver")
"""Not the loop's own threads: under `domo up`, a slow name server would then hold up every service."""


async def resolve(endpoint: Endpoint) -> list[Address]:
    """IPv4 and IPv6 take turns, since one of them may lead nowhere."""
    if address := address_of(endpoint.host):
        return [address]
    look_up = partial(socket.getaddrinfo, endpoint.host, endpoint.port, type=socket.SOCK_STREAM)
    answers = await asyncio.get_running_loop().run_in_executor(_RESOLVERS, look_up)
    found = list(dict.fromkeys(unmapped(ip_address(answer[4][0])) for answer in answers))
    preferred = [address for address in found if address.version == found[0].version]
    others = [address for address in found if address not in preferred]
    return [address for address in chain(*zip_longest(preferred, others)) if address is not None]


async def connect(addresses: Sequence[Address], port: int) -> Streams:
    *earlier, last = addresses
    for address in earlier:
        with suppress(OSError):
            async with asyncio.timeout(_ATTEMPT_SECONDS):
                return await asyncio.open_connection(str(address), port)
    return await asyncio.open_connection(str(last), port)


@cache
def trust() -> ssl.SSLContext:
    return ssl.create_default_context()
