"""Channels: their sealed URLs, sending on one, and the operator's calls."""

import hashlib
from functools import partial

from sqlalchemy import func, select, update

from domo_contracts import limits
from domo_contracts import notifications as api
from domo_contracts.errors import LimitReached, NotFound, NotSent
from domo_contracts.values import ByName, Nothing, Page, Paging
from domo_engine.models import ChannelRow
from domo_engine.notifications import courier
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.logs import conceal
from domo_runtime.paging import page
from domo_runtime.routes import Routes
from domo_runtime.sealing import Sealer

routes = Routes[Engine]()

_OTHER_KEY = "Its URL was sealed under another host key, so it cannot be read. Set the channel's URL again."


def _sealer(engine: Engine) -> Sealer:
    return Sealer(hashlib.sha256(engine.settings.host_key.get_secret_value().encode()).digest())


def _label(name: str) -> str:
    return f"channel {name}"


def _url(engine: Engine, channel: ChannelRow) -> str | None:
    url = _sealer(engine).open(channel.sealed_url, _label(channel.name))
    conceal(url or "")
    return url


def _view(engine: Engine, channel: ChannelRow) -> api.Channel:
    error = channel.error if _url(engine, channel) else _OTHER_KEY
    return api.Channel(name=channel.name, service=channel.service, sent_at=channel.sent_at, error=error)


async def _named(tx: Tx, name: str) -> ChannelRow:
    channel = await tx.get(ChannelRow, name)
    if channel is None:
        raise NotFound(f"There is no channel '{name}'.")
    return channel


async def send_on(engine: Engine, channel: ChannelRow, message: courier.Message) -> None:
    """Raises `NotSent`. Either outcome is noted on the channel, unless that has a new URL by then."""
    if (url := _url(engine, channel)) is None:
        raise NotSent(_OTHER_KEY)
    note = update(ChannelRow).filter_by(name=channel.name, sealed_url=channel.sealed_url)
    try:
        await courier.send(url, message)
    except NotSent as failure:
        async with engine.database.begin() as tx:
            await tx.execute(note.values(error=failure.detail))
        raise
    async with engine.database.begin() as tx:
        await tx.execute(note.values(sent_at=func.now(), error=None))


@routes.handle(api.SAVE_CHANNEL)
async def save(ctx: Ctx, request: ByName[api.ChannelSettings]) -> api.Channel:
    name, url = request.name, request.body.url
    conceal(url)
    service = await courier.service_of(url)
    await ctx.tx.lock("engine channels")
    if (await ctx.tx.scalar(select(func.count()).where(ChannelRow.name != name)) or 0) >= limits.CHANNELS:
        raise LimitReached(f"There are at most {limits.CHANNELS} channels. Remove one first.")
    sealed = _sealer(ctx.service).seal(url, _label(name))
    channel = await ctx.tx.merge(ChannelRow(name=name, service=service, sealed_url=sealed, sent_at=None, error=None))
    ctx.tx.emit(api.ChannelSaved(channel=name))
    return _view(ctx.service, channel)


@routes.handle(api.REMOVE_CHANNEL)
async def remove(ctx: Ctx, request: ByName[Nothing]) -> Nothing:
    await ctx.tx.lock("engine channels")
    await ctx.tx.delete(await _named(ctx.tx, request.name))
    ctx.tx.emit(api.ChannelRemoved(channel=request.name))
    return Nothing()


@routes.handle(api.TEST_CHANNEL)
async def send_test(ctx: Ctx, request: ByName[Nothing]) -> api.Channel:
    engine = ctx.service
    async with engine.database.begin() as tx:  # Not the handler's, which would stay open while it is sent.
        channel = await _named(tx, request.name)
    body = f"This channel works. It will be told of each new item in the inbox.\n{engine.settings.url}/ui"
    await send_on(engine, channel, courier.Message("A test from Maggiordomo", body))
    return _view(engine, await _named(ctx.tx, request.name))


@routes.handle(api.LIST_CHANNELS)
async def list_all(ctx: Ctx, paging: Paging) -> Page[api.Channel]:
    return await page(ctx.tx, select(ChannelRow), ChannelRow.name, paging, partial(_view, ctx.service))
