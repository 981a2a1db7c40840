"""A tab's one stream. It carries no content: it tells the page when to read itself again.

So what is on the screen always comes from the database, and the cursor, the feed's `seq`, only says whether a tab that
was away has missed anything.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from typing import Annotated

from fastapi import APIRouter, Header, Request
from fastapi.responses import StreamingResponse

from domo_contracts.calls import ENGINE, VAULT
from domo_contracts.errors import Forbidden, Unauthorized, Unavailable
from domo_contracts.events import event_subject
from domo_contracts.overview import GET_GLANCE
from domo_contracts.room import ANY_SIGNAL
from domo_contracts.transcripts import growth_subject
from domo_contracts.values import Id, Nothing
from domo_gateway.access import from_another_site, session_token, verify
from domo_runtime.bus import Bus

HEARTBEAT_SECONDS = 10
"""`live.js` takes a silence of more than twice this for a lost connection."""
_GATHER_SECONDS = 0.2

router = APIRouter(prefix="/ui", include_in_schema=False)


class Streams:
    def __init__(self) -> None:
        self._open: set[asyncio.Event] = set()
        self._closed = False

    def close(self) -> None:
        self._closed = True
        for woken in self._open:
            woken.set()

    async def follow(self, request: Request, seen: int, queue: int | None, room: bool) -> AsyncIterator[str]:
        bus: Bus = request.app.state.bus
        woken, grown = asyncio.Event(), asyncio.Event()

        def transcript_grew() -> None:
            grown.set()
            woken.set()

        async with AsyncExitStack() as stack:
            self._open.add(woken)
            stack.callback(self._open.discard, woken)
            # The vault's too, so that a revoked session ends even while the engine is away.
            for source in (ENGINE, VAULT):
                await stack.enter_async_context(bus.watching(event_subject(source), woken.set))
            if queue:
                await stack.enter_async_context(bus.watching(growth_subject(queue), transcript_grew))
                grown.set()
            if room:
                await stack.enter_async_context(bus.watching(ANY_SIGNAL, woken.set))
            while not self._closed:
                woken.clear()
                try:
                    await verify(request, session_token(request))
                    latest = (await bus.call(GET_GLANCE, Nothing())).seq
                except Unauthorized:
                    yield _event("logout", seen)
                    return
                except Unavailable:
                    return
                # The room's changes are not in the feed, and its members go offline by the clock.
                yield _event("alive" if latest == seen and not room else "changed", latest)
                seen = latest
                if grown.is_set():
                    grown.clear()
                    yield _event("transcript", seen)
                await asyncio.sleep(_GATHER_SECONDS)
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), HEARTBEAT_SECONDS)


def _event(name: str, seq: int) -> str:
    return f"id: {seq}\nevent: {name}\ndata: {seq}\n\n"


@router.get("/live")
async def live(
    request: Request,
    after: int = 0,
    queue: Id | None = None,
    room: bool = False,
    last_event_id: Annotated[int | None, Header()] = None,
) -> StreamingResponse:
    if from_another_site(request):
        raise Forbidden("Pages of other sites may not follow this stream.")
    streams: Streams = request.app.state.streams
    events = streams.follow(request, after if last_event_id is None else last_event_id, queue, room)
    return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
