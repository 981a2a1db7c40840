"""Puts the pages, their files and their live streams on the gateway's application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi.responses import RedirectResponse

from domo_contracts.errors import NotFound
from domo_gateway.ui import assets, live
from domo_gateway.ui.pages import (
    agents,
    bookings,
    chat,
    cron,
    diffs,
    documents,
    entrance,
    hosts,
    inbox,
    log_ins,
    overview,
    pipelines,
    projects,
    queues,
    room,
    settings,
    train,
    transcripts,
)
from domo_gateway.ui.routing import pages
from domo_runtime.web.app import App

_MODULES = (
    *(inbox, chat, room, queues, train, cron, transcripts, diffs, projects, hosts, documents),
    *(pipelines, overview, bookings, settings, agents, log_ins),
)
_last = pages()


@_last.get("/{_:path}")
async def no_such_page() -> None:
    raise NotFound("There is no such page.")


async def _home() -> RedirectResponse:
    return RedirectResponse("/ui")


def mount(app: App) -> None:
    app.state.streams = live.Streams()
    app.add_api_route("/", _home, include_in_schema=False)
    app.add_api_route("/ui/", _home, include_in_schema=False)
    app.take(assets.router, live.router, *entrance.ROUTERS, *(module.router for module in _MODULES), _last)


@asynccontextmanager
async def streaming(app: App) -> AsyncIterator[None]:
    """Leave this before the listener stops, which would otherwise wait for the streams."""
    try:
        yield
    finally:
        app.state.streams.close()
