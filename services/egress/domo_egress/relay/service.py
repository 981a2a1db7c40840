"""Admits each call to a model, and has the engine record its tokens.

Nothing is kept from one call to the next but what became of it. So a stand-in dies with its run, a spent budget refuses
the very next call, and a key that is replaced is used at once.
"""

import asyncio
import math
import uuid
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import httpx

from domo_contracts import limits
from domo_contracts.errors import DomoError, Forbidden, NotFound, Unauthorized, VaultLocked
from domo_contracts.relay import (
    LAST_CALL_PATH,
    METER,
    READ_UPSTREAM,
    BudgetSpent,
    LastCall,
    Metered,
    RefusedCall,
    Upstream,
)
from domo_contracts.runs import EndCause
from domo_contracts.values import Nothing, WithToken
from domo_egress.exchanges import Exchange
from domo_egress.relay import rules, upstream
from domo_egress.relay.meter import Tokens
from domo_egress.relay.upstream import ApiError, ModelCall
from domo_runtime import logs
from domo_runtime.bus import Bus
from domo_runtime.loops import Tasks, background
from domo_runtime.tokens import digest

PATIENCE_SECONDS = 60
"""A call waits this long for the engine and the vault, so that their restart goes unnoticed."""
_PARTING_SECONDS = 2
_REMEMBERED_RUNS = 10_000
_CAUSES: Mapping[type[DomoError], EndCause] = {
    BudgetSpent: EndCause.OVER_BUDGET,
    VaultLocked: EndCause.VAULT_LOCKED,
    NotFound: EndCause.CANNOT_START,
    Forbidden: EndCause.CANNOT_START,
}
_NO_STAND_IN = "Only a live run may call its model here, with the stand-in that it has in place of a key."


class Relay:
    def __init__(self, bus: Bus, http: httpx.AsyncHTTPTransport, tasks: Tasks) -> None:
        self._bus, self._http, self._tasks = bus, http, tasks
        self._boot = uuid.uuid4().hex
        self._last: OrderedDict[bytes, RefusedCall | None] = OrderedDict()
        self._under_way: Counter[int] = Counter()
        self.recording: set[asyncio.Task[object]] = set()

    async def __call__(self, exchange: Exchange) -> None:
        try:
            if (exchange.method, exchange.target) == ("GET", LAST_CALL_PATH):
                await self._recall(exchange)
            else:
                await self._relay(exchange)
        except ApiError as failure:
            await failure.answer(exchange)

    async def _relay(self, exchange: Exchange) -> None:
        operation = rules.operation_of(exchange.method, exchange.target)
        if operation is None:
            raise ApiError(404, f"The relay passes only calls to the model: POST to {', '.join(rules.OPERATIONS)}.")
        header, stand_in = _stand_in(exchange)
        admitted = await self._admit(stand_in)
        with self._turn(admitted.run):
            call = ModelCall(exchange, admitted.key, partial(self._record, admitted.run))
            await call.make(self._http, operation, admitted.base_url, header)

    async def _admit(self, stand_in: str) -> Upstream:
        # It stands if the worker gives up meanwhile.
        self._remember(
            stand_in, RefusedCall(cause=EndCause.LOST, detail="The relay had to wait for the engine or vault.")
        )
        request = WithToken[Nothing](token=stand_in, body=Nothing())
        try:
            admitted = await self._bus.call(READ_UPSTREAM, request, patience=PATIENCE_SECONDS)
        except Unauthorized:
            self._last.pop(digest(stand_in), None)
            raise ApiError(401, _NO_STAND_IN) from None
        except DomoError as error:
            self._remember(stand_in, RefusedCall(cause=_CAUSES.get(type(error), EndCause.LOST), detail=error.detail))
            raise ApiError(error.status if isinstance(error, BudgetSpent) else 503, error.detail) from None
        self._remember(stand_in, None)
        logs.conceal(admitted.key or "")
        return admitted

    @contextmanager
    def _turn(self, run: int) -> Iterator[None]:
        """Bounds how far a run can overshoot its budget, and what it can make egress hold."""
        if self._under_way[run] >= limits.MODEL_CALLS:
            raise ApiError(429, f"A run may have {limits.MODEL_CALLS} calls to its model under way.")
        self._under_way += Counter([run])
        try:
            yield
        finally:
            self._under_way -= Counter([run])

    def _record(self, run: int, tokens: Tokens) -> Awaitable[object]:
        """Waits out any outage of the engine, and goes on if the worker hangs up."""
        if not any(tokens):
            return asyncio.gather()
        metered = Metered(run=run, input_tokens=tokens.input, cached_tokens=tokens.cached, output_tokens=tokens.output)
        task = self._tasks.start(self._bus.call(METER, metered, patience=math.inf))
        self.recording.add(task)
        task.add_done_callback(self.recording.discard)
        return asyncio.shield(task)

    def _remember(self, stand_in: str, refusal: RefusedCall | None) -> None:
        self._last[digest(stand_in)] = refusal
        self._last.move_to_end(digest(stand_in))
        if len(self._last) > _REMEMBERED_RUNS:
            self._last.popitem(last=False)

    async def _recall(self, exchange: Exchange) -> None:
        """Any token may ask: a run that only uses the proxy shows its password, to learn of restarts."""
        key = digest((exchange.header("authorization") or "").rpartition(" ")[2])
        last = LastCall(boot=self._boot, made=key in self._last, refusal=self._last.get(key))
        await exchange.respond(200, [(b"Content-Type", b"application/json")], last.model_dump_json().encode())


def _stand_in(exchange: Exchange) -> tuple[str, str]:
    """The header that has it, and the stand-in."""
    for header in rules.KEY_HEADERS:
        words = (exchange.header(header) or "").split()
        if words and rules.STAND_IN.fullmatch(words[-1]):
            return header, words[-1]
    raise ApiError(401, _NO_STAND_IN)


@asynccontextmanager
async def relaying(bus: Bus) -> AsyncIterator[Relay]:
    """Leave it after the listener, so that the calls which that cuts off are still counted."""
    async with upstream.transport() as http, background() as tasks:
        relay = Relay(bus, http, tasks)
        try:
            yield relay
        finally:
            if relay.recording:
                await asyncio.wait(relay.recording, timeout=_PARTING_SECONDS)
