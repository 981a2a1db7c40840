"""Who asks, for which host, and whether that is allowed. A name is judged before it is looked up."""

import asyncio
import base64
import re
import shlex
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import NoReturn

import h11
from prometheus_client import Counter

from domo_contracts import limits
from domo_contracts.addresses import Address, AddressKind, kind_of
from domo_contracts.egress import Permit
from domo_contracts.errors import Unauthorized, Unavailable
from domo_contracts.hosts import WEB_PORTS, Endpoint, address_of, may_connect
from domo_contracts.refused_hosts import Refusal
from domo_egress.exchanges import Exchange, Rejected
from domo_egress.proxy import carrying, dialing
from domo_egress.proxy.permits import Permits, names
from domo_egress.proxy.refusals import Recorder
from domo_runtime.metrics import sampled_gauge

_REQUESTS = Counter("domo_proxy_requests_total", "Tunnels and requests that workers asked for.", ["outcome"])
ALLOWED, REFUSED, UNREACHABLE, UNKNOWN = map(_REQUESTS.labels, ("allowed", "refused", "unreachable", "unknown"))
CONNECTIONS = sampled_gauge("domo_proxy_connections", "Tunnels and requests in progress.", "service")

_CHALLENGE = [(b"Proxy-Authenticate", b'Basic realm="Maggiordomo"')]
_URL = re.compile(r"(https?)://([^/?#]*)([^#]*).*", re.IGNORECASE)


class Proxy:
    def __init__(self, permits: Permits, recorder: Recorder, stack_ports: Collection[int]) -> None:
        self._permits = permits
        self._recorder = recorder
        self._stack_ports = stack_ports

    async def sample(self) -> None:
        CONNECTIONS.labels("egress").set(self._permits.in_use)

    async def __call__(self, exchange: Exchange) -> None:
        endpoint = _endpoint(exchange)
        try:
            async with self._permits.held(_password(exchange), endpoint) as permit:
                await self._carry(exchange, permit, endpoint)
        except Unauthorized:
            UNKNOWN.inc()
            text = "The proxy wants the password of a live run. It is in the variable HTTPS_PROXY."
            raise Rejected(407, text, _CHALLENGE) from None
        except Unavailable as error:
            raise Rejected(503, error.detail) from None

    async def _carry(self, exchange: Exchange, permit: Permit, endpoint: Endpoint) -> None:
        url = None if exchange.method == "CONNECT" else _URL.fullmatch(exchange.target)
        async with self._connected(permit, endpoint, tls=url is not None and url[1].lower() == "https") as host:
            ALLOWED.inc()
            if url is None:
                await carrying.tunnel(exchange, host)
                return
            try:
                await carrying.request(exchange, host, url[2], "/" + url[3].removeprefix("/"))
            except (OSError, h11.ProtocolError):
                if exchange.wire.http.their_state is h11.ERROR:
                    raise
                raise Rejected(502, f"{endpoint} gave no valid answer.") from None

    @asynccontextmanager
    async def _connected(self, permit: Permit, endpoint: Endpoint, *, tls: bool) -> AsyncIterator[dialing.Streams]:
        addresses = await self._checked(permit, endpoint)
        with _reaching(endpoint):
            async with asyncio.timeout(limits.EGRESS_CONNECT_SECONDS):
                reader, writer = await dialing.connect(addresses, endpoint.port)
        try:
            if tls:
                with _reaching(endpoint):
                    await writer.start_tls(dialing.trust(), server_hostname=endpoint.host)
            yield reader, writer
        finally:
            writer.transport.abort()

    async def _checked(self, permit: Permit, endpoint: Endpoint) -> list[Address]:
        """Those of the host's addresses to which this run may connect."""
        literal = address_of(endpoint.host)
        if not names(permit, endpoint) or self._is_closed(literal, endpoint.port):
            await self._refuse(permit, endpoint, literal)
        with _reaching(endpoint):
            async with asyncio.timeout(limits.EGRESS_CONNECT_SECONDS):
                found = await dialing.resolve(endpoint)
        is_trusted = str(endpoint) == permit.server
        passed = [
            address
            for address in found
            if (is_trusted or may_connect(permit.hosts, address, endpoint.port))
            and not self._is_closed(address, endpoint.port)
        ]
        if not passed:
            await self._refuse(permit, endpoint, min(found, key=lambda address: address.version))
        return passed

    def _is_closed(self, address: Address | None, port: int) -> bool:
        """A stack that listens on 80 or 443 must not shut its workers out of the web."""
        is_web = port in WEB_PORTS.values() and (address is None or kind_of(address) == AddressKind.PUBLIC)
        return port in self._stack_ports and not is_web

    async def _refuse(self, permit: Permit, endpoint: Endpoint, address: Address | None) -> NoReturn:
        REFUSED.inc()
        kind = kind_of(address) if address else AddressKind.PUBLIC
        special, closed = None if kind == AddressKind.PUBLIC else str(address), self._is_closed(address, endpoint.port)
        if permit.run:
            refusal = Refusal(host=endpoint.host, port=endpoint.port, address=special, closed=closed)
            await self._recorder.record(permit.run, refusal)
        if closed:
            raise Rejected(403, f"Maggiordomo refuses {endpoint}: the port is one of its own, which no worker may use.")
        why = f"{special} is a {kind} address, and not listed" if special else "it is not an allowed host"
        text = f"Maggiordomo refuses {endpoint}: {why}."
        if permit.project:
            rule = Endpoint(special or endpoint.host, endpoint.port).rule
            text += (
                " The operator can see that, and allow it on the queue's page or with:\n"
                f"  domo hosts allow {permit.project} {shlex.quote(rule)}\n"
                "Do not look for another way there. If the work needs this host, ask for it."
            )
        raise Rejected(403, text)


def _endpoint(exchange: Exchange) -> Endpoint:
    try:
        return (Endpoint.parse if exchange.method == "CONNECT" else Endpoint.of_url)(exchange.target)
    except ValueError as error:
        raise Rejected(400, f"The request's target {error}.") from None


def _password(exchange: Exchange) -> str:
    scheme, _, encoded = (exchange.header("proxy-authorization") or "").partition(" ")
    try:
        password = base64.b64decode(encoded).decode().partition(":")[2]
    except ValueError:
        password = ""
    if scheme.lower() != "basic" or not re.fullmatch(r"domo_[\w-]{1,200}", password, re.ASCII):
        raise Unauthorized("There is no password of ours.")
    return password


@contextmanager
def _reaching(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        UNREACHABLE.inc()
        if isinstance(error, TimeoutError):
            raise Rejected(504, f"{endpoint} is allowed, but did not answer in time.") from None
        raise Rejected(502, f"{endpoint} is allowed, but cannot be reached: {error.strerror or error}.") from None
