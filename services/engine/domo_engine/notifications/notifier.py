"""Sends the notifications that `inbox.sync_inbox` stores with each new item.

A row is deleted only after it was sent, so a crash may repeat a notification but cannot lose it. Taking a row puts it
off for longer than a send can last, so no other engine sends it meanwhile. Each channel has a task of its own.
"""

import asyncio
from datetime import timedelta

import structlog
from sqlalchemy import delete, extract, func, select, update

from domo_contracts.errors import NotSent, Unavailable
from domo_contracts.inbox import InboxOpened
from domo_engine.models import ChannelRow, InboxRow, NotificationRow
from domo_engine.notifications.channels import send_on
from domo_engine.notifications.courier import SEND_SECONDS
from domo_engine.notifications.wording import message_about
from domo_engine.queues.store import read_queue
from domo_engine.service import Engine
from domo_runtime.database import seconds_from_now
from domo_runtime.fault_points import fault_point
from domo_runtime.loops import Loop, Tasks

log = structlog.get_logger(__name__)

TRIES = 10
_TAKEN_SECONDS = SEND_SECONDS + 10


class Notifier:
    def __init__(self, engine: Engine, tasks: Tasks) -> None:
        self._engine = engine
        self._tasks = tasks
        self._wait = engine.settings.notify_seconds
        self._due_at = func.greatest(NotificationRow.due_at, InboxRow.opened_at + timedelta(seconds=self._wait))
        self._busy: set[str] = set()
        self._loop = Loop("notifier", self._tick, every=60)
        engine.database.on_events(self._loop.wake, InboxOpened)

    async def run(self) -> None:
        # What was due while the engine was down gets the same wait: the vault may be just about to unlock.
        await asyncio.sleep(self._wait)
        await self._loop.run()

    async def _tick(self) -> float | None:
        due_in = extract("epoch", func.min(self._due_at) - func.now())
        query = select(NotificationRow.channel, due_in).join(InboxRow).group_by(NotificationRow.channel)
        async with self._engine.database.begin() as tx:
            waits = {channel: float(seconds) for channel, seconds in await tx.execute(query)}
        for channel in waits.keys() - self._busy:
            if waits[channel] <= 0:
                self._busy.add(channel)
                self._tasks.start(self._serve(channel))
        return min((waits[channel] for channel in waits.keys() - self._busy), default=None)

    async def _serve(self, channel: str) -> None:
        try:
            await self._send_next(channel)
        except Unavailable as error:
            log.warning("waiting", loop="notifier", cause=error.detail)
            await asyncio.sleep(self._wait)
        finally:
            self._busy.discard(channel)
        self._loop.wake()

    async def _send_next(self, name: str) -> None:
        due = select(NotificationRow, InboxRow, ChannelRow).join_from(NotificationRow, InboxRow).join(ChannelRow)
        due = due.where(NotificationRow.channel == name, self._due_at <= func.now()).order_by(NotificationRow.item)
        async with self._engine.database.begin() as tx:
            found = (await tx.execute(due.limit(1).with_for_update(of=NotificationRow, skip_locked=True))).first()
            if found is None:
                return
            notification, item, channel = found
            if item.settled_at:
                await tx.delete(notification)
                return
            queue = await read_queue(tx, item.queue_id) if item.queue_id else None
            message = message_about(item, queue, self._engine.settings.url)
            tries = notification.tries + 1
            notification.tries, notification.due_at = tries, seconds_from_now(_TAKEN_SECONDS)

        retry_in = None
        fault_point("notifying")
        try:
            await send_on(self._engine, channel, message)
            fault_point("notified")
        except NotSent as failure:
            retry_in = self._wait * 2**tries if tries < TRIES else None
            log.warning("notification not sent", channel=name, item=item.id, retry_in=retry_in, cause=failure.detail)
        this = (NotificationRow.channel == name, NotificationRow.item == item.id)
        async with self._engine.database.begin() as tx:
            if retry_in is None:
                await tx.execute(delete(NotificationRow).where(*this))
            else:
                await tx.execute(update(NotificationRow).where(*this).values(due_at=seconds_from_now(retry_in)))
