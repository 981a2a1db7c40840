"""The browser's cookie, over plain HTTP requests."""

import re

import httpx

from tests.support.operator import PASSPHRASE


async def test_a_cookie_changes_nothing_without_the_pages_token_or_from_elsewhere(world):
    async with httpx.AsyncClient(base_url=world.url, trust_env=False) as browser:
        away = await browser.get("/ui/queues?state=open")
        assert (away.status_code, away.headers["Location"]) == (303, "/ui/login?next=%2Fui%2Fqueues%3Fstate%3Dopen")
        for elsewhere in ("//example.invalid", "https://example.invalid/ui", "/ui/../x\\"):
            assert 'data-then="/ui"' in (await browser.get("/ui/login", params={"next": elsewhere})).text

        cookie = (await browser.post("/ui/session", json={"passphrase": PASSPHRASE})).headers["Set-Cookie"]
        assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
        own = {"X-CSRF-Token": re.search(r'data-csrf="(\w+)"', (await browser.get("/ui")).text)[1]}

        async def stop(**headers):
            return (await browser.patch("/api/v1/settings", json={"stopped": True}, headers=headers)).status_code

        assert await stop() == 403
        assert await stop(**{"X-CSRF-Token": "0" * 64}) == 403
        assert await stop(**own, Origin="http://127.0.0.1:1") == 403
        assert await stop(**own, **{"Sec-Fetch-Site": "same-site"}) == 403
        assert await stop(**own, Host="example.invalid") == 421
        assert (await browser.get("/ui", headers={"Host": "example.invalid"})).status_code == 421
        assert (await world.operator.get("/settings"))["stopped"] is False
        assert await stop(**own, Origin=world.url) == 200

        for path in ("queues/x", "queues?state=odd", "queues?after=x", "runs/1", "projects/%00", "queues/1/diff", "x"):
            reply = await browser.get(f"/ui/{path}")
            assert (reply.status_code in (404, 422), reply.headers["Content-Type"]) == (
                True,
                "text/html; charset=utf-8",
            )
