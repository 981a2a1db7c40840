import asyncio

import nats

from domo_contracts import limits
from domo_contracts.calls import DOOR, GATEWAY, SANDBOX, TRAIN, VAULT
from domo_contracts.catalog import CALLS
from domo_contracts.health import HEALTH
from domo_runtime.bus import inbox_prefix
from tests.support.edge import filled, operations, problem, root, status_before_body
from tests.support.waiting import eventually


async def test_every_operator_route_is_forbidden_whatever_is_sent(operator, door):
    routes = [(method, filled(path)) for method, path, _ in await operations(operator) if path != "/readyz"]
    assert len(routes) > 40
    routes += [("GET", "/ui"), ("POST", "/ui/setup"), ("PROPFIND", "/api/v1/queues/"), ("GET", "/api/v1/cron/a%0Ab")]

    for method, path in routes:
        for token in ("", operator.headers["Authorization"]):
            reply = await door.request(method, root(door, path), content="{", headers={"Authorization": token})
            assert "This route is the operator's" in problem(reply, 403, "forbidden"), path

    assert await status_before_body(door, "POST /api/v1/queues", f"Content-Length: {limits.BODY_BYTES + 1}") == 403
    problem(await door.get("/queuesque"), 404, "not_found")


async def test_the_doors_password_makes_no_operator_call_and_hears_no_secret(wiring):
    theirs = [call for call in CALLS if call not in HEALTH.values() and (call.owner == VAULT or call.callers != {DOOR})]
    to_publish = {call.subject(caller) for call in theirs for caller in (DOOR, *call.callers)}
    to_hear = {">", "call.vault.>", "event.>", *(f"{inbox_prefix(other)}.>" for other in (GATEWAY, TRAIN, SANDBOX))}
    refused = set()

    async def note(error):
        refused.add(str(error).split('"')[1])

    password = wiring.nats_password(DOOR).get_secret_value()
    async with await nats.connect(wiring.nats_url, user=DOOR, password=password, error_cb=note) as client:
        await client.publish(HEALTH[VAULT].subject(DOOR), b"{}")
        await asyncio.gather(*(client.publish(subject, b"{}") for subject in to_publish))
        await asyncio.gather(*map(client.subscribe, to_hear))
        wanted = {subject.lower() for subject in to_publish | to_hear}
        await eventually(lambda: refused >= wanted, within=20)

    assert refused == wanted
    assert {"call.vault.secrets.credential.train", "call.engine.queues.accept.door"} < refused
