"""The record of a landed commit."""

from datetime import UTC, datetime

from domo_contracts.events import Recorded
from domo_contracts.pipelines import PipelineDecided
from domo_contracts.runs import EndCause
from domo_engine.provenance import approvals_in
from tests.support.operator import PASSPHRASE, Operator
from tests.support.repositories import git
from tests.train.shop import push_from_outside


async def test_why_tells_who_allowed_a_commit_what_made_it_and_what_checked_it(world, sandbox, domo, monkeypatch):
    op = world.operator
    remote = await world.add_project(check="make test")
    await op.post("/agents", name="claude", harness="claude")
    queue = await op.propose("Add a hat.", title="Hats")
    script = Operator(world.url)
    async with script.http:
        token = (await op.post("/tokens", label="Ночной script", passphrase=PASSPHRASE))["token"]
        script.http.headers["Authorization"] = f"Bearer {token}"
        await script.post(f"/queues/{queue}/accept", steps_cap=3)
    await op.delete("/tokens/2")

    await (await sandbox.turn()).deliver("Added it.", {"hat.txt": "A hat\n"}, artifacts=["brim.txt"])
    await (await sandbox.turn()).deliver("Added the brim.", {"brim.txt": "A brim\n"})
    await (await sandbox.turn()).end(EndCause.FINISHED)
    read = (await op.until(queue, reason="confirm"))["landing_status"]["candidate"]
    outside = push_from_outside(remote, {"menu.txt": "Soup\n"})
    await op.post(f"/queues/{queue}/land", commit=f" {read[:9].upper()} ")
    last_check = await sandbox.turn()
    await last_check.end(EndCause.FINISHED)
    landed = (await op.until(queue, outcome="landed"))["landed_commit"]

    first = git(remote, "rev-parse", "main^")
    record = await op.get(f"/provenance/{first[:7].upper()}")
    assert (record["commit"]["id"], record["queue"]["id"]) == (first, queue)
    assert [commit["id"] for commit in record["landing"]["commits"]] == [first, landed]
    assert [(each["by"], each["steps_cap"]) for each in record["acceptances"]] == [("Ночной script (token 2)", 3)]
    [confirmation] = record["confirmations"]
    assert confirmation["by"].endswith("at 127.0.0.1 (session 1)")
    assert confirmation["candidate"] == read
    assert [step["review"]["passed"] for step in record["queue"]["steps"]] == [False, True]
    assert [run["kind"] for run in record["runs"]] == ["step", "step", "check", "check"]
    assert (record["check"]["id"], record["check"]["commit"]) == (last_check.lease.run, landed)
    confirmed_tree = git(world.services["train"].repositories.path(1), "rev-parse", f"{read}^{{tree}}")
    landed_tree = git(remote, "rev-parse", "main^{tree}")
    assert record["landing"]["confirmed_tree"] == confirmed_tree != landed_tree == record["landing"]["tree"]
    assert (record["audit"], record["waivers"]) == (None, [])

    monkeypatch.chdir(remote)
    said = await domo("why", "main")
    for fact in (
        "by Ночной script (token 2)",
        f"tree {confirmed_tree[:12]}, carried over a clean rebase to tree {landed_tree[:12]}",
        f"run {last_check.lease.run}: passed, on {landed[:12]}",
        "Review: You declared artifacts",
        "Added the brim. Review: passed",
    ):
        assert fact in said
    assert "is not one that the train landed" in await domo(
        "why", f"https://forge.example/a/b/commit/{outside}", code=1
    )
    assert "a candidate that never landed" in await domo("why", read, code=1)
    assert "Give at least 4 digits" in await domo("why", "no/such/name", code=1)


def approvals(*history, decided=False):
    usual = {"seq": 1, "source": "engine", "at": datetime.now(UTC), "queue": 1, "request_id": None}
    return approvals_in([Recorded(type=kind, data=data, **usual) for kind, data in history], "landed", decided=decided)


def allowed(candidate, patch):
    moved = {"queue": 1, "attempt": 1, "tree": None, "confirmed_tree": None, "check_run": None}
    return (
        ("queue.waived", {"candidate": candidate, "checks": ["lint"], "reason": "It is down."}),
        ("queue.confirmed", {"candidate": candidate}),
        ("landing.moved", {**moved, "status": {"candidate": candidate, "patch": patch}}),
    )


def test_more_work_and_a_changed_patch_void_a_confirmation_and_a_waiver():
    found = approvals(*allowed("a", "landed"), ("queue.ready", {}), *allowed("b", "other"), *allowed("c", "landed"))

    assert [each.candidate for each in (*found.confirmations, *found.waivers)] == ["c", "c"]


def test_an_override_is_void_if_the_work_came_back_and_a_verdict_let_it_land():
    decision = {"action": "override", "tree": "a", "reason": "Fine.", "void": False, "at": datetime.now(UTC)}
    twice = [(PipelineDecided.type, {"decision": decision})] * 2

    assert [each.void for each in approvals(*twice, decided=True).decisions] == [True, False]
    assert [each.void for each in approvals(*twice, decided=False).decisions] == [True, True]
