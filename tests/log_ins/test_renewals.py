"""The vault as the one owner of a refresh token. The test plays the sandbox, so that it chooses each moment."""

import asyncio

import pytest

from domo_contracts.errors import LeaseLost, Unauthorized, VaultLocked
from domo_contracts.log_ins import (
    LEND_ACCESS,
    REPORT_DEVICE_LOG_IN,
    RUN_DEVICE_LOG_IN,
    AccessWanted,
    DeviceCode,
    DeviceReport,
    SignInNeeded,
    TokenServerDown,
)
from domo_contracts.values import Nothing, WithToken
from domo_contracts.vault import READ_RUN_SECRETS
from tests.log_ins.token_server import DAY, EMAIL
from tests.support.operator import PASSPHRASE
from tests.support.waiting import eventually

LOG_IN = "/agents/codex/log-in"
CUT_OFF_THE_VAULT = """
    SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
    WHERE datname = current_database() AND usename ~ 'vault'
"""


class Borrower:
    def __init__(self, world, sandbox, issuer):
        self.op, self.bus, self.issuer = world.operator, sandbox.bus, issuer

    async def show_code(self, _, request):
        self.device = request.token
        return DeviceCode(link=f"{self.issuer.url}/codex/device", code="CODE")

    async def sign_in(self):
        await self.op.post(f"{LOG_IN}/device")
        await self.report(state="done", tokens=self.issuer.issue())

    async def report(self, **report):
        request = WithToken[DeviceReport](token=self.device, body=DeviceReport(**report))
        await self.bus.call(REPORT_DEVICE_LOG_IN, request)

    async def access(self, spent=None):
        request = WithToken[AccessWanted](token=self.turn.order.ticket, body=AccessWanted(spent=spent))
        return (await self.bus.call(LEND_ACCESS, request)).access_token


@pytest.fixture
async def run(issuer, world, sandbox):
    """A live run of a signed-in agent."""
    run = Borrower(world, sandbox, issuer)
    await sandbox.bus.serve(RUN_DEVICE_LOG_IN, run.show_code)
    await world.add_project()
    await world.operator.post("/agents", name="codex", harness="codex")
    await run.sign_in()
    await world.operator.start("Work.", agent="codex")
    run.turn = await sandbox.turn()
    return run


def latest(issuer):
    return issuer.issued[-1]["access_token"]


@pytest.mark.slow
async def test_many_runs_share_one_renewal_and_none_sees_the_refresh_token(log, issuer, world, run):
    first = await run.access()
    assert (first, issuer.refreshes) == (latest(issuer), 0)

    renewed = await asyncio.gather(*(run.access(spent=first) for _ in range(20)))
    assert (set(renewed), issuer.refreshes) == ({latest(issuer)}, 1)
    assert (await run.access(spent=first), issuer.refreshes) == (latest(issuer), 1)

    # Named under any variable, the secret gives the access token alone.
    secrets = {"CODEX_LOG_IN": "agent-codex-log-in", "OTHER": "agent-codex-log-in"}
    await world.operator.patch("/agents/codex", secrets=secrets)
    given = await run.bus.call(READ_RUN_SECRETS, WithToken[Nothing](token=run.turn.order.ticket, body=Nothing()))
    assert set(given.variables.values()) == {latest(issuer)}

    await run.turn.door.post("/notes", text=f"I had {first}, and have {latest(issuer)}.")
    events = str(await world.operator.items("/events"))
    assert "I had [redacted], and have [redacted]." in events + str(await world.operator.queue(run.turn.queue))
    stored = str(await world.sql("SELECT encode(sealed, 'escape'), l::text FROM vault.log_ins l"))
    assert issuer.leaked(events + stored + log.getvalue() + str(await world.operator.get(LOG_IN))) == []

    await world.operator.post("/vault/passphrase", old=PASSPHRASE, new="another passphrase")
    await world.operator.log_in("another passphrase")
    assert (await run.access(spent=latest(issuer)), issuer.refreshes) == (latest(issuer), 2)
    assert (await world.operator.get(LOG_IN))["account"] == EMAIL

    await run.turn.end()
    with pytest.raises(Unauthorized):
        await run.access()


