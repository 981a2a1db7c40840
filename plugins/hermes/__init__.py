"""A Hermes platform for Maggiordomo's room.

`room/` speaks the hub's protocol and keeps the state on disk. Only `adapter`, `events` and `questions` import
Hermes.
"""

from typing import Any


def register(ctx: Any) -> None:
    from . import adapter  # Not at the top: the other modules can be imported without Hermes.

    adapter.register(ctx)
