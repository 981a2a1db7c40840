"""What every service measures. Counts are taken in passing and gauges at a scrape, so an idle process does nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import structlog
from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics, generate_latest

from domo_contracts.errors import DomoError

log = structlog.get_logger(__name__)

disable_created_metrics()  # type: ignore[no-untyped-call]

_BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
_SAMPLE_SECONDS = 5

CALL_SECONDS = Histogram("domo_call_seconds", "Calls answered.", ["service", "call"], buckets=_BUCKETS)
CALL_ERRORS = Counter("domo_call_errors_total", "Calls answered with an error.", ["service", "call", "code"])
CALLS_UNANSWERED = Counter("domo_calls_unanswered_total", "Calls made in vain.", ["service", "owner"])
HTTP_SECONDS = Histogram(
    "domo_http_request_seconds",
    "HTTP requests, until the response begins.",
    ["service", "method", "route", "status"],
    buckets=_BUCKETS,
)
LOOP_FAILURES = Counter("domo_loop_failures_total", "Ticks of a loop that failed.", ["loop", "cause"])

_samplers: list[Callable[[], Awaitable[None]]] = []
_sampled: list[Gauge] = []


def sampled_gauge(name: str, meaning: str, *labels: str) -> Gauge:
    """It is emptied for each scrape, so a value that cannot be read is missing, never stale."""
    _sampled.append(Gauge(name, meaning, labels))
    return _sampled[-1]


@contextmanager
def sampling(sampler: Callable[[], Awaitable[None]]) -> Iterator[None]:
    """Meanwhile, each scrape calls `sampler` to set its gauges."""
    _samplers.append(sampler)
    try:
        yield
    finally:
        _samplers.remove(sampler)


async def scrape() -> bytes:
    """One at a time, or one would empty the other's gauges."""
    for gauge in _sampled:
        gauge.clear()
    await asyncio.gather(*map(_sample, _samplers))
    return generate_latest()


async def _sample(sampler: Callable[[], Awaitable[None]]) -> None:
    try:
        async with asyncio.timeout(_SAMPLE_SECONDS):
            await sampler()
    except (DomoError, TimeoutError) as error:
        log.debug("gauges left out", cause=repr(error))
