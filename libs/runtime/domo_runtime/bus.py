"""A service's connection to NATS: it makes the declared calls, answers its own, and hears events in passing."""

import asyncio
import ssl
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import nats.errors
import structlog
from nats.aio.client import NO_RESPONDERS_STATUS, Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.api import Header
from pydantic import ValidationError

from domo_contracts.calls import Call, Command, Reply, Request, Service
from domo_contracts.errors import DomoError, InternalError, InvalidInput, Problem, TooLarge, Unavailable
from domo_contracts.health import HEALTH
from domo_contracts.values import Nothing
from domo_runtime import health, metrics
from domo_runtime.disks import full_disk_as_outage
from domo_runtime.fault_points import fault_point
from domo_runtime.lifecycle import CannotStart
from domo_runtime.logs import conceal, current_request_id, request_context
from domo_runtime.loops import Tasks, background, backoff
from domo_runtime.settings import ServiceSettings

log = structlog.get_logger(__name__)

_REQUEST_ID, _KEY, _BY, _ERROR, _WORKING = "Request-Id", "Idempotency-Key", "By", "Error", "Working"
PULSE_SECONDS = 2
"""While it works on a long call, the owner says so this often. So a caller need not wait out the call's timeout."""
_SILENCE_SECONDS = 10
_NEW_KEY = "New-Key"
_HEADER_ROOM = 1024
_CONNECT_SECONDS = 30


def inbox_prefix(service: Service) -> str:
    return f"_INBOX_{service}"


def _is_long(call: Call[Any, Any]) -> bool:
    return call.timeout > _SILENCE_SECONDS


@dataclass(frozen=True)
class Incoming:
    caller: Service
    key: str | None
    """The idempotency key of a `Command`."""
    by: str | None
    """The operator's session or token. Only the gateway is believed."""
    key_is_new: bool = False
    """It was made for this very try, so no reply is stored under it."""


