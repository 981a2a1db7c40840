import asyncio
import codecs

import psycopg
import pytest

from domo_contracts.calls import ENGINE, TRAIN
from domo_contracts.values import ByName, Nothing
from domo_contracts.vault import READ_CREDENTIAL, RESERVE_SECRETS, Reservation, SecretUse
from domo_runtime.lifecycle import CannotStart
from tests.support.edge import log_in, ok, problem, sql, vault_running, vault_set_up
from tests.support.operator import PASSPHRASE
from tests.support.servers import bus_as
from tests.support.waiting import eventually

NEW = "a brand new passphrase"
CHANGE = {"old": PASSPHRASE, "new": NEW}


async def state(client):
    return ok(await client.get("/vault"))["state"]


async def values(wiring, names):
    async with bus_as(wiring, ENGINE) as engine, bus_as(wiring, TRAIN) as train:
        await engine.call(RESERVE_SECRETS, Reservation(names=names, use=SecretUse.REPOSITORY))
        return [(await train.call(READ_CREDENTIAL, ByName[Nothing](name=name, body=Nothing()))).value for name in names]


async def vault_events(wiring):
    return [row[0] for row in await sql(wiring, "SELECT type FROM vault.events WHERE type ^@ 'vault.' ORDER BY seq")]


async def test_only_the_latest_link_chooses_the_passphrase_and_only_once(wiring, gateway):
    async def set_up(code, passphrase=PASSPHRASE):
        return await gateway.post("/vault/setup", json={"code": code, "passphrase": passphrase})

    async with vault_running(wiring) as vault:
        stale = vault.setup_code
    async with vault_running(wiring) as vault:
        code = vault.setup_code
        assert await state(gateway) == "new"
        problem(await gateway.post("/session", json={"passphrase": PASSPHRASE}), 409, "vault_not_set_up")
        assert "use the latest" in problem(await set_up(stale), 403, "forbidden")
        assert "at least 8" in problem(await set_up(code, "  short  "), 422, "invalid_input")

        replies = await asyncio.gather(set_up(f"{code}\n"), set_up(code, NEW))

        assert sorted(reply.status_code for reply in replies) == [200, 403]
        assert (await state(gateway), vault.setup_code) == ("unlocked", None)
    async with vault_running(wiring) as vault:
        assert vault.setup_code is None


async def test_the_vault_starts_locked_and_a_log_in_unlocks_it(wiring, gateway):
    async with vault_set_up(wiring, gateway):
        ok(await gateway.put("/secrets/kept", json={"value": "kept value"}))

    async with vault_running(wiring):
        assert await state(gateway) == "locked"
        assert [secret["name"] for secret in ok(await gateway.get("/secrets"))["items"]] == ["kept"]
        problem(await gateway.put("/secrets/more", json={"value": "more"}), 423, "vault_locked")
        problem(await gateway.post("/session", json={"passphrase": "not the one"}), 401, "wrong_passphrase")
        assert await state(gateway) == "locked"

        await asyncio.gather(log_in(gateway), log_in(gateway))

        assert await state(gateway) == "unlocked"
        assert await values(wiring, ["kept"]) == ["kept value"]
    assert await vault_events(wiring) == ["vault.locked", "vault.unlocked"] * 2


async def test_a_file_creates_and_unlocks_the_vault_however_it_was_saved(wiring, gateway, tmp_path):
    file = tmp_path / "passphrase"
    file.write_bytes(codecs.BOM_UTF8 + "caffe\u0300 lungo\r\n".encode())
    async with vault_running(wiring, file) as vault:
        assert (await state(gateway), vault.setup_code) == ("unlocked", None)
        await log_in(gateway, "caff\u00e8 lungo ")

    file.write_bytes("caff\u00e8 lungo\n".encode())
    async with vault_running(wiring, file):
        assert await state(gateway) == "unlocked"
    assert await vault_events(wiring) == ["vault.locked", "vault.unlocked"] * 2


