"""Pages by key: a cursor is the last key of the page before, so rows that come and go never shift a page."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import BigInteger, Select, literal
from sqlalchemy.orm import QueryableAttribute

from domo_contracts.errors import InvalidInput
from domo_contracts.values import Page, Paging, T
from domo_runtime.database import Tx


def number_cursor(after: str) -> int:
    if not (after.isascii() and after.isdigit() and len(after) <= 18):
        raise InvalidInput("after: Not a cursor of this list. Pass the `next` of the page before.")
    return int(after)


async def page(
    tx: Tx,
    query: Select[Any],
    key: QueryableAttribute[Any],
    paging: Paging,
    view: Callable[[Any], T],
    *,
    descending: bool = False,
) -> Page[T]:
    """One page of the entities that `query` selects, ordered by `key`, which is unique among them."""
    if paging.after is not None:
        after = literal(number_cursor(paging.after), BigInteger) if key.type.python_type is int else paging.after
        query = query.where(key < after if descending else key > after)
    rows: Sequence[Any] = (
        await tx.scalars(query.order_by(key.desc() if descending else key).limit(paging.limit + 1))
    ).all()
    shown = rows[: paging.limit]
    following = str(getattr(shown[-1], key.key)) if len(rows) > len(shown) else None
    return Page(items=[view(row) for row in shown], next=following)
