"""The engine's side of a pipeline, with both Agora and the sandbox played."""

import asyncio

import pytest

from domo_contracts import orders, turns
from domo_contracts.errors import HeadMoved, LeaseLost, LimitReached, NotFound, WrongState
from domo_contracts.runs import EndCause, Usage
from domo_contracts.values import ById, Nothing
from tests.support.repositories import commit, git


async def furnish(world, **project):
    remote = await world.add_project(**project)
    for name in ("claude", "codex"):
        await world.operator.post("/agents", name=name, harness=name)
    return world.operator, remote


async def refs_of(run):
    return await asyncio.to_thread(git, run.sandbox.world.folder, "ls-remote", run.sandbox.git_url(run.order))


async def test_one_pipeline_is_steered_and_cancelled_and_the_next_lands(world, agora, sandbox):
    await world.operator.put("/secrets/env", value="DATABASE=a-secret-address")
    op, remote = await furnish(world, setup="make deps", check="true", landing="auto")
    await op.patch("/projects/shop", files={".env": "env"}, caches=[".npm"])
    await turns_obey_the_acceptance_the_cap_the_slots_and_the_holds(op, agora, sandbox)
    await only_the_tree_that_a_person_decided_on_lands(world, remote, agora, sandbox)


async def turns_obey_the_acceptance_the_cap_the_slots_and_the_holds(op, agora, sandbox):
    queue = await op.propose("Add a cart.", kind="pipeline")
    case = await agora.round(queue, 1)
    assert (case.case.task, case.case.accepted) == ("Add a cart.", False)

    # Asking for triage accepts that, and nothing else.
    with pytest.raises(WrongState):
        await case.ask("triage", "copy", triage=True)
    await agora.bus.call(turns.ALLOW_TRIAGE, ById[Nothing](id=queue, body=Nothing()))
    with pytest.raises(WrongState):
        await case.ask("plan-a", "copy")
    await case.ask("triage", "copy", triage=True)
    run = await sandbox.turn()
    assert (run.order.setup, run.task.token, run.order.checkout.files) == (None, None, [])
    assert run.order.terms.caches == []
    assert not any(word in run.task.prompt for word in (".env", "setup", "door"))
    await run.end(EndCause.FAILED, detail="It broke.")
    failed = await case.read("triage")
    assert (failed.state, failed.problems) == ("cancelled", ["It broke."])
    await case.ask("again", "copy", triage=True)
    await (await sandbox.turn()).end(last_words="x" * 50_000, usage=Usage(cost_usd=0.25), seconds=3)
    said = await case.read("again")
    assert (said.state, said.text, said.usage.cost_usd, said.seconds) == ("done", "x" * 50_000, 0.25, 3)
    with pytest.raises(LimitReached):
        await case.ask("a-third", "copy", triage=True)
    await agora.bus.call(turns.SUGGEST_CAP, turns.Suggestion(queue=queue, steps_cap=9, note="Standard."))
    [item] = await op.items("/inbox")
    assert (item["kind"], item["suggested_cap"], item["detail"]) == ("proposal", 9, "Standard.\n\nAdd a cart.")

    # One step is left for two turns.
    await op.post(f"/queues/{queue}/accept", steps_cap=3)
    first = await case.ask("plan-a", "copy")
    await case.ask("plan-b", "copy", "codex")
    assert (await case.read("plan-a")).step == first.step
    a = await sandbox.turn()
    assert (a.task.agent.name, a.order.checkout.name, a.order.setup) == ("claude", f"{queue}.plan-a", "make deps")
    assert (a.order.checkout.files, a.order.terms.caches) == ([".env"], [".npm"])
    assert await sandbox.is_idle()
    await a.end(last_words=" \n", session=orders.Session(id="of-a"))
    await op.until(queue, reason="step_cap")
    silent = await case.read("plan-a")
    assert (silent.state, silent.text) == ("done", "")
    await op.post(f"/queues/{queue}/accept", steps_cap=9)

    # A spent quota holds up only its own agent, and one slot takes one turn at a time.
    await (await sandbox.turn()).end(EndCause.QUOTA)
    await op.until(queue, reason="quota")
    await case.ask("critique", "copy", workspace="plan-a")
    with pytest.raises(WrongState):
        await case.ask("audit", "copy", "codex", workspace="plan-a")
    await op.post(f"/queues/{queue}/messages", text="Mind the taxes.")
    await op.patch("/settings", external_slots=1)
    a = await sandbox.turn()
    assert a.task.session.id == "of-a"
    await op.post("/agents/codex/resume")
    assert await sandbox.is_idle()
    await op.patch("/settings", external_slots=2)
    b = await sandbox.turn()
    assert all("Mind the taxes." in run.task.prompt for run in (a, b))
    assert (await b.door.get("/assignment"))["briefs"] == []
    assert (await b.door.refused("POST", "/deliver", brief="Done."))["status"] == 403

    async def both_stop():
        assert len((await sandbox.renew(a.lease, b.lease)).stop) == 2
        for run in (a, b):
            await run.end(EndCause.STOPPED)

    # An interrupt, the stop switch, a pause, a budget and a restart each reach both, and cost no step.
    await op.post(f"/queues/{queue}/messages", text="And the fees.", interrupt=True)
    await both_stop()
    a, b = await sandbox.turn(), await sandbox.turn()
    assert all("And the fees." in run.task.prompt for run in (a, b))
    await op.patch("/settings", stopped=True)
    await both_stop()
    assert await sandbox.is_idle()
    await op.patch("/settings", stopped=False)
    a, b = await sandbox.turn(), await sandbox.turn()
    await op.post(f"/queues/{queue}/pause")
    await both_stop()
    await op.post(f"/queues/{queue}/resume")
    a, b = await sandbox.turn(), await sandbox.turn()
    await op.patch(f"/queues/{queue}", budget={"usd": 1})
    await sandbox.bus.call(orders.REPORT_USAGE, orders.UsageSoFar(lease=a.lease, usage=Usage(cost_usd=1)))
    assert len((await sandbox.renew(a.lease, b.lease)).stop) == 2
    await sandbox.join()
    assert (await op.until(queue, reason="budget"))["steps_used"] == 5
    await op.patch(f"/queues/{queue}", budget={})
    a, b = await sandbox.turn(), await sandbox.turn()
    assert (await op.refused("DELETE", "/agents/codex"))["status"] == 409

    await op.post(f"/queues/{queue}/cancel")
    await both_stop()
    assert await agora.cases() == []
    with pytest.raises(LeaseLost):
        await case.read("plan-b")


