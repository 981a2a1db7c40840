"""The list of landings."""

import pytest

from domo_contracts.landings import LandingStatus, RequiredCheck, Stage
from domo_contracts.queues import HoldKind, Outcome
from domo_contracts.runs import EndCause
from domo_contracts.train import LandingState
from domo_engine.models import Phase
from domo_engine.train import standing
from domo_train.landings import dispatcher
from tests.support.waiting import eventually
from tests.train.shop import script

CHECKS = (RequiredCheck(name="lint", state="failed"), RequiredCheck(name="test", state="missing"))


@pytest.mark.parametrize(
    ("phase", "holds", "status", "state", "reason"),
    [
        ("landing", {}, {"stage": "checking", "checks": CHECKS[1:]}, "checking", "It waits for test."),
        ("landing", {"confirm": ""}, {"stage": "confirming", "protected": ["ci.yml"]}, "confirming", "protected paths"),
        ("landing", {}, {"stage": "confirming"}, "queued", "It waits for its turn."),
        ("landing", {"failed": "It refuses.\ngit said"}, {}, "obstructed", "It refuses."),
        ("landing", {"failed": "It refuses.", "operator": ""}, {}, "held", "You hold it."),
        ("open", {}, {"stage": "conflict", "conflicts": ["a", "b"]}, "returned", "conflicts with the base in a, b."),
        ("open", {}, {"stage": "red", "checks": CHECKS}, "returned", "A check failed: lint."),
        ("open", {}, {"stage": "refused", "reasons": ["A secret."]}, "returned", "must not land. A secret."),
        ("open", {}, {"stage": "confirming"}, "returned", "taken back"),
        ("landed", {}, {"by_hand": True, "reasons": ["Another tree."]}, "landed", "by hand. Another tree."),
        ("done", {}, {}, "empty", "nothing to land"),
        ("rejected", {}, {}, "removed", "It was rejected."),
    ],
)
def test_a_landing_has_one_state_and_a_reason(phase, holds, status, state, reason):
    phase, outcome = (Phase(phase), None) if phase in list(Phase) else (Phase.CLOSED, Outcome(phase))
    holds = {HoldKind(kind): detail for kind, detail in holds.items()}

    found, why = standing(phase, outcome, holds, LandingStatus(**status), stopped=False)

    assert found == state
    assert reason in why
    assert "\n" not in why


def test_every_stage_that_waits_is_a_state():
    waiting = [stage for stage in Stage if LandingStatus(stage=stage).waits_for]
    assert set(waiting) <= set(LandingState)


async def test_the_train_lists_its_landings_in_order_and_then_those_that_have_ended(world, sandbox, domo, monkeypatch):
    op = world.operator
    monkeypatch.setattr(dispatcher, "_FIRST_RETRY_SECONDS", 3600)  # Only the operator's retry is in time.
    await world.add_project(check="make test", batch_size=1)
    blog = await world.add_project("blog")
    await op.post("/agents", name="claude", harness="claude")
    assert await domo("train") == "Nothing is landing."
    await op.patch("/settings", check_slots=0)
    queues = []
    for number, project in enumerate(("shop", "blog", "shop", "shop")):
        queues.append(await op.start("Work", project=project, title=f"Work {number}"))
        await (await sandbox.turn()).deliver(files={f"{number}.txt": "Work\n"})
    red, unchecked, held, removed = queues

    async def shows(*wanted):
        async def listed():
            landings = await op.items("/landings", limit=1)
            assert [(each["queue"], each["position"], each["state"]) for each in landings] == list(wanted)
            return landings

        return await eventually(listed)

    await shows((red, 1, "checking"), (unchecked, 1, "confirming"), (held, 2, "queued"), (removed, 3, "queued"))
    await op.post(f"/queues/{held}/pause")
    await op.post(f"/queues/{removed}/cancel")
    await op.patch("/settings", check_slots=1, external_slots=0)
    await (await sandbox.turn()).end(EndCause.FAILED)
    await shows((red, None, "returned"), (unchecked, 1, "confirming"), (held, 1, "held"))
    hook = script(blog / "hooks/pre-receive", "exit 1")
    await op.post(f"/queues/{unchecked}/land")
    await shows((red, None, "returned"), (unchecked, 1, "obstructed"), (held, 1, "held"))
    assert f"$ domo queues resume {unchecked}" in await domo("train", "--project", "blog")
    hook.unlink()
    await op.post(f"/queues/{unchecked}/resume")
    await shows((red, None, "returned"), (held, 1, "held"))

    ended = await op.items("/landings", ended=True, limit=1)
    assert [(each["queue"], each["state"]) for each in ended] == [(unchecked, "landed"), (removed, "removed")]
    assert await op.items("/landings", project="blog") == []
    assert ended[0]["reason"] == "No check ran on it."
    assert "checks none ran" in await domo("why", ended[0]["status"]["landed_commit"])

    async def says_why():
        return (await op.items("/landings"))[0]["reason"] == "A check failed."

    await eventually(says_why)
    said = await domo("train")
    assert f"shop, to main 1 queue {held}, held: Work 2 You hold it. $ domo queues resume {held}" in said
    assert f"- queue {red}, returned: Work 0 A check failed." in said
    assert f"{unchecked} blog landed {ended[0]['status']['landed_commit'][:8]} Work 1" in said
