import asyncio
from collections import Counter

from tests.support.edge import log_in, ok, problem, sql, vault_running, vault_set_up
from tests.support.operator import PASSPHRASE


async def failed_already(wiring, address, count):
    await sql(wiring, "INSERT INTO vault.attempts (address) SELECT %s FROM generate_series(1, %s)", address, count)


async def test_parallel_guesses_stop_at_the_limit_which_outlasts_a_restart(wiring, gateway):
    async with vault_set_up(wiring, gateway):
        await failed_already(wiring, "127.0.0.1", 7)
        replies = await asyncio.gather(*(gateway.post("/session", json={"passphrase": f"g{n}"}) for n in range(20)))
        assert Counter(reply.status_code for reply in replies) == {401: 3, 429: 17}

    async with vault_running(wiring):
        refused = await gateway.post("/session", json={"passphrase": PASSPHRASE})
        problem(refused, 429, "rate_limited")
        assert 0 < int(refused.headers["Retry-After"]) == refused.json()["retry_after"] <= 60
        problem(await gateway.post("/vault/passphrase", json={"old": PASSPHRASE, "new": "x" * 8}), 429, "rate_limited")
        problem(await gateway.post("/tokens", json={"label": "CI", "passphrase": PASSPHRASE}), 429, "rate_limited")
        ok(await gateway.get("/tokens"))

        await sql(wiring, "UPDATE vault.attempts SET at = at - interval '1 minute'")
        await log_in(gateway)


async def test_right_passphrases_do_not_count_even_in_parallel(wiring, operator):
    await failed_already(wiring, "127.0.0.1", 9)

    assert len(set(await asyncio.gather(*(log_in(operator) for _ in range(3))))) == 3


async def test_other_addresses_count_only_towards_the_overall_limit(wiring, operator):
    await failed_already(wiring, "elsewhere", 29)
    await log_in(operator)

    await failed_already(wiring, "yet elsewhere", 1)
    problem(await operator.post("/session", json={"passphrase": PASSPHRASE}), 429, "rate_limited")


async def test_guesses_at_the_setup_code_are_limited_too(wiring, gateway):
    async with vault_running(wiring):
        guess = {"code": "guess", "passphrase": PASSPHRASE}
        statuses = [(await gateway.post("/vault/setup", json=guess)).status_code for _ in range(11)]

    assert statuses == [403] * 10 + [429]
