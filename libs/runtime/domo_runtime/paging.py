"""Pages by key: a cursor is the last key of the page before, so rows that come and go never shift a page."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from sqlalchemy import BigInteger, Select, literal
from sqlalchemy.orm import QueryableAttribute

from domo_contracts import limits
from domo_contracts.errors import InvalidInput
from domo_contracts.values import Model, Page, Paging
from domo_runtime.database import Tx

Item = TypeVar("Item", bound=Model)


def number_cursor(after: str) -> int:
    if not (after.isascii() and after.isdigit() and len(after) <= 18):
        raise InvalidInput("after: Not a cursor of this list. Pass the `next` of the page before.")
    return int(after)


async def page_rows(
    tx: Tx, query: Select[Any], key: QueryableAttribute[Any], paging: Paging, *, descending: bool = False
) -> Sequence[Any]:
    """A page's entities in the order of `key`, which is unique among them, and one more if there is a next page."""
    if paging.after is not None:
        after = literal(number_cursor(paging.after), BigInteger) if key.type.python_type is int else paging.after
        query = query.where(key < after if descending else key > after)
    query = query.order_by(key.desc() if descending else key).limit(paging.limit + 1)
    return (await tx.scalars(query)).unique().all()


def page_of(items: Iterable[Item], key: str, paging: Paging) -> Page[Item]:
    """It ends at the limit, or sooner if it would be too large for the bus. `key` names the items' cursor field."""
    shown: list[Item] = []
    room = limits.BUS_MESSAGE_BYTES // 4
    for item in items:
        room -= len(item.model_dump_json().encode())
        if shown and (room < 0 or len(shown) == paging.limit):
            return Page(items=shown, next=str(getattr(shown[-1], key)))
        shown.append(item)
    return Page(items=shown, next=None)


async def page(
    tx: Tx,
    query: Select[Any],
    key: QueryableAttribute[Any],
    paging: Paging,
    view: Callable[[Any], Item],
    *,
    descending: bool = False,
) -> Page[Item]:
    """For a view that needs only its own row, and has a field named as `key` is."""
    return page_of(map(view, await page_rows(tx, query, key, paging, descending=descending)), key.key, paging)
