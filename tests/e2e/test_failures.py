"""The model's server fails, or the session is lost. With the real CLIs, it costs no step."""

import time
from datetime import datetime

import pytest

from domo_sandbox.harnesses.model_server import RETRIES
from tests.doubles.model_server import Fail, OutOfQuota, Say
from tests.e2e.agents import add_cli, causes, commit, deliver, with_each_cli
from tests.support.repositories import git

pytestmark = pytest.mark.slow


@with_each_cli
async def test_a_bad_key_and_a_spent_quota_pause_the_agent_once_and_cost_no_step(world, model, harness):
    op = world.operator
    await world.start("sandbox")
    await op.patch("/settings", external_slots=1)
    await world.add_project()
    subscription = "CLAUDE_CODE_OAUTH_TOKEN" if harness == "claude" else None
    await add_cli(op, harness, model, key="sk-a-wrong-key", variable=subscription)
    model.always(deliver("Nothing to change."))
    queues = [await op.start("Look.", cap=1) for _ in range(2)]

    async def all_are_paused(reason):
        assert [(await op.until(queue, reason=reason))["steps_used"] for queue in queues] == [0, 0]
        [item] = await op.items("/inbox")
        assert (item["kind"], item["agent"]) == (reason, harness)
        return item["detail"]

    remedy = "domo agents sign-in claude" if subscription else "Store a valid key as the secret codex"
    assert remedy in await all_are_paused("sign_in")
    refused = len(model.requests)
    assert 1 <= refused <= 1 + RETRIES

    model.next(quota := OutOfQuota(subscription=True))
    await op.put(f"/secrets/{harness}", value=model.key)
    assert "out of quota" in await all_are_paused("quota")
    until = (await op.get(f"/agents/{harness}"))["hold"]["until"]
    assert datetime.fromisoformat(until).timestamp() == quota.resets_at
    assert len(model.requests) == refused + 1

    # This time the quota is renewed while the test waits, and nobody resumes anything.
    model.next(lambda _: OutOfQuota(subscription=True, resets_at=int(time.time()) + 5))
    await op.post(f"/agents/{harness}/resume")
    for queue in queues:
        done = await op.until(queue, outcome="done")
        assert (done["steps_used"], done["spent"]["tokens"], done["spent"]["usd"]) == (1, 220, 0)
    assert await causes(op, queues[0]) == ["sign_in", "quota", "quota", "finished"]
    assert len(model.requests) == refused + 2 + 2 * 2
    assert await op.items("/inbox") == []


@with_each_cli
async def test_an_overload_is_retried_and_a_deleted_session_replaced_and_the_work_lands(world, model, harness):
    op = world.operator
    await op.patch("/settings", retry_seconds=1)
    await world.start("sandbox")
    remote = await world.add_project(check="test -e one -a -e two", landing="auto")
    await add_cli(op, harness, model)
    model.next(*[Fail(529 if harness == "claude" else 503, "Overloaded")] * (1 + RETRIES))
    # A new session knows of the first step only by its brief.
    model.when("The first is marzipan.", commit("two"), deliver("Made two."))
    model.when("Make one", commit("one"), deliver("The first is marzipan."), Say("Over."))
    queue = await op.start("Make one.", "Make two.", cap=1)

    first = await op.until(queue, reason="step_cap")
    assert await causes(op, queue) == ["model_unavailable", "finished"]
    assert (first["steps_used"], len(model.requests)) == (1, 1 + RETRIES + 3)

    [file] = (world.wiring.home.path / f"sandbox/work/{queue}/home").rglob(f"*{first['session_id']}.jsonl")
    file.unlink()
    await op.post(f"/queues/{queue}/accept", steps_cap=2)

    landed = await op.until(queue, outcome="landed")
    assert (await causes(op, queue))[2:] == ["session_lost", "finished"]
    assert landed["steps_used"] == 2
    assert landed["session_id"] == model.requests[-1].session != first["session_id"]
    assert git(remote, "show", "main:one", "main:two") == "one\ntwo"
    assert "session.replaced" in await op.event_types(queue)
