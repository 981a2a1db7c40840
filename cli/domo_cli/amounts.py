"""Tokens, dollars and times as people type them, and the options that make a budget."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated

from typer import Option

from domo_cli.failure import Failure
from domo_contracts.budgets import Budget

_NUMBER = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,5}|[0-9]{1,18})(?:\.[0-9]{1,9})?|\.[0-9]{1,9}"
_SIZES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_TIME = rf"({_NUMBER})\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def _number(typed: str) -> Decimal:
    return Decimal(typed.replace(",", ""))


def tokens(typed: str) -> int:
    found = re.fullmatch(rf"({_NUMBER})\s*([kmb]?)", typed.strip().lower())
    # In much of the world, 500.000 is half a million.
    if not found or ("." in found[1] and not found[2]):
        raise Failure(f"{typed!r} is not a number of tokens. Write it like 500000, 500k or 2.5M.")
    return round(_number(found[1]) * _SIZES[found[2]])


def dollars(typed: str) -> float:
    if not (found := re.fullmatch(rf"\$?\s*({_NUMBER})", typed.strip())):
        raise Failure(f"{typed!r} is not an amount of dollars. Write it like 5 or 0.50.")
    return float(_number(found[1]))


def seconds(typed: str) -> int:
    if not re.fullmatch(f"(?:{_TIME})+", text := typed.strip().lower()):
        raise Failure(f"{typed!r} is not a time. Write it with its unit, like 90s, 45m or 1h30m.")
    return round(sum(_number(count) * _SECONDS[unit[0]] for count, unit in re.findall(_TIME, text)))


Tokens = Annotated[str | None, Option(metavar="N", help="Budget: tokens, like 500k or 2M. '' lifts the limit.")]
Dollars = Annotated[str | None, Option(metavar="N", help="Budget: dollars, where the harness reports a cost.")]
Time = Annotated[str | None, Option("--time", metavar="TIME", help="Budget: the agents' time, like 45m or 2h.")]
Limits = dict[str, float | None]


def limits_given(count: str | None, usd: str | None, time: str | None) -> Limits:
    """An empty option is no limit."""
    readers: dict[str, tuple[str | None, Callable[[str], float]]]
    readers = {"tokens": (count, tokens), "usd": (usd, dollars), "seconds": (time, seconds)}
    return {name: read(typed) if typed else None for name, (typed, read) in readers.items() if typed is not None}


def merged(limits: Limits, current: Callable[[], Budget]) -> Limits | None:
    """The API replaces a budget as a whole, and a command changes only the limits that it names."""
    return dict(current()) | limits if limits else None
