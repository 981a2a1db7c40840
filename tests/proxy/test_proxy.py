"""The proxy among the real services. The test plays the sandbox, and speaks to the proxy as a worker would."""

import asyncio
import os
from contextlib import suppress

import pytest

from domo_contracts import limits
from domo_runtime import metrics
from tests.proxy.workers import Worker
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("names")


@pytest.fixture
async def worker(world, sandbox, pair):
    """Of the project `shop`, which allows the first of the pair."""
    await world.add_project(hosts=[pair[0].url], check="true")
    await world.operator.post("/agents", name="claude", harness="claude")
    await world.operator.start("Build it.", agent="claude")
    return Worker(world, await sandbox.turn())


async def is_cut(reader):
    with suppress(ConnectionResetError):
        async with asyncio.timeout(30):
            return await reader.read() == b""
    return True


async def test_requests_and_tunnels_arrive_whole_and_without_what_was_meant_for_the_proxy(worker, pair):
    site, large = pair[0], os.urandom(3_000_000)
    headers = {"Host": "elsewhere.test", "Connection": "X-Hop", "X-Hop": "1", "Authorization": "Bearer mine"}

    reply = await worker.request(f"{site.url}/a%20b?c=d", headers=headers)

    assert (reply.text, reply.headers.get("Keep-Alive")) == ("This is 127.0.0.2.", None)
    _, path, seen = site.requests[0]
    assert (path, seen["Host"], seen["Authorization"]) == ("/a%20b?c=d", site.authority, "Bearer mine")
    assert {"X-Hop", "Proxy-Authorization"}.isdisjoint(seen)

    async def in_chunks():
        yield large[:5]
        yield large[5:]

    for content in (large, in_chunks()):
        assert (await worker.request(site.url, "POST", content=content)).content == large
    assert (await worker.request(site.url, "HEAD")).headers["Content-Length"] == "18"
    assert (await worker.request(f"{site.url}/nonsense")).status_code == 502
    twice = worker.head(f"GET {site.url}") + worker.head(f"GET {site.url}?q", "Connection: close")
    assert (await worker.answer(twice)).count("This is") == 2
    assert [path for _, path, _ in site.requests[-2:]] == ["/", "/?q"]

    # Sent before the proxy has answered, and finished before the site has.
    early = worker.head(f"CONNECT {site.authority}") + f"POST / HTTP/1.1\r\nContent-Length: {len(large)}\r\n\r\n"
    async with worker.sending(early) as (reader, writer):
        writer.write(large)
        writer.write_eof()
        assert (await reader.read()).endswith(b"\r\n\r\n" + large)
    assert 'domo_proxy_requests_total{outcome="allowed"}' in (await metrics.scrape()).decode()


async def test_a_refused_host_is_recorded_and_one_request_allows_it_for_the_live_run(world, worker, pair, names):
    op, (first, second) = world.operator, pair
    named = f"index.test:{first.port}"
    names["index.test"] = [second.host, first.host]
    names["inside.test"] = [second.host]

    reply = await worker.request(f"http://{named}/")

    assert (reply.status_code, names.asked) == (403, [])
    assert f"domo hosts allow shop {named}\n" in reply.text
    assert [(each["host"], each["allow"]) for each in await worker.refused()] == [("index.test", [named])]
    for _ in range(3):
        assert (await worker.answer(worker.head(f"CONNECT {named.upper()}"))).startswith("HTTP/1.1 403 ")

    async def counted():
        return [each["count"] for each in (await op.queue(worker.turn.queue))["refused"]] == [4]

    await eventually(counted)
    assert (await op.event_types(worker.turn.queue)).count("host.refused") == 1

    await op.post("/projects/shop/hosts", allow=[named, f"*.test:{first.port}"])
    assert (await worker.request(f"http://{named}/")).text == "This is 127.0.0.2."
    assert names.asked == ["index.test"]
    assert [each["allow"] for each in await worker.refused()] == [[]]
    assert (await worker.request(f"http://gone.test:{first.port}/")).status_code == 502

    # A listed name does not open a private address, nor does its neighbour's rule.
    for url in (f"http://inside.test:{first.port}", second.url, f"http://[::ffff:{second.host}]:{first.port}"):
        assert "127.0.0.3 is a loopback address" in await worker.answer(worker.head(f"GET {url}"))
    refused = (await op.get("/projects/shop/hosts"))["refused"]
    assert {each["host"]: (each["allow"], each["address_kind"]) for each in refused} == dict.fromkeys(
        ("inside.test", second.host), ([second.authority], "loopback")
    )
    assert second.connections == 0

    await op.post("/projects/shop/hosts", allow=refused[0]["allow"])
    assert (await worker.request(f"http://inside.test:{first.port}")).text == "This is 127.0.0.3."
    assert (await op.queue(worker.turn.queue))["refused"] == []