async def only_the_tree_that_a_person_decided_on_lands(world, remote, agora, sandbox):
    op = world.operator
    queue = await op.start("Add a cart.", kind="pipeline")
    case = await agora.round(queue, 1)
    await case.ask("build-a", "branch")
    await case.ask("build-b", "branch", "codex")
    a, b = await sandbox.turn(), await sandbox.turn()

    # One's failure outlasts the other's hand-over; and uncommitted work earns a reminder.
    await b.finish(EndCause.FAILED, detail="It broke.")
    await a.finish(files={"cart": "a\n"}, uncommitted=["cart"], last_words="Half.")
    assert (await op.queue(queue))["holds"][0]["detail"].startswith("Build-B, by codex: It broke.")
    await op.post(f"/queues/{queue}/resume")
    a = await sandbox.turn()
    assert "not committed: `cart`" in a.task.prompt
    assert "build-b" not in await refs_of(a)

    # A slot is free before the hand-over, but not for a turn whose budget has just been spent.
    await op.patch(f"/queues/{queue}", budget={"usd": 1})
    await a.end(last_words="Cart of A.", usage=Usage(cost_usd=1))
    assert await world.sql("SELECT id FROM engine.runs WHERE state = 'waiting'") == []
    await sandbox.hand_over({"cart": "a\nwhole\n", "note": "n\n"})
    await op.patch(f"/queues/{queue}", budget={})
    await (await sandbox.turn()).finish(files={"basket": "b\n"}, last_words="Basket of B.")
    ours, theirs = (await case.done("build-a")).work, (await case.done("build-b")).work
    assert (ours.changed, theirs.changed, ours.fork) == (["cart", "note"], ["basket"], git(remote, "rev-parse", "main"))
    assert (await op.queue(queue))["steps_used"] == 2
    spans = [turns.Span(path="cart", first=2, last=9), turns.Span(path="basket", first=1, last=1)]
    found = await agora.bus.call(turns.READ_EXCERPTS, turns.SpansRequest(queue=queue, commit=ours.commit, spans=spans))
    assert [(excerpt.lines, excerpt.length) for excerpt in found.items] == [(["whole"], 2), ([], None)]

    for work in (ours, theirs):
        assert (await case.call(turns.ASK_CHECK, commit=work.commit)).passed is None
    checks = [await sandbox.turn(), await sandbox.turn()]
    assert f"{ours.commit}\t{checks[0].task.ref}" in await refs_of(checks[0])
    await checks[0].end()
    await checks[1].end(EndCause.FAILED)
    assert [(await case.call(turns.ASK_CHECK, commit=work.commit)).passed for work in (ours, theirs)] == [True, False]
    with pytest.raises(NotFound):
        await case.ask("audit", "blind", commit="0" * 40)

    # A message neither reaches nor interrupts an auditor, and the operator is told that nobody has read it.
    await case.ask("audit", "blind", commit=ours.commit)
    auditor = await sandbox.turn()
    assert auditor.order.terms.caches == []
    await op.post(f"/queues/{queue}/messages", text="Round down.", interrupt=True)
    assert (await sandbox.renew(auditor.lease)).stop == []
    await auditor.end()
    await case.call(turns.ASK_OPERATOR, detail="Merge?", commit=ours.commit)
    [item] = await op.items("/inbox")
    assert (item["kind"], item["detail"].split("\n")[::3]) == ("decision", ["Merge?", "- Round down."])
    assert [file["path"] for file in await op.items(f"/queues/{queue}/diff")] == ["cart", "note"]
    assert "decision" in (await op.refused("POST", f"/queues/{queue}/land", commit=ours.commit))["detail"]
    with pytest.raises(WrongState):
        await case.release(ours, confirmed=False)
    with pytest.raises(HeadMoved):
        await case.release(ours.model_copy(update={"tree": theirs.tree}))

    # A patch that the rebase alters goes back to Agora, and the old decision does not hold for the repair.
    clone = remote.with_name("shop.git.clone")
    commit(clone, {"note": "n\n", "news": "n\n"})
    git(clone, "push", "--quiet", "origin", "main")
    await case.release(ours)
    earlier, case = case, await agora.round(queue, 2)
    setback = case.case.setback
    assert (setback.stage, setback.workspace) == ("altered", "build-a")
    await case.ask("repair", "branch", workspace=setback.workspace, prompt=setback.prompt)
    with pytest.raises(HeadMoved):
        await case.release(ours)
    git(world.folder / f"queue-{queue}.build-a", "fetch", "--quiet", str(remote), "main")
    git(world.folder / f"queue-{queue}.build-a", "reset", "--hard", "FETCH_HEAD")
    a = await sandbox.turn()
    assert "Round down." in a.task.prompt
    await a.finish(files={"cart": "both\n"}, last_words="Repaired.")
    repaired = (await case.done("repair")).work
    with pytest.raises(LeaseLost):
        await earlier.release(repaired)
    await case.release(repaired)

    # So does a red check, and nothing lands until a person has decided again.
    await (await sandbox.turn()).end(EndCause.FAILED, last_words="1 failed")
    case = await agora.round(queue, 3)
    assert (case.case.setback.stage, "1 failed" in case.case.setback.prompt) == ("red", True)
    with pytest.raises(WrongState):
        await case.release(repaired, confirmed=False)
    await case.release(repaired)
    await (await sandbox.turn()).end()
    await op.until(queue, outcome="landed")
    assert git(remote, "rev-parse", "main^{tree}") == repaired.tree
    assert "Basket of B." not in git(remote, "log", "main")