async def test_a_renewal_under_way_survives_a_stop_and_an_outage_and_yields_to_a_newer_log_in(log, issuer, world, run):
    async def renewing():
        issuer.may_answer.clear()
        before = len(issuer.issued)
        asking = asyncio.create_task(run.access(spent=latest(issuer)))
        await eventually(lambda: len(issuer.issued) > before)
        return asking

    asking = await renewing()
    asking.cancel()
    renewals = world.services["vault"].renewals
    stopping = asyncio.create_task(world.restart("vault"))
    await eventually(lambda: renewals._stopping)
    issuer.may_answer.set()
    await stopping
    with pytest.raises(VaultLocked):
        await run.access()
    await world.operator.log_in()
    assert (await run.access(), issuer.refreshes) == (latest(issuer), 1)

    asking = await renewing()
    [(database,)] = await world.sql("SELECT quote_ident(current_database())")
    await world.sql(f"ALTER DATABASE {database} CONNECTION LIMIT 0")
    try:
        await world.sql(CUT_OFF_THE_VAULT)
        issuer.may_answer.set()
        await eventually(lambda: "not saved yet" in log.getvalue())
        assert not asking.done()
    finally:
        await world.sql(f"ALTER DATABASE {database} CONNECTION LIMIT -1")
    assert (await asking, issuer.refreshes) == (latest(issuer), 2)

    asking = await renewing()
    await run.sign_in()
    issuer.may_answer.set()
    assert await asking == latest(issuer)
    assert (await run.access(spent=latest(issuer)), issuer.refreshes) == (latest(issuer), 4)


@pytest.mark.slow
async def test_an_outage_passes_and_a_refusal_lasts_until_the_next_sign_in(issuer, world, run):
    issuer.lifetime = 60
    expiring = await run.access(spent=latest(issuer))
    issuer.lifetime = DAY
    for issuer.failure in (
        (503, {}),
        (429, {"error": "slow_down"}),
        (403, "A firewall's page"),
        (403, {"error": "unsupported_region"}),
        (200, {}),
    ):
        assert await run.access() == expiring
        with pytest.raises(TokenServerDown, match=f"{issuer.url} answered with status"):
            await run.access(spent=expiring)
    issuer.failure = None
    assert await run.access() == latest(issuer) != expiring

    held, issuer.failure = latest(issuer), "lose"
    with pytest.raises(TokenServerDown, match="did not answer"):
        await run.access(spent=held)
    issuer.failure = None
    for _ in range(2):
        with pytest.raises(SignInNeeded, match=r"\(refresh_token_reused\)\. An earlier renewal got no answer"):
            await run.access(spent=held)
    assert issuer.reused.pop() == issuer.issued[-2]["refresh_token"]
    assert "refused to renew" in (await world.operator.get(LOG_IN))["problem"]

    await run.sign_in()
    assert await run.access() == latest(issuer)
    assert (await world.operator.get(LOG_IN))["problem"] is None

    await world.operator.put("/secrets/agent-codex-log-in", value="something else")
    with pytest.raises(SignInNeeded, match="holds no Codex log-in"):
        await run.access()


async def test_a_device_log_in_ends_when_its_sandbox_is_silent_and_leaves_the_old_one(issuer, world, run):
    before = await run.access()
    await world.operator.post(f"{LOG_IN}/device")
    await run.report(state="waiting")
    await world.sql("UPDATE vault.device_log_ins SET heard_at = now() - interval '1 minute'")
    world.services["vault"].lapsing.wake()

    async def ended():
        return (await world.operator.get(LOG_IN))["device"]["detail"]

    assert "The sandbox that ran the log-in stopped" in await eventually(ended)
    with pytest.raises(LeaseLost):
        await run.report(state="done", tokens=issuer.issue())
    assert await run.access() == before