async def test_what_no_rule_opens_and_what_is_bounded(world, worker, pair, monkeypatch):
    site, wiring = pair[0], world.wiring
    for port in (wiring.options.port, wiring.options.door_port, wiring.train_port, wiring.egress_port):
        await world.operator.post("/projects/shop/hosts", allow=[f"127.0.0.1:{port}"])
        assert "the port is one of its own" in (await worker.request(f"http://127.0.0.1:{port}/readyz")).text
    assert {(each["closed"], *each["allow"]) for each in await worker.refused()} == {(True,)}

    for text, status in {
        worker.head(f"CONNECT 127.2:{site.port}"): 400,
        worker.head(f"CONNECT {site.host}"): 400,
        worker.head(f"GET http://{site.authority}@{pair[1].authority}/"): 400,
        worker.head(f"GET ftp://{site.authority}/"): 400,
        worker.head(f"GET {site.url}", "X: " + "x" * 3 * limits.EGRESS_HEAD_BYTES): 431,
        f"CONNECT {site.authority} HTTP/1.1\r\nHost: x\r\n\r\n": 407,
        f"CONNECT {site.authority} HTTP/1.1\r\nHost: x\r\nProxy-Authorization: Basic é\r\n\r\n": 407,
        "\x16\x03\x01 not HTTP\r\n\r\n": 400,
    }.items():
        assert (await worker.answer(text)).startswith(f"HTTP/1.1 {status} "), text[:60]
    assert site.connections == pair[1].connections == 0

    monkeypatch.setattr(limits, "REFUSED_HOSTS", 6)
    many = await asyncio.gather(*(worker.request(f"http://h{number}.test") for number in range(9)))
    assert {reply.status_code for reply in many} == {403}
    assert await world.sql("SELECT count(*) FROM engine.refused_hosts") == [(6,)]

    monkeypatch.setattr(limits, "EGRESS_CONNECTIONS", 2)
    async with worker.tunnel(site), worker.tunnel(site):
        assert (await worker.request(site.url)).status_code == 429

    async def has_room():
        return (await worker.request(site.url)).is_success

    await eventually(has_room)
    monkeypatch.setattr(limits, "EGRESS_IDLE_SECONDS", 0.3)
    async with worker.tunnel(site) as (reader, _):
        assert await is_cut(reader)


async def test_a_password_outlasts_an_outage_but_not_its_run(world, sandbox, worker, pair):
    op, (first, second) = world.operator, pair
    await op.start("Build more.", agent="claude")
    newcomer = Worker(world, await sandbox.turn())
    await op.post("/projects/shop/hosts", allow=[second.url])

    async with worker.tunnel(first) as (kept, writer), worker.tunnel(second) as (withdrawn, _):
        await op.post("/projects/shop/hosts", remove=[second.url])
        assert await is_cut(withdrawn)

        await world.stop("engine")
        waiting = asyncio.create_task(newcomer.request(first.url))
        assert (await worker.request(first.url)).is_success
        assert (await worker.request(second.url)).status_code == 403
        await world.start("engine")
        assert (await waiting).is_success
        await eventually(worker.refused)

        writer.write(b"GET / HTTP/1.1\r\n\r\n")
        await kept.readuntil(b"This is 127.0.0.2.")
        worker.turn.door.http.headers["Authorization"] = f"Bearer {worker.turn.task.token}"
        await worker.turn.deliver(files={"a.txt": "a"})
        assert (await worker.request(first.url)).status_code == 407
        assert await is_cut(kept)

    # The names have no address here, so 502 means allowed. A check has no agent, and so no vendor.
    vendor, other = "CONNECT api.anthropic.com:443", "CONNECT api.openai.com:443"
    check = Worker(world, await sandbox.turn())
    asked = ((newcomer, vendor), (newcomer, other), (check, vendor))
    assert [(await who.answer(who.head(line)))[9:12] for who, line in asked] == ["502", "403", "403"]
    assert (await check.request(first.url)).is_success


async def test_an_agents_own_server_is_open_at_whatever_address(world, sandbox, pair, names):
    site = pair[0]
    names["models.test"] = [site.host]
    await world.add_project()
    base_url = f"http://models.test:{site.port}"
    await world.operator.post("/agents", name="own", harness="command", command=["true"], base_url=base_url)
    await world.operator.start("Build it.", agent="own")
    worker = Worker(world, await sandbox.turn())

    assert (await worker.request(base_url)).is_success
    assert (await worker.request(site.url)).status_code == 403


async def test_presets_are_suggested_and_never_applied_unasked(world):
    op = world.operator
    await world.add_project(files={"uv.lock": "", "web/package-lock.json": "{}"}, hosts=["*.pythonhosted.org"])

    assert await op.get("/projects/shop/hosts") == {
        "allowed": ["*.pythonhosted.org"],
        "refused": [],
        "suggested": [
            {"preset": "pypi", "file": "uv.lock", "hosts": ["pypi.org"]},
            {"preset": "npm", "file": "web/package-lock.json", "hosts": ["registry.npmjs.org"]},
        ],
        "problem": None,
    }
    assert (await op.post("/projects/shop/hosts", allow=["NPM"]))["hosts"] == [
        "*.pythonhosted.org",
        "registry.npmjs.org",
    ]
    assert [each["preset"] for each in (await op.get("/projects/shop/hosts"))["suggested"]] == ["pypi"]
    assert "not among" in (await op.refused("POST", "/projects/shop/hosts", allow=["go"], remove=["a.test"]))["detail"]
    full = await op.refused("POST", "/projects/shop/hosts", allow=[f"h{number}.test" for number in range(199)])
    assert full["code"] == "limit_reached"

    remote = await world.add_project("moved")
    remote.rename(remote.with_name("elsewhere"))
    assert "moved.git" in (await op.get("/projects/moved/hosts"))["problem"]
