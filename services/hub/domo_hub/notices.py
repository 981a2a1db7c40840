"""Tells the room of landings and questions. The cursor moves with the messages, so each is told once."""

import re
from collections.abc import Set

from domo_contracts import room as api
from domo_hub.room import locked_room, publish, read_room
from domo_hub.seats import member_names
from domo_hub.service import Hub


def _literal(text: str) -> str:
    """Others' words, which must not become a link or emphasis in the system's mouth."""
    return re.sub(r"[\\`*_\[\]<~&]", r"\\\g<0>", text)


def wording(item: api.NewsItem, members: Set[int]) -> str:
    """Everyone reads the same, so it says no more than every member may see."""
    if not members.isdisjoint(item.hidden_from):
        return f"Queue {item.queue} has {'landed' if item.question is None else 'a question for the operator'}."
    subject = _literal(f"Queue {item.queue} of {item.project}, “{item.title}”,")
    if item.question is not None:
        return f"{subject} has a question for the operator: {_literal(item.question)}"
    return f"{subject} has landed" + (f" as `{item.landed_commit[:8]}`." if item.landed_commit else ".")


async def tell_news(hub: Hub) -> float | None:
    async with hub.database.begin() as tx:
        cursor = (await read_room(tx)).news_cursor
    if cursor is None:
        return None
    news = await hub.bus.call(api.READ_NEWS, api.NewsQuery(after=cursor))
    if news.cursor == cursor:
        return None
    async with hub.database.begin() as tx:
        room = await locked_room(tx)
        if room.news_cursor == cursor:
            room.news_cursor = news.cursor
            members = (await member_names(tx)).keys()
            for item in news.items:
                await publish(hub, tx, room, api.SenderKind.SYSTEM, wording(item, members))
    return 0 if news.items else None
