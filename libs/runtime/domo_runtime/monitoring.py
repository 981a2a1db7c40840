"""`/metrics` and `/healthz` of this process, on a port of their own, which no agent is given."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.types import Receive, Scope, Send

from domo_runtime import health, metrics


@asynccontextmanager
async def monitored(host: str, port: int | None) -> AsyncIterator[None]:
    if port is None:
        yield
        return
    from domo_runtime.listener import listening  # Without a port, the sandbox need not load a web server.

    async with listening(partial(_answer, asyncio.Lock()), host, port, "the metrics"):
        yield


async def _answer(scraping: asyncio.Lock, scope: Scope, _: Receive, send: Send) -> None:
    kind = "text/plain; charset=utf-8"
    match scope["path"]:
        case "/metrics":
            async with scraping:
                status, kind, body = 200, CONTENT_TYPE_PLAIN_0_0_4, await metrics.scrape()
        case "/healthz":
            faults = await health.faults()
            status, body = 503 if faults else 200, "".join(f"{line}\n" for line in faults or ["ok"]).encode()
        case _:
            status, body = 404, b"There are only /metrics and /healthz.\n"
    await send({"type": "http.response.start", "status": status, "headers": [(b"content-type", kind.encode())]})
    await send({"type": "http.response.body", "body": body})