class Bus:
    def __init__(self, service: Service, client: Client, tasks: Tasks) -> None:
        self.service = service
        self.client = client
        self._tasks = tasks
        self._on_reconnect: list[Callable[[], None]] = []
        self._check: Callable[[], Awaitable[None]] | None = None

    async def call(
        self,
        call: Call[Request, Reply],
        request: Request,
        *,
        key: str | None = None,
        by: str | None = None,
        patience: float = 0,
    ) -> Reply:
        """Raises the owner's error, or `Unavailable` once it has tried for `patience` seconds, which may be infinite.

        Every try of a `Command` carries the same key: `key`, or a new one.
        """
        headers = {_REQUEST_ID: current_request_id() or uuid.uuid4().hex[:16]}
        if isinstance(call, Command):
            headers[_KEY] = key or uuid.uuid4().hex
            if not key:
                headers[_NEW_KEY] = "yes"
        if by:
            headers[_BY] = quote(by)
        # What was not set stays unset, so that a change can tell a missing field from a null.
        payload = self._fitting(request.model_dump_json(exclude_unset=True).encode())
        deadline = time.monotonic() + patience
        delays = backoff()
        while True:
            try:
                return await self._ask(call, payload, headers)
            except Unavailable:
                headers.pop(_NEW_KEY, None)
                delay = next(delays)
                if time.monotonic() + delay > deadline:
                    raise
                await asyncio.sleep(delay)

    async def _ask(self, call: Call[Any, Reply], payload: bytes, headers: dict[str, str]) -> Reply:
        self._require_connection()
        fault_point("calling", call.name)
        request = self._request_while_working if _is_long(call) else self.client.request
        try:
            reply = await request(call.subject(self.service), payload, call.timeout, headers=headers)
        except (nats.errors.Error, TimeoutError) as error:
            metrics.CALLS_UNANSWERED.labels(self.service, call.owner).inc()
            raise Unavailable(f"The {call.owner} service does not answer. Try again shortly.") from error
        if reply.headers and _ERROR in reply.headers:
            raise DomoError.from_problem(Problem.model_validate_json(reply.data))
        fault_point("heard", call.name)
        return call.reply.model_validate_json(reply.data)

    def _require_connection(self) -> None:
        if not self.client.is_connected:
            raise Unavailable("NATS is not reachable. Try again shortly.")

    async def _request_while_working(
        self, subject: str, payload: bytes, seconds: float, headers: dict[str, str]
    ) -> Msg:
        """Gives up once the owner is silent: it has died, or NATS has restarted and forgotten its leave to reply."""
        messages: asyncio.Queue[Msg] = asyncio.Queue()
        inbox = await self.client.subscribe(self.client.new_inbox(), cb=messages.put)
        try:
            await self.client.publish(subject, payload, inbox.subject, headers)
            async with asyncio.timeout(seconds):
                while True:
                    async with asyncio.timeout(_SILENCE_SECONDS):
                        message = await messages.get()
                    heard = message.headers or {}
                    if heard.get(Header.STATUS) == NO_RESPONDERS_STATUS:
                        raise nats.errors.NoRespondersError
                    if _WORKING not in heard:
                        return message
        finally:
            with suppress(nats.errors.ConnectionClosedError):
                await inbox.unsubscribe()

    async def serve(self, call: Call[Request, Reply], handler: Callable[[Incoming, Request], Awaitable[Reply]]) -> None:
        """Requests are handled concurrently, and shared among the running copies of the service."""

        async def received(message: Msg) -> None:
            answering = self._tasks.start(self._answer(call, handler, message))
            if _is_long(call):
                self._tasks.start(self._pulse(message, answering))

        await self.client.subscribe(call.subject("*"), queue=call.owner, cb=received)

    async def _pulse(self, message: Msg, answering: asyncio.Task[None]) -> None:
        while not (await asyncio.wait([answering], timeout=PULSE_SECONDS))[0]:
            await self.client.publish(message.reply, headers={_WORKING: "yes"})

    async def _answer(
        self, call: Call[Request, Reply], handler: Callable[[Incoming, Request], Awaitable[Reply]], message: Msg
    ) -> None:
        headers = message.headers or {}
        caller = Service(message.subject.rpartition(".")[2])
        by = unquote(headers[_BY]) if _BY in headers and caller is Service.GATEWAY else None
        incoming = Incoming(caller, headers.get(_KEY), by, _NEW_KEY in headers)
        with request_context(headers.get(_REQUEST_ID)), metrics.CALL_SECONDS.labels(call.owner, call.name).time():
            failure: DomoError | None = None
            try:
                with full_disk_as_outage():
                    reply = await handler(incoming, _parsed(call, message.data))
                fault_point("answering", call.name)
                payload = self._fitting(reply.model_dump_json().encode())
            except DomoError as error:
                failure = error
            except Exception:
                log.exception("call failed", call=call.name, caller=incoming.caller)
                failure = InternalError(f"The {call.owner} failed. Its log has request {current_request_id()}.")
            log.debug("call", call=call.name, caller=incoming.caller, error=failure and failure.code)
            if failure:
                metrics.CALL_ERRORS.labels(call.owner, call.name, failure.code).inc()
                payload = failure.problem().model_dump_json().encode()
            await self.client.publish(message.reply, payload, headers={_ERROR: failure.code} if failure else None)

    def _fitting(self, payload: bytes) -> bytes:
        if len(payload) + _HEADER_ROOM > self.client.max_payload:
            raise TooLarge(f"{len(payload):,} bytes do not fit in a message of {self.client.max_payload:,}.")
        return payload

    async def watch(self, subject: str, wake: Callable[[], None]) -> Subscription:
        """Calls `wake` for each event on the subject, and after a reconnect, when some may have been missed."""
        self.on_reconnect(wake)
        return await self.hear(subject, lambda _: wake())

    @asynccontextmanager
    async def watching(self, subject: str, wake: Callable[[], None]) -> AsyncIterator[None]:
        """Like `watch`, for a while."""
        subscription = await self.watch(subject, wake)
        try:
            yield
        finally:
            self._on_reconnect.remove(wake)
            with suppress(nats.errors.ConnectionClosedError):
                await subscription.unsubscribe()

    async def hear(self, subject: str, take: Callable[[bytes], None]) -> Subscription:
        """Calls `take` with what each signal on the subject carries. Some may be missed, or come out of order."""

        async def received(message: Msg) -> None:
            take(message.data)

        return await self.client.subscribe(subject, cb=received)

    async def signal(self, subject: str, payload: bytes = b"") -> None:
        await self.client.publish(subject, payload)

    def on_reconnect(self, wake: Callable[[], None]) -> None:
        self._on_reconnect.append(wake)

    async def reconnected(self) -> None:
        log.info("reconnected to NATS", service=self.service)
        for wake in self._on_reconnect:
            wake()

    async def report_ready(self, check: Callable[[], Awaitable[None]] | None = None) -> None:
        """From now on answer health calls, as long as `check` does not raise. Call it last."""

        async def healthy(_: Incoming, nothing: Nothing) -> Nothing:
            await self.check_health()
            return nothing

        self._check = check
        await self.serve(HEALTH[self.service], healthy)
        # Twice, because the client's ping overtakes the subscriptions that it still has buffered.
        with suppress(nats.errors.FlushTimeoutError):  # NATS is away, and gets them when it is back.
            await self.client.flush()
            await self.client.flush()

    async def check_health(self) -> None:
        self._require_connection()
        if self._check:
            await self._check()

    async def unready(self) -> list[Service]:
        """The services that do not answer."""

        async def answers(service: Service) -> bool:
            try:
                await self.call(HEALTH[service], Nothing())
            except DomoError:
                return False
            return True

        answered = await asyncio.gather(*map(answers, Service))
        return [service for service, ready in zip(Service, answered, strict=True) if not ready]


def _parsed(call: Call[Request, Any], payload: bytes) -> Request:
    try:
        return call.request.model_validate_json(payload)
    except ValidationError as error:
        raise InvalidInput.describing(error.errors()) from None


def _trusting(authority: Path) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise CannotStart(f"DOMO_NATS_CA_FILE: {authority} is not a readable PEM certificate ({error}).") from None


@asynccontextmanager
async def connected(service: Service, settings: ServiceSettings) -> AsyncIterator[Bus]:
    password = settings.nats_password.get_secret_value()
    conceal(password)
    client = Client()

    async def failed(error: Exception) -> None:
        # A permission that the server refuses shows only here; the caller just times out.
        (log.debug if isinstance(error, OSError) else log.warning)("NATS", service=service, error=str(error))

    try:
        async with background() as tasks:
            bus = Bus(service, client, tasks)
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await client.connect(
                        settings.nats_url.split(","),
                        tls=_trusting(settings.nats_ca_file) if settings.nats_ca_file else None,
                        name=service,
                        user=service,
                        password=password,
                        inbox_prefix=inbox_prefix(service),
                        max_reconnect_attempts=-1,
                        reconnect_time_wait=1,
                        ping_interval=20,
                        error_cb=failed,
                        reconnected_cb=bus.reconnected,
                    )
            except (OSError, nats.errors.Error) as error:
                cause = client.last_error or error
                raise Unavailable(f"Cannot connect to NATS at {settings.nats_url} as {service}: {cause}") from error
            health.checks.add(bus.check_health)
            try:
                yield bus
            finally:
                health.checks.remove(bus.check_health)
    finally:
        with suppress(OSError):  # It tries to send what is buffered, even if the server is gone.
            await client.close()
