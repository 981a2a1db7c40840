"""Whose a password is, and what it opens.

The owner is asked for each request, so a change holds at once. While it does not answer, its last answer stands, and
a password that is new to us waits: an outage fails no download.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from domo_contracts import limits
from domo_contracts.egress import DEVICE_PERMIT, RUN_PERMIT, Permit
from domo_contracts.errors import Unauthorized, Unavailable
from domo_contracts.hosts import Endpoint, is_listed
from domo_contracts.values import Nothing, WithToken
from domo_egress.exchanges import Rejected
from domo_runtime.bus import Bus
from domo_runtime.loops import Loop

_REVIEW_SECONDS = 10


def names(permit: Permit, endpoint: Endpoint) -> bool:
    return str(endpoint) == permit.server or is_listed(permit.hosts, endpoint)


@dataclass
class _Holder:
    permit: Permit
    requests: dict[asyncio.Task[object], Endpoint] = field(default_factory=dict)
    """Those in progress, which include its tunnels."""


class Permits:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._holders: dict[str, _Holder] = {}
        self.loop = Loop("permits", self._review, every=_REVIEW_SECONDS)
        """Cuts the connections of runs that have ended, and those to hosts that are no longer allowed."""

    @property
    def in_use(self) -> int:
        return sum(len(holder.requests) for holder in self._holders.values())

    @asynccontextmanager
    async def held(self, token: str, endpoint: Endpoint) -> AsyncIterator[Permit]:
        """Raises `Unauthorized`. The calling task is cancelled if the permit ceases to cover the endpoint."""
        try:
            permit = await self._ask(token, 0 if token in self._holders else limits.EGRESS_IDLE_SECONDS)
        except Unavailable:
            if token not in self._holders:
                raise
            permit = self._holders[token].permit
        holder, task = self._holders.setdefault(token, _Holder(permit)), asyncio.current_task()
        holder.permit = permit
        assert task is not None
        if len(holder.requests) >= limits.EGRESS_CONNECTIONS:
            raise Rejected(429, f"A run may have {limits.EGRESS_CONNECTIONS} connections open. Close some.")
        if names(permit, endpoint):
            holder.requests[task] = endpoint
        try:
            yield permit
        finally:
            holder.requests.pop(task, None)

    async def _ask(self, token: str, patience: float = 0) -> Permit:
        call = DEVICE_PERMIT if token.startswith("domo_device_") else RUN_PERMIT
        return await self._bus.call(call, WithToken[Nothing](token=token, body=Nothing()), patience=patience)

    async def _review(self) -> None:
        await asyncio.gather(*map(self._review_one, list(self._holders)))

    async def _review_one(self, token: str) -> None:
        holder = self._holders[token]
        # One that is admitted meanwhile may rest on a newer answer than ours.
        earlier = dict(holder.requests)
        with suppress(Unavailable):
            try:
                holder.permit = await self._ask(token)
                lapsed = [task for task, endpoint in earlier.items() if not names(holder.permit, endpoint)]
            except Unauthorized:
                lapsed = list(self._holders.pop(token).requests)
            for task in lapsed:
                task.cancel()
