"""Reads a list to its end."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from domo_contracts import limits
from domo_contracts.values import Page, Paging

Item = TypeVar("Item")
Query = TypeVar("Query", bound=Paging)


async def all_pages(read: Callable[[Query], Coroutine[Any, Any, Page[Item]]], query: Query) -> list[Item]:
    items: list[Item] = []
    query = query.model_copy(update={"limit": limits.PAGE_ITEMS})
    while True:
        page = await read(query)
        items += page.items
        if page.next is None:
            return items
        query = query.model_copy(update={"after": page.next})
