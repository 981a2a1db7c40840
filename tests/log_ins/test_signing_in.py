"""Signing in and out, and the runs that follow, with the real CLIs in the cage."""

import asyncio
import json

import pytest

from tests.cli.stacks import Domo, environment
from tests.doubles.model_server import Run
from tests.log_ins.test_pasting import HEAD, TAIL, TOKEN
from tests.log_ins.token_server import ACCOUNT, EMAIL
from tests.support.operator import PASSPHRASE
from tests.support.waiting import eventually

DELIVER = Run("domo-door deliver --brief Done.")


@pytest.fixture
async def domo(world, tmp_path):
    domo = Domo(environment(tmp_path / "config", DOMO_URL=world.url))
    await asyncio.to_thread(domo, "login", stdin=PASSPHRASE)
    return domo


async def add_agent(world, issuer, harness, variable):
    """With an API key, which the model does not accept."""
    await world.operator.put("/secrets/key", value="sk-an-api-key")
    settings = {"base_url": issuer.model.url, "command": issuer.watched(harness), "secrets": {variable: "key"}}
    await world.operator.post("/agents", name=harness, harness=harness, **settings)


async def test_mistakes_are_named_and_change_nothing(issuer, world):
    op, long = world.operator, "a" * 64
    await op.put("/secrets/key", value="sk-an-api-key")
    await op.post("/agents", name=long, harness="claude", secrets={"ANTHROPIC_API_KEY": "key"})
    await op.post("/agents", name="codex", harness="codex")
    await op.post("/agents", name="script", harness="command", command=["true"])
    for method, path, body, complaint in [
        ("PUT", "nobody/log-in", {"token": TOKEN}, "There is no agent 'nobody'"),
        ("PUT", f"{long}/log-in", {"token": HEAD}, "token: is cut short"),
        ("PUT", "codex/log-in", {"token": TOKEN}, "signs in with Codex's device log-in"),
        ("PUT", "script/log-in", {"token": TOKEN}, "has no log-in"),
        ("POST", f"{long}/log-in/device", {}, "claude setup-token"),
        ("POST", "codex/log-in/device", {}, "No sandbox answers"),
    ]:
        assert complaint in (await op.refused(method, f"/agents/{path}", **body))["detail"]
    assert [secret["name"] for secret in await op.items("/secrets")] == ["key"]
    assert (await op.get("/agents/codex/log-in"))["device"] is None

    await op.delete("/secrets/key")
    assert (await op.get(f"/agents/{long}/log-in"))["problem"] == "The secret 'key' has been removed."
    signed_in = await op.put(f"/agents/{long}/log-in", token=TOKEN)
    assert (await op.get(f"/agents/{long}"))["secrets"] == {"CLAUDE_CODE_OAUTH_TOKEN": signed_in["secret"]}

    await world.restart("vault")
    assert (await op.refused("PUT", f"/agents/{long}/log-in", token=TOKEN))["code"] == "vault_locked"
    assert (await op.refused("POST", "/agents/codex/log-in/device"))["code"] == "vault_locked"
    await op.delete(f"/agents/{long}/log-in")
    assert ((await op.get(f"/agents/{long}/log-in"))["way"], await op.items("/secrets")) == ("none", [])


@pytest.mark.slow
async def test_claude_code_sends_the_pasted_token_and_not_its_key(issuer, model, world, domo):
    op, model.key = world.operator, TOKEN
    model.always(Run(f"echo {TOKEN} key=$ANTHROPIC_API_KEY."), DELIVER)
    await world.start("sandbox")
    await world.add_project()
    await add_agent(world, issuer, "claude", "ANTHROPIC_API_KEY")

    await asyncio.to_thread(domo, "agents", "sign-in", "claude", stdin=TOKEN + "revoked")
    queue = await op.start("Work.")
    await op.until(queue, reason="sign_in")
    assert "Sign in again: `domo agents sign-in claude`" in (await op.get("/agents/claude/log-in"))["problem"]

    pasting = ("press Enter", f" {HEAD}\r {TAIL}")
    code, shown = await asyncio.to_thread(domo.converse, ["agents", "sign-in", "claude"], pasting)
    assert (code, TAIL in shown) == (0, False)
    assert "its runs do not get ANTHROPIC_API_KEY" in shown
    await op.until(queue, outcome="done")
    assert model.requests[-1].headers["authorization"] == f"Bearer {TOKEN}"
    assert not any("x-api-key" in request.headers for request in model.requests)
    assert "[redacted] key=." in [entry["text"].strip() for entry in await op.transcript(queue)]

    assert "an API key" in await asyncio.to_thread(domo, "agents", "sign-out", "claude")
    assert [secret["name"] for secret in await op.items("/secrets")] == ["key"]


