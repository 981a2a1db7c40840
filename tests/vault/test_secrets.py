import base64

import pytest
import structlog

from domo_contracts import limits
from domo_contracts.calls import ENGINE, SANDBOX, TRAIN
from domo_contracts.errors import Forbidden, NotFound, Unauthorized, VaultLocked
from domo_contracts.orders import END_RUN, Ending
from domo_contracts.runs import EndCause
from domo_contracts.values import ByName, Nothing, WithToken
from domo_contracts.vault import READ_CREDENTIAL, READ_RUN_SECRETS, RESERVE_SECRETS, Reservation, SecretUse
from tests.support.edge import live_run, log_in, ok, problem, sql, vault_running, vault_set_up
from tests.support.servers import bus_as


async def save(client, name, value):
    return ok(await client.put(f"/secrets/{name}", json={"value": value}))


async def reserve(wiring, use, *names):
    async with bus_as(wiring, ENGINE) as engine:
        await engine.call(RESERVE_SECRETS, Reservation(names=names, use=use))


async def credential(wiring, name):
    async with bus_as(wiring, TRAIN) as train:
        return (await train.call(READ_CREDENTIAL, ByName[Nothing](name=name, body=Nothing()))).value


async def test_nothing_secret_is_in_a_reply_a_log_or_a_table(wiring, gateway, log):
    value, first, second, wrong = "sk-unheard-of-value", "first unheard phrase", "second unheard phrase", "a near miss"
    replies = []

    async def keep(reply):
        replies.append(f"{reply.headers} {await reply.aread()}")

    async with vault_running(wiring) as vault:
        code = vault.setup_code
        ok(await gateway.post("/vault/setup", json={"code": code, "passphrase": first}))
        token = await log_in(gateway, first)
        gateway.event_hooks["response"] = [keep]
        await save(gateway, "key", value)
        await gateway.get("/secrets")
        await gateway.get("/secrets/key")
        await gateway.get("/tokens")
        for body in (f'{{"value": ["{value}"]}}', f'{{"valve": "{value}"}}', f'{{"value": "{value}', value):
            problem(await gateway.put("/secrets/key", content=body), 422, "invalid_input")
        await gateway.post("/session", json={"passphrase": wrong})
        ok(await gateway.post("/vault/passphrase", json={"old": first, "new": second}))
        gateway.event_hooks["response"] = []
        last_token = await log_in(gateway, second)

    tables = await sql(wiring, "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname = 'vault'")
    stored = str([await sql(wiring, f"SELECT t::text FROM {table} t") for (table,) in tables])
    assert "secret.saved" in stored
    assert "secrets.save" in log.getvalue()
    everything = stored + log.getvalue() + str(replies)
    for text in (value, first, second, wrong, code, token, last_token):
        for form in (text, text.encode().hex(), base64.b64encode(text.encode()).decode()):
            assert form not in everything

    structlog.get_logger().error(f"{value}, {first}, {second}, {wrong}")
    assert f"[redacted], [redacted], [redacted], {wrong}" in log.getvalue()


async def test_a_ciphertext_opens_only_in_its_own_row_and_unaltered(wiring, operator):
    for name in ("swapped", "cut", "whole"):
        await save(operator, name, "the same value")
    await reserve(wiring, SecretUse.REPOSITORY, "swapped", "cut", "whole")
    assert len(set(await sql(wiring, "SELECT substr(sealed, 1, 12) FROM vault.secrets"))) == 3

    whole = "SELECT sealed FROM vault.secrets WHERE name = 'whole'"
    await sql(wiring, f"UPDATE vault.secrets SET sealed = ({whole}) WHERE name = 'swapped'")
    await sql(wiring, "UPDATE vault.secrets SET sealed = substr(sealed, 1, 3) WHERE name = 'cut'")

    for name in ("swapped", "cut"):
        with pytest.raises(NotFound, match=r"does not open\. Store it again"):
            await credential(wiring, name)
    assert await credential(wiring, "whole") == "the same value"


async def test_a_name_keeps_its_first_use_and_the_train_gets_only_credentials(wiring, operator):
    for name in ("forge", "model", "spare"):
        await save(operator, name, f"{name} value")
    await reserve(wiring, SecretUse.REPOSITORY, "forge")
    await reserve(wiring, SecretUse.AGENT, "model")

    with pytest.raises(NotFound, match="no secret 'absent'"):
        await reserve(wiring, SecretUse.AGENT, "absent", "spare")
    for name in ("model", "spare"):
        with pytest.raises(Forbidden):
            await credential(wiring, name)

    ok(await operator.delete("/secrets/forge"), 204)
    problem(await operator.delete("/secrets/forge"), 404, "not_found")
    assert (await save(operator, "forge", "rotated value"))["use"] == "repository"
    with pytest.raises(Forbidden, match="is a repository's credential"):
        await reserve(wiring, SecretUse.AGENT, "spare", "forge")

    assert await credential(wiring, "forge") == "rotated value"
    uses = {secret["name"]: secret["use"] for secret in ok(await operator.get("/secrets"))["items"]}
    assert uses == {"forge": "repository", "model": "agent", "spare": None}


async def test_a_locked_vault_reserves_but_does_not_release(wiring, gateway):
    async with vault_set_up(wiring, gateway):
        await save(gateway, "forge", "\ufeffline one\r\nline two\r\n")
        too_long = {"value": "x" * (limits.SECRET_CHARS + 1)}
        assert str(limits.SECRET_CHARS) in problem(
            await gateway.put("/secrets/forge", json=too_long), 422, "invalid_input"
        )

    async with vault_running(wiring):
        await reserve(wiring, SecretUse.REPOSITORY, "forge")
        with pytest.raises(VaultLocked):
            await credential(wiring, "forge")
        await log_in(gateway)
        assert await credential(wiring, "forge") == "line one\nline two"


async def test_a_sandbox_gets_the_secrets_of_a_live_run_and_of_no_other(world):
    for name in ("model", "other"):
        await world.operator.put(f"/secrets/{name}", value=f"{name} value")
    order = await live_run(world, secrets={"API_KEY": "model"})

    async with bus_as(world.wiring, SANDBOX) as sandbox:

        async def read(token):
            return (await sandbox.call(READ_RUN_SECRETS, WithToken[Nothing](token=token, body=Nothing()))).variables

        assert await read(order.ticket) == {"API_KEY": "model value"}
        with pytest.raises(Unauthorized):
            await read(order.task.token)

        await world.sql("UPDATE vault.reservations SET use = 'repository'")
        with pytest.raises(Forbidden):
            await read(order.ticket)

        await sandbox.call(END_RUN, Ending(lease=order.lease, cause=EndCause.FINISHED))
        with pytest.raises(Unauthorized):
            await read(order.ticket)
