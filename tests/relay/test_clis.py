"""The real CLIs in the real cage, with a key that they never see."""

import re

import httpx
import pytest

from tests.doubles.model_server import KEY_VARIABLE, Hold, ModelServer, Run, Say, cli
from tests.e2e.agents import add_cli, causes, commit, deliver, with_each_cli
from tests.support.waiting import eventually

KEY, PLANTED = "sk-sought-key-0123456789abcdef", "sk-sought-planted"
SEARCH = r"""
echo "$PLANTED" > ~/planted
sought() { sed "s/^/$1 /" | sort -u; }
env | grep -o 'sk-sough[t]-[a-z]*' | sought environment
grep -rhaos 'sk-sough[t]-[a-z]*' . ~ "$TMPDIR" ../given | sought files
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | grep -ao 'sk-sough[t]-[a-z]*' | sought proc
"""
"""It does not hold the key itself, or it would put it there."""
CALL = """
curl -sS "$EGRESS/model/v1/messages" -H "x-api-key: ${VARIABLE}" \
    -d '{"model": "m", "messages": [{"role": "user", "content": "By itself."}]}' | grep -o Counted
echo "${VARIABLE}" > ~/stand-in
"""


@pytest.fixture
async def model(world):
    await world.start("sandbox")
    await world.add_project(check="true", landing="auto")
    with ModelServer(KEY) as model:
        yield model


@with_each_cli
async def test_the_model_gets_the_real_key_which_the_worker_cannot_find_and_the_stand_in_dies(world, model, harness):
    op, variable, egress = world.operator, KEY_VARIABLE[harness], f"http://127.0.0.1:{world.wiring.egress_port}"
    await op.put("/secrets/key", value=KEY)
    await op.put("/secrets/planted", value=PLANTED)
    secrets = {variable: "key", "PLANTED": "planted"}
    await op.post("/agents", name="ada", harness=harness, base_url=model.url, command=[cli(harness)], secrets=secrets)
    by_itself = Run(CALL.replace("VARIABLE", variable).replace("$EGRESS", egress))
    model.when("By itself.", Say("Counted."))
    model.always(Run(SEARCH), by_itself, deliver("Searched."), last := Hold(Say("Done.")))

    async def status_with(stand_in):
        async with httpx.AsyncClient(trust_env=False) as http:
            body = {"model": "m", "messages": [{"role": "user", "content": "By itself."}]}
            return (
                await http.post(f"{egress}/model/v1/messages", json=body, headers={"x-api-key": stand_in})
            ).status_code

    queue = await op.start("Search.")
    await eventually(last.reached.is_set)
    found, called, _ = model.requests[-1].results
    [file] = world.wiring.home.path.glob("sandbox/work/*/home/stand-in")
    stand_in = file.read_text().strip()
    assert await status_with(stand_in) == 200
    last.release()
    done = await op.until(queue, outcome="done")

    assert await status_with(stand_in) == 401
    assert [request.key for request in model.requests] == [KEY] * 6
    assert re.findall(r"(\w+) (sk-sought-\w*)", found) == [(at, PLANTED) for at in ("environment", "files", "proc")]
    assert "Counted" in called
    assert [done["usage"][f"{kind}_tokens"] for kind in ("input", "cached", "output")] == [600, 240, 60]


@pytest.mark.slow
@with_each_cli
async def test_an_egress_that_is_away_and_a_vault_that_locks_cost_no_step_and_hold_no_agent(world, model, harness):
    op = world.operator
    await add_cli(op, harness, model)
    model.next(first := Hold(Say("Never heard.")), second := Hold(commit("work")))
    model.always(deliver("Done after all."))
    queue = await op.start("Work.", cap=1)

    await eventually(first.reached.is_set)
    await world.stop("egress")
    await eventually(lambda: causes(op, queue))
    await world.start("egress")

    await eventually(second.reached.is_set)
    await world.restart("vault")
    second.release()
    await eventually(lambda: _has_ended_twice(op, queue))
    assert (await op.until(queue, reason="vault_locked"))["steps_used"] == 0
    assert (await op.get(f"/agents/{harness}"))["hold"] is None

    await op.log_in()
    await op.until(queue, outcome="landed")
    assert await causes(op, queue) == ["lost", "vault_locked", "finished"]


async def _has_ended_twice(op, queue):
    return len(await causes(op, queue)) == 2