@pytest.mark.slow
async def test_a_device_log_in_is_followed_to_its_end(issuer, world, domo):
    op, path = world.operator, "/agents/codex/log-in"
    await world.start("sandbox")
    await add_agent(world, issuer, "codex", "OPENAI_API_KEY")

    async def signing_in(act):
        async def code():
            device = (await op.get(path))["device"]
            return device and device["code"]

        command = asyncio.create_task(asyncio.to_thread(domo.run, "agents", "sign-in", "codex"))
        shown = await eventually(code)
        await act(shown)
        finished = await command
        assert f"Open {issuer.url}/codex/device\nand enter the code {shown} " in finished.err
        await eventually(lambda: not list((world.wiring.home.path / "sandbox/scratch").iterdir()))
        return finished

    def answering(status):
        async def answer(code):
            issuer.codes[code] = status

        return answer

    for act, complaint in [
        (answering(400), "OpenAI refused the log-in. Codex said: Error logging in: device auth failed with status 400"),
        (lambda _: world.sql("UPDATE vault.device_log_ins SET expires_at = now()"), "The code expired"),
        (lambda _: op.delete(f"{path}/device"), "was cancelled"),
    ]:
        finished = await signing_in(act)
        assert (finished.code, complaint in finished.err) == (1, True), finished
        assert (await op.get(path))["way"] == "key"

    finished = await signing_in(answering(200))
    assert (finished.code, EMAIL in finished.out, "plus" in finished.out) == (0, True, True), finished

    await op.patch("/agents/codex", command=["/no/such/codex"])
    assert "does not exist: /no/such/codex" in (await op.refused("POST", f"{path}/device"))["detail"]
    assert (await op.get(path))["way"] == "log_in"


@pytest.mark.slow
async def test_a_codex_run_waits_out_the_token_server_and_pauses_at_a_refusal(issuer, model, world):
    op, path = world.operator, "/agents/codex/log-in"
    model.always(Run("echo key=$OPENAI_API_KEY$CODEX_LOG_IN$CODEX_AUTH_JSON."), DELIVER)
    await world.start("sandbox")
    await world.add_project()
    await add_agent(world, issuer, "codex", "OPENAI_API_KEY")

    async def sign_in():
        issuer.codes[(await op.post(f"{path}/device"))["device"]["code"]] = 200
        await eventually(lambda: has(path, '"state": "done"'))

    async def has(resource, text):
        return text in json.dumps(await op.get(resource))

    await op.patch("/settings", retry_seconds=1)
    await sign_in()
    issuer.expire_access()
    issuer.failure = 503, {}
    queue = await op.start("Work.")
    await eventually(lambda: has("/runs", "model_unavailable"))
    assert f"the token server at {issuer.url} answered with status 503" in (await op.items("/runs"))[0]["detail"]

    issuer.failure = 401, {"error": {"code": "refresh_token_invalidated"}}
    assert (await op.until(queue, reason="sign_in", within=120))["steps_used"] == 0
    assert (await op.get("/agents/codex"))["hold"]["detail"].startswith(
        "OpenAI refused to renew the log-in (refresh_token_invalidated). An earlier renewal got no answer, and may "
        "have used up the refresh token. Sign in again: `domo agents sign-in codex`."
    )

    issuer.failure = None
    await sign_in()
    assert (await op.until(queue, outcome="done"))["steps_used"] == 1
    assert {request.headers["chatgpt-account-id"] for request in model.requests} == {ACCOUNT}
    assert "sk-an-api-key" not in {request.key for request in model.requests}
    assert "key=." in [entry["text"].strip() for entry in await op.transcript(queue)]
