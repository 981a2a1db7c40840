"""What holds for every request, on either port."""

import asyncio
import codecs

import pytest

from domo_contracts import limits
from domo_contracts.calls import GATEWAY
from domo_runtime.web.frame import Hosts
from tests.support.edge import filled, ok, operations, problem, root, status_before_body, vault_running


async def test_the_frameworks_own_errors_are_problems(gateway):
    for path in ("/api/v1/nowhere", "/api/v1/queues/", "/docs", "/redoc"):
        assert "/openapi.json" in problem(await gateway.get(root(gateway, path)), 404, "not_found")

    wrong_method = await gateway.put("/projects/shop")
    problem(wrong_method, 405, "method_not_allowed")
    assert wrong_method.headers["Allow"] == "DELETE, GET, PATCH"


async def test_a_bad_body_is_told_its_fault_and_not_repeated(gateway):
    faults = {
        b"passphrase=hunter2": "The body is not JSON",
        b'{"passphrase": "hunter2': "line 1 column",
        b'{"passphrase": "hunter2\\ud800"}': "The body is not JSON",
        b'{"passphrase": "hunter2\xff"}': "The body is not JSON",
        b'{"passphrase": NaN}': "The body is not JSON",
        b'{"passphrase": ' + b"9" * 100_000 + b"}": "The body is not JSON",
        b"[" * 100_000: "The body is not JSON",
        b'["hunter2"]': "must be a JSON object",
        b"": "passphrase: Field required",
        b'{"passphrase": "hunter2\\u0000"}': "passphrase: must not contain a NUL",
        b'{"passphrase": "x", "path": "hunter2"}': "path: Unknown field",
    }
    for body, fault in faults.items():
        reply = await gateway.post("/session", content=body)
        assert fault in problem(reply, 422, "invalid_input")
        assert "hunter2" not in reply.text


async def test_json_is_read_whatever_it_is_called(operator):
    body = '{"value": "é"}\r\n'.encode()
    for content_type in ("application/x-www-form-urlencoded", "text/plain", "multipart/form-data"):
        ok(await operator.put("/secrets/key", content=body, headers={"Content-Type": content_type}))
    ok(await operator.put("/secrets/key", content=codecs.BOM_UTF8 + body))


async def test_a_page_of_another_site_cannot_guess(gateway):
    reply = await gateway.post("/session", json={"passphrase": "guess"}, headers={"Sec-Fetch-Site": "cross-site"})

    assert "other sites" in problem(reply, 403, "forbidden")


async def test_a_large_body_is_refused_before_it_is_sent_or_as_it_passes_the_limit(gateway):
    async def undeclared():
        yield b" " * limits.BODY_BYTES
        yield b"{}"

    assert await status_before_body(gateway, "POST /api/v1/session", f"Content-Length: {limits.BODY_BYTES + 1}") == 413
    assert "4 MiB" in problem(await gateway.post("/session", content=undeclared()), 413, "too_large")
    problem(await gateway.post("/session", content=b"{}".rjust(limits.BODY_BYTES)), 422, "invalid_input")


async def test_every_route_but_three_wants_a_token_before_it_looks_at_the_request(wiring, gateway):
    open_to_all = set()
    async with vault_running(wiring):
        for method, path, operation in await operations(gateway):
            if "security" not in operation:
                open_to_all.add(f"{method} {path}")
                continue
            for token in ("", "Basic abc", "Bearer guess", f"Bearer {'x' * 600}"):
                url = root(gateway, f"{filled(path, 'x', '-')}?limit=x")
                reply = await gateway.request(method, url, content="{", headers={"Authorization": token})
                problem(reply, 401, "unauthorized")
                assert reply.headers["WWW-Authenticate"].startswith("Bearer")

    assert open_to_all == {"GET /readyz", "GET /api/v1/vault", "POST /api/v1/vault/setup", "POST /api/v1/session"}


async def test_a_sane_request_id_reaches_the_record_and_another_is_replaced(world):
    http = world.operator.http
    reply = await http.patch("/settings", json={"stopped": True}, headers={"X-Request-Id": "mine-1"})

    assert (reply.headers["X-Request-Id"], reply.headers["Cache-Control"]) == ("mine-1", "no-store")
    events = await world.operator.items("/events")
    assert [event["type"] for event in events if event["request_id"] == "mine-1"] == ["settings.changed"]
    for odd in ("two words", "x" * 65):
        assert len((await http.get("/nowhere", headers={"X-Request-Id": odd})).headers["X-Request-Id"]) == 16


async def test_a_foreign_host_name_is_refused_on_both_ports(gateway, door):
    for client, setting in ((gateway, "DOMO_URL"), (door, "DOMO_DOOR_URL")):
        reply = await client.get("/anything", headers={"Host": "rebound.example"})
        assert setting in problem(reply, 421, "unknown_host")


@pytest.mark.parametrize(
    ("listen", "url", "allowed", "refused"),
    [
        (
            "127.0.0.1",
            None,
            ["LOCALHOST:1", "127.0.0.1", "[::1]:7806"],
            ["", "[", "gateway", "localhost.example", "192.0.2.1"],
        ),
        ("192.0.2.1", "https://Domo.example/", ["domo.example:443", "192.0.2.1:1"], ["a.domo.example", "192.0.2.2"]),
        ("0.0.0.0", None, ["192.0.2.1:7806", "[2001:db8::1]", "gateway:7806"], ["domo.example", "door", ""]),
    ],
)
def test_which_host_names_are_ours(listen, url, allowed, refused):
    hosts = Hosts(listen, url, "DOMO_URL")
    assert [name for name in allowed + refused if hosts.allow(name, GATEWAY)] == allowed


async def test_a_request_waits_a_moment_for_a_service_and_readiness_names_the_absent(wiring, gateway):
    absent = await gateway.get("/vault")
    assert "vault" in problem(absent, 503, "unavailable")
    assert absent.headers["Retry-After"] == "1"

    early = asyncio.create_task(gateway.get("/vault"))
    assert "vault" in (await gateway.get(root(gateway, "/readyz"))).json()["missing"]
    async with vault_running(wiring):
        assert ok(await early) == {"state": "new"}
        readiness = await gateway.get(root(gateway, "/readyz"))

    assert problem(readiness, 503, "unavailable").endswith(
        "no answer from engine, train, agora, hub, door, sandbox, egress."
    )
