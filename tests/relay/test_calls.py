"""The relay among the real services. The test plays the sandbox, the worker and the model's server."""

import asyncio
import gzip
import json

import httpx
import pytest

from domo_cli.stack.ports import free_port
from domo_contracts import limits
from domo_contracts.runs import EndCause, Usage
from domo_contracts.values import Nothing, WithToken
from domo_contracts.vault import READ_RUN_SECRETS
from domo_egress.listener import listening
from domo_egress.relay import service
from domo_sandbox.harnesses.driver import Conclusion, RunRefused
from domo_sandbox.runs.witness import Witness
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401
from tests.support.waiting import eventually

KEY = "sk-the-real-key-0123456789"
JSON, EVENTS = [(b"content-type", b"application/json")], [(b"content-type", b"text/event-stream")]
COUNTED = json.dumps({"usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10}}).encode()
START = b'data: {"type": "message_start", "message": {"usage": {"input_tokens": 100}}}\n\n'
END = b'data: {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 10}}\n\n'


class Call:
    """A live run of a relayed agent, and its model's server."""

    def __init__(self, world):
        self.world = world
        self.egress_url = f"http://127.0.0.1:{world.wiring.egress_port}"
        self.http = httpx.AsyncClient(base_url=f"{self.egress_url}/model/v1", trust_env=False, timeout=60)
        self.reply = (200, JSON, COUNTED)
        self.asked = []
        self.hang_ups = 0
        self.notices = []

    async def serve(self, exchange):
        exchange.content = b"".join([chunk async for chunk in exchange.body()])
        self.asked.append(exchange)
        status, headers, body = self.reply
        await exchange.respond(status, headers, body() if callable(body) else body)

    async def endless(self):
        try:
            yield START
            await asyncio.Event().wait()
        finally:
            self.hang_ups += 1

    async def __call__(self, path="/messages", **options):
        return await self.http.post(path, **options)

    async def tokens(self):
        usage = (await self.world.operator.get(f"/runs/{self.turn.lease.run}"))["usage"]
        return usage["input_tokens"], usage["cached_tokens"], usage["output_tokens"]

    async def relayed(self):
        return await Witness.begin(self.egress_url, self.turn.task.stand_in, self.notices.append)


@pytest.fixture
async def call(world, sandbox):  # noqa: F811
    op, call, port = world.operator, Call(world), free_port()
    await world.add_project()
    await op.put("/secrets/key", value=KEY)
    await op.put("/secrets/npm", value="for-the-worker")
    secrets = {"ANTHROPIC_API_KEY": "key", "ALIAS": "key", "NPM_TOKEN": "npm"}
    await op.post("/agents", name="ada", harness="claude", base_url=f"http://127.0.0.1:{port}/llm", secrets=secrets)
    call.queue = await op.start("Work.")
    call.turn = await sandbox.turn()
    call.http.headers["x-api-key"] = call.turn.task.stand_in
    async with call.http, listening("127.0.0.1", port, proxy=call.serve, relay=call.serve):
        yield call


async def test_the_key_goes_to_the_agents_server_alone_and_never_comes_back(world, call, monkeypatch):
    op, order = world.operator, call.turn.order
    ticket = WithToken[Nothing](token=order.ticket, body=Nothing())
    assert (await call.turn.sandbox.bus.call(READ_RUN_SECRETS, ticket)).variables == {"NPM_TOKEN": "for-the-worker"}

    steering = {"Host": "models.test", "X-Target-Url": "http://models.test", "anthropic-version": "2023-06-01"}
    assert (await call("/messages?beta=true", content=b"{ }", headers=steering)).content == COUNTED
    [asked] = call.asked
    assert (asked.target, asked.content, asked.header("x-api-key")) == ("/llm/v1/messages?beta=true", b"{ }", KEY)
    assert asked.header("anthropic-version") == "2023-06-01"
    assert [value for _, value in asked.headers if b"models.test" in value or b"domo_" in value] == []
    await call("/responses", headers={"x-api-key": "", "Authorization": f"Bearer {order.task.stand_in}"})
    assert (call.asked[-1].header("authorization"), call.asked[-1].header("x-api-key")) == (f"Bearer {KEY}", None)

    call.asked.clear()
    for token in ("", order.ticket, order.proxy_token, order.task.token, "domo_model_made-up"):
        assert (await call(headers={"x-api-key": token})).status_code == 401
    assert "only calls to the model" in (await call("/files")).text
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MODEL_BODY_BYTES", 1000)
        assert (await call(content=b" " * 1001)).status_code == 413
    assert call.asked == []

    told = [(b"retry-after", b"7"), (b"anthropic-ratelimit-unified-status", b"rejected"), (b"request-id", KEY.encode())]
    packed = [*JSON, *told, (b"content-encoding", b"gzip"), (b"x-seen", KEY.encode()), (b"set-cookie", b"a=b")]
    call.reply = (429, packed, gzip.compress(f'{{"error": "Too much for {KEY}"}}'.encode()))
    refused = await call()
    assert (refused.status_code, refused.json()) == (429, {"error": "Too much for [redacted]"})
    assert (refused.headers["retry-after"], refused.headers["anthropic-ratelimit-unified-status"]) == ("7", "rejected")
    assert KEY not in str(refused.headers.raw)
    assert "set-cookie" not in refused.headers

    async def in_two_halves():
        yield f"data: città {KEY[:9]}".encode()
        yield f"{KEY[9:]} s".encode()

    call.reply = (200, EVENTS, in_two_halves)
    assert (await call()).text == "data: città [redacted] s"

    call.asked.clear()
    call.reply = (307, [(b"location", b"/elsewhere")], b"")
    assert "redirects to /elsewhere" in (await call()).json()["error"]["message"]
    assert len(call.asked) == 1

    await call.turn.door.post("/notes", text=f"I have {KEY}, {order.task.stand_in} and {order.proxy_token}.")
    assert await world.sql("SELECT text FROM engine.notes") == [("I have [redacted], [redacted] and [redacted].",)]

    await op.put("/secrets/key", value="two\nlines")
    assert "line break" in (await call()).text
    await op.put("/secrets/key", value="ollama")
    call.reply = (200, JSON, b'{"text": "ollama"}')
    assert ((await call()).json(), call.asked[-1].header("x-api-key")) == ({"text": "ollama"}, "ollama")

    await call.turn.end()
    assert (await call()).status_code == 401


async def test_tokens_are_counted_once_as_they_flow_and_a_spent_budget_refuses_the_next_call(world, call, monkeypatch):
    op, relayed = world.operator, await call.relayed()
    call.reply = (200, [*JSON, (b"content-encoding", b"gzip")], gzip.compress(COUNTED))
    assert (await call()).content == COUNTED
    await call("/messages/count_tokens")
    assert await call.tokens() == (100, 40, 10)

    call.reply = (200, EVENTS, call.endless)
    monkeypatch.setattr(limits, "MODEL_CALLS", 1)
    async with call.http.stream("POST", "/messages") as reply:
        chunks = reply.aiter_bytes()
        assert await anext(chunks) == START
        assert await call.tokens() == (200, 40, 10)
        assert (await call()).status_code == 429
        await chunks.aclose()
    await eventually(lambda: call.hang_ups == 1)

    await op.patch("/settings", daily_budget={"tokens": 300})
    call.reply = (200, EVENTS, START + END)
    await eventually(lambda: _succeeds(call))
    call.asked.clear()
    refused = await call()
    assert (refused.status_code, call.asked) == (402, [])
    conclusion = await relayed.explained(Conclusion(EndCause.QUOTA))
    assert (conclusion.cause, "320 of 300 tokens" in conclusion.detail) == (EndCause.OVER_BUDGET, True)

    await call.turn.finish(conclusion.cause, usage=Usage(input_tokens=1, output_tokens=1, cost_usd=0.5))
    queue = await op.until(call.queue, reason="budget")
    assert queue["usage"] == {"input_tokens": 300, "cached_tokens": 40, "output_tokens": 20, "cost_usd": 0.5}


async def _succeeds(call):
    return (await call()).is_success


async def test_a_failure_of_ours_is_waited_out_or_named_and_is_never_a_bad_key(world, call, monkeypatch):
    relayed = await call.relayed()

    async def cause():
        return (await relayed.explained(Conclusion(EndCause.FAILED))).cause

    assert await cause() == EndCause.FAILED
    await world.stop("egress")
    assert await cause() == EndCause.LOST
    monkeypatch.setattr(limits, "EGRESS_WAIT_SECONDS", 0.3)
    with pytest.raises(RunRefused, match=f"does not answer at {call.egress_url}") as refused:
        await call.relayed()
    assert (refused.value.cause, call.notices) == (EndCause.LOST, [f"{refused.value.detail} Waiting for it."])
    await world.start("egress")
    assert await cause() == EndCause.LOST
    call.reply = (500, JSON, b"{}")
    assert ((await call()).status_code, await cause()) == (500, EndCause.FAILED)

    engine_is_away = asyncio.Event()

    async def across_an_outage():
        yield START
        await engine_is_away.wait()
        yield END

    call.reply = (200, EVENTS, across_an_outage)
    async with call.http.stream("POST", "/messages") as reply:
        chunks = reply.aiter_bytes()
        await anext(chunks)
        await world.stop("engine")
        engine_is_away.set()
        with monkeypatch.context() as patch:
            patch.setattr(service, "PATIENCE_SECONDS", 0)
            assert ((await call()).status_code, await cause()) == (503, EndCause.LOST)
        waiting = asyncio.create_task(call())
        await world.start("engine")
        assert [chunk async for chunk in chunks] == [END]
    assert (await waiting).content == START + END
    assert await call.tokens() == (200, 0, 20)

    await world.restart("vault")
    assert ((await call()).status_code, await cause()) == (503, EndCause.VAULT_LOCKED)