async def test_work_waits_at_the_gate_blocks_nothing_and_needs_a_new_audit_after_each_commit(
    world, agora, sandbox, remote_agent
):
    op, remote = await furnish(world, check="true", landing="auto")
    queue = await op.start("Add a cart.", agent="claude", cap=1)
    author = await sandbox.turn()
    await author.deliver("The secret plan.", files={"cart": "one\n"}, next_steps=[])

    # Turning `audit` on calls back what the train has, even if its check passes at that moment.
    check = await sandbox.turn()
    await op.patch("/projects/shop", audit=True)
    await check.end()
    case = await agora.round(queue, 1)
    assert (case.case.kind, case.case.task) == ("work", "Add a cart.")
    first = await case.call(turns.READ_WORK, commit=case.case.head)

    # The audit needs no room under the cap, and the engine adds no word to an auditor's prompt.
    await case.ask("audit", "blind", "codex", commit=first.commit)
    auditor = await sandbox.turn()
    assert (auditor.task.prompt, auditor.task.token, auditor.task.session) == ("Do audit.", None, None)
    await auditor.end(last_words="A bug.", reading=orders.Reading(tree=first.tree))
    assert (await case.done("audit")).tree_read == first.tree
    with pytest.raises(WrongState):
        await case.ask("fix", "branch")
    await case.call(turns.SEND_BACK, commit=first.commit, prompt="Fix the bug.")
    held = await op.until(queue, reason="step_cap", steps_used=1, with_agora=False)
    await op.post(f"/queues/{queue}/accept", steps_cap=3)
    author = await sandbox.turn()
    assert (author.task.session.id, "Fix the bug." in author.task.prompt) == (held["session_id"], True)
    await author.deliver(files={"cart": "two\n"})

    # More work from the operator calls the audit off.
    case = await agora.round(queue, 2)
    second = await case.call(turns.READ_WORK, commit=case.case.head)
    with pytest.raises(HeadMoved):
        await case.release(first)
    await case.ask("audit-2", "blind", commit=second.commit)
    auditor = await sandbox.turn()
    await op.post(f"/queues/{queue}/messages", text="And a total.")
    assert (await sandbox.renew(auditor.lease)).stop == [auditor.lease]
    with pytest.raises(LeaseLost):
        await case.release(second)
    await auditor.end(EndCause.STOPPED)
    await (await sandbox.turn()).deliver(files={"total": "3\n"})
    case = await agora.round(queue, 3)
    assert case.case.task == "Add a cart."

    # A free agent's work is audited in the cage, and no free agent is offered that turn.
    free = await remote_agent("hermes")
    other = await op.start("Add a logo.", role="free")
    await free.clone(await free.book_next())
    delivered = await free.push({"logo": "x\n"})
    await free.post("/deliver", brief="Drew it.")
    await (await agora.round(other, 1)).ask("audit", "blind", commit=delivered)
    assert await free.free() == []
    auditor = await sandbox.turn()
    assert (auditor.order.role.name, auditor.order.checkout.commit) == (author.order.role.name, delivered)
    await auditor.end()

    # A push that was never delivered becomes the head only with a hand-over to another agent, and is audited then.
    await op.patch(f"/queues/{other}", steps=["Colour it."])
    await free.book_next()
    pushed = await free.push({"logo": "red\n"})
    await free.post("/release")
    await op.patch(f"/queues/{other}", steps=[])
    assert (await agora.round(other, 2)).case.head == delivered
    await op.patch(f"/queues/{other}", agent="claude")
    case = await agora.round(other, 3)
    await case.release(await case.call(turns.READ_WORK, commit=pushed), confirmed=False)
    await (await sandbox.turn()).end()
    await op.until(other, outcome="landed")
    assert git(remote, "ls-tree", "--name-only", "main").split() == ["README.md", "logo"]
