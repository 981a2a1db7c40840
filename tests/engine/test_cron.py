"""Cron jobs: when they fire, and what a result leaves behind."""

import asyncio

import domo_engine.main
from domo_contracts.orders import CheckoutMode
from domo_contracts.runs import EndCause
from domo_engine.cron.firing import Scheduler

NIGHTLY = {"project": "shop", "name": "build", "schedule": "30 2 * * *", "timezone": "Europe/Rome"}
FAILED = {"cause": EndCause.FAILED, "detail": "It exited 2.", "last_words": "cart.c:7: no member `total`"}


async def test_a_failing_job_has_one_proposal_until_it_passes(op, sandbox):
    job = await op.post("/cron", **NIGHTLY, command="make", document="BUILD.md")
    path = f"/cron/{job['id']}"

    async def run(**ending):
        await op.post(f"{path}/run")
        turn = await sandbox.turn()
        assert (turn.order.checkout.mode, turn.task.agent.command[-1][-5:]) == (CheckoutMode.THROWAWAY, "\nmake")
        assert (await op.refused("POST", f"{path}/run"))["code"] == "wrong_state"
        assert (await turn.door.refused("GET", "/assignment"))["status"] == 401
        await turn.end(commit="c" * 40, **ending)
        return (await op.get("/projects/shop/documents/BUILD.md"))["text"]

    for _ in range(3):
        assert "cart.c:7: no member `total`" in await run(**FAILED)
    [proposal] = await op.items("/queues")
    assert (proposal["state"], proposal["origin"], proposal["cron"]) == ("proposed", "cron", job["id"])
    assert "cart.c:7" in proposal["steps"][0]["prompt"]
    assert [item["queue"] for item in await op.items("/inbox")] == [proposal["id"]]

    await op.post(f"/queues/{proposal['id']}/reject")
    await run(**FAILED)
    assert await op.items("/inbox") == []
    assert "passed" in await run(last_words="Built.")
    await run(**FAILED)
    again = (await op.get(path))["proposal"]
    assert again > proposal["id"]
    await run(last_words="Built.")
    assert (await op.queue(again))["outcome"] == "cancelled"
    assert await op.items("/inbox") == []
    history = await op.items(f"{path}/history", limit=3)
    assert [each["result"] for each in history] == ["passed", "failed", "passed", *["failed"] * 4]
    assert {each["commit"] for each in history} == {"c" * 40}


async def test_a_missed_time_fires_once_with_two_engines_and_never_over_a_live_firing(world, op, sandbox):
    job = await op.post("/cron", **NIGHTLY, prompt="Are the docs true?")
    path = f"/cron/{job['id']}"
    async with domo_engine.main.running(world.wiring.engine()) as second:
        schedulers = [Scheduler(engine) for engine in (world.services["engine"], second)] * 3

        async def miss_a_week():
            await world.sql("UPDATE engine.cron_jobs SET next_at = next_at - interval '7 days'")
            await asyncio.gather(*(scheduler.tick() for scheduler in schedulers))
            assert (await op.get(path))["next_runs"] == job["next_runs"]
            return len(await op.items(f"{path}/history"))

        assert [await miss_a_week(), await miss_a_week()] == [1, 1]
        turn = await sandbox.turn()
        assert "Are the docs true?" in turn.task.prompt
        await turn.door.post("/deliver", status="blocked", brief="The README names a flag that is gone.")
        await turn.end()
        assert "flag that is gone" in (await op.get("/projects/shop/documents/build"))["text"]
        assert (await op.get(path))["last"]["result"] == "failed"
        assert (await op.patch(path, enabled=False))["next_runs"] == []
        assert (await op.patch(path, command="true"))["enabled"] is False
        await op.patch(path, enabled=True)
        assert await miss_a_week() == 2


async def test_a_bad_job_or_budget_is_refused_with_the_field_and_the_reason(op):
    await op.patch("/projects/shop", min_docs=["plan"])
    job = {**NIGHTLY, "command": "make"}
    for change, reason in [
        ({"schedule": "61 * * * *"}, "schedule: Bad minute"),
        ({"schedule": "every day"}, "schedule: must be five fields"),
        ({"schedule": "0 0 30 2 *"}, "schedule: Bad day-of-month"),
        ({"timezone": "Mars/Olympus"}, "timezone: must be the IANA name"),
        ({"timezone": "../../etc/passwd"}, "timezone: must be the IANA name"),
        ({"prompt": "Look."}, "command: A job has either"),
        ({"role": "free"}, "role: Free agents take only"),
        ({"document": "plan"}, "document: Each result would replace"),
    ]:
        assert (await op.refused("POST", "/cron", **job | change))["detail"].startswith(reason)
    assert await op.items("/cron") == []
    typed = await op.post("/cron", **job | {"schedule": " @Daily\r\n", "timezone": "america/new york"})
    assert (typed["schedule"], typed["timezone"], len(typed["next_runs"])) == ("0 0 * * *", "America/New_York", 5)
    assert (await op.refused("POST", "/cron", **job))["code"] == "name_taken"
    assert (await op.refused("PATCH", "/projects/shop", min_docs=["build"]))["code"] == "in_use"

    queue = await op.propose("Work.")
    for budget, reason in [({"usd": -1}, "budget.usd: Input should be greater"), ({"token": 5}, "budget.token: Unk")]:
        refusal = await op.refused("POST", f"/queues/{queue}/accept", steps_cap=1, budget=budget)
        assert refusal["detail"].startswith(reason)
    assert "daily_budget.tokens" in (await op.refused("PATCH", "/settings", daily_budget={"tokens": 0}))["detail"]
