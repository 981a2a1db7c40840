from tests.support.edge import log_in, ok, problem, sql
from tests.support.operator import PASSPHRASE


async def test_a_revoked_token_stops_working_at_once_and_no_other_does(operator):
    first = dict(operator.headers)
    operator.headers["User-Agent"] = "second"
    await log_in(operator)
    older, newer = ok(await operator.get("/tokens"))["items"]
    assert newer["label"] == "second at 127.0.0.1"

    ok(await operator.delete(f"/tokens/{older['id']}"), 204)

    problem(await operator.get("/tokens", headers=first), 401, "unauthorized")
    problem(await operator.delete(f"/tokens/{older['id']}"), 404, "not_found")
    ok(await operator.delete("/session"), 204)
    problem(await operator.get("/tokens"), 401, "unauthorized")


async def test_an_api_token_takes_the_passphrase_and_a_session_is_named_for_its_browser(operator):
    problem(await operator.post("/tokens", json={"label": "CI", "passphrase": "a guess"}), 401, "wrong_passphrase")
    token = ok(await operator.post("/tokens", json={"label": " CI ", "passphrase": PASSPHRASE}), 201)["token"]
    for agent in (
        "Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0 Mobile Safari/537.36",
        "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 FxiOS/129.0 Safari/605.1.15",
    ):
        operator.headers["User-Agent"] = agent
        await log_in(operator)

    tokens = ok(await operator.get("/tokens", headers={"Authorization": f"Bearer {token}"}))["items"]
    assert [(each["kind"], each["label"]) for each in tokens[1:]] == [
        ("api", "CI"),
        ("session", "Chrome on Android at 127.0.0.1"),
        ("session", "Firefox on iPhone at 127.0.0.1"),
    ]


async def test_use_is_noted_without_a_write_for_each_request(wiring, operator):
    async def row():
        return (await sql(wiring, "SELECT xmin::text, used_at > now() - interval '1 minute' FROM vault.tokens"))[0]

    await sql(wiring, "UPDATE vault.tokens SET used_at = now() - interval '1 hour'")
    ok(await operator.get("/tokens"))
    noted = await row()
    ok(await operator.get("/tokens"))

    assert noted[1]
    assert await row() == noted
