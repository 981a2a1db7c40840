"""Whether the services in this process can do their work."""

from collections.abc import Awaitable, Callable

from domo_contracts.errors import Unavailable

checks: set[Callable[[], Awaitable[None]]] = set()
"""One for each running service. It raises `Unavailable` with the cause."""


async def faults() -> list[str]:
    found = set()
    for check in list(checks):
        try:
            await check()
        except Unavailable as error:
            found.add(error.detail)
    return sorted(found)