async def test_a_bad_passphrase_file_stops_the_start_and_names_the_cause(wiring, gateway, tmp_path):
    async def refusal(content):
        file = tmp_path / ("absent" if content is None else "passphrase")
        if content is not None:
            file.write_bytes(content)
        with pytest.raises(CannotStart) as raised:
            async with vault_running(wiring, file):
                pass
        assert str(file) in str(raised.value)
        return str(raised.value)

    assert "No such file" in await refusal(None)
    assert "is empty" in await refusal(codecs.BOM_UTF8 + b"\r\n")
    assert "at least 8" in await refusal(b"short\n")
    assert "not UTF-8" in await refusal(PASSPHRASE.encode("utf-16"))
    async with vault_set_up(wiring, gateway):
        pass
    wrong = await refusal(b"some other words")
    assert "is wrong" in wrong
    assert "some other words" not in wrong


async def test_a_change_reseals_every_secret_and_revokes_every_token_even_while_locked(wiring, gateway):
    async with vault_set_up(wiring, gateway):
        for name in "ab":
            ok(await gateway.put(f"/secrets/{name}", json={"value": f"value of {name}"}))
        await log_in(gateway)
    before = set(await sql(wiring, "SELECT sealed FROM vault.secrets"))

    async with vault_running(wiring):
        problem(await gateway.post("/vault/passphrase", json={**CHANGE, "old": NEW}), 401, "wrong_passphrase")
        ok(await gateway.post("/vault/passphrase", json=CHANGE))
        assert await state(gateway) == "unlocked"
        problem(await gateway.get("/secrets"), 401, "unauthorized")
        assert await sql(wiring, "SELECT id FROM vault.tokens") == []
    assert before.isdisjoint(await sql(wiring, "SELECT sealed FROM vault.secrets"))

    async with vault_running(wiring):
        problem(await gateway.post("/session", json={"passphrase": PASSPHRASE}), 401, "wrong_passphrase")
        await log_in(gateway, NEW)
        assert await values(wiring, ["a", "b"]) == ["value of a", "value of b"]


async def test_a_change_that_fails_at_its_commit_changes_nothing(wiring, operator, log):
    ok(await operator.put("/secrets/a", json={"value": "value of a"}))
    await sql(wiring, "ALTER TABLE vault.events ADD CHECK (type <> 'vault.passphrase_changed')")

    failure = await operator.post("/vault/passphrase", json=CHANGE)

    assert failure.headers["X-Request-Id"] in problem(failure, 500, "internal_error")
    (logged,) = [line for line in log.getvalue().splitlines() if "Traceback" in line]
    assert failure.headers["X-Request-Id"] in logged
    ok(await operator.put("/secrets/b", json={"value": "value of b"}))
    await log_in(operator)
    assert await values(wiring, ["a", "b"]) == ["value of a", "value of b"]


async def test_a_save_and_a_log_in_that_overlap_a_change_come_after_it(wiring, operator):
    async def waiting(count):
        query = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        return len(await sql(wiring, query)) == count

    ok(await operator.put("/secrets/early", json={"value": "early value"}))
    async with await psycopg.AsyncConnection.connect(wiring.admin_url) as blocker:
        # The change stops at this row, having chosen the secrets that it will reseal.
        await blocker.execute("SELECT FROM vault.secrets FOR UPDATE")
        change = asyncio.create_task(operator.post("/vault/passphrase", json=CHANGE))
        await eventually(lambda: waiting(1))
        old_log_in = asyncio.create_task(operator.post("/session", json={"passphrase": PASSPHRASE}))
        save = asyncio.create_task(operator.put("/secrets/late", json={"value": "late value"}))
        await eventually(lambda: waiting(2))

    ok(await change)
    ok(await save)
    problem(await old_log_in, 401, "wrong_passphrase")
    assert await values(wiring, ["early", "late"]) == ["early value", "late value"]
