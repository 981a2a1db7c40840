from tests.support.edge import log_in, ok, problem, sql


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


async def test_use_is_noted_without_a_write_for_each_request(wiring, operator):
    async def row():
        return (await sql(wiring, "SELECT xmin::text, used_at > now() - interval '1 minute' FROM vault.tokens"))[0]

    await sql(wiring, "UPDATE vault.tokens SET used_at = now() - interval '1 hour'")
    ok(await operator.get("/tokens"))
    noted = await row()
    ok(await operator.get("/tokens"))

    assert noted[1]
    assert await row() == noted
