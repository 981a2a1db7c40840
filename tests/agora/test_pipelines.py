"""Whole pipelines on the real services, the real cage and real git, with scripted agents."""

import asyncio
import itertools

import pytest

from domo_agora import store
from domo_cli.views import provenance as provenance_view
from domo_contracts.discrepancies import discrepancies
from domo_contracts.pipelines import Pipeline
from domo_contracts.provenance import Provenance
from domo_contracts.queue_events import QueueHeld
from tests.agora.bench import finding, found, stances
from tests.agora.players import CORRECT, FILES, TASK, accept, add_player, add_players, decide, propose, say, until
from tests.support.repositories import commit, git
from tests.support.waiting import eventually


@pytest.fixture
async def remote(world):
    """The sample project, which would land ordinary work unasked, and a sandbox with a single slot."""
    await world.start("sandbox")
    await world.operator.patch("/settings", external_slots=1, check_slots=1)
    return await world.add_project(files=FILES, check="sh check.sh", landing="auto")


async def provenance(world, commit_id):
    """A landed commit's record, and how the page and the command show it."""
    op = world.operator
    record = await op.get(f"/provenance/{commit_id}")
    cookie = f"domo_{op.http.base_url.port}={op.http.headers['Authorization'].removeprefix('Bearer ')}"
    page = await op.http.get(f"{world.url}/ui/why?commit={commit_id}", headers={"Cookie": cookie})
    printed = " ".join(map(str, provenance_view.record(Provenance.model_validate(record))))
    return record, page.text, " ".join(printed.split())


async def held(world, queue, words):
    """The pipeline, once the inbox has an item about it with these words. Polling would cost as much as the story."""
    op, heard = world.operator, asyncio.Event()
    async with world.services["train"].bus.watching(QueueHeld.subject(), heard.set), asyncio.timeout(240):
        while not any(words in item["detail"] for item in await op.items("/inbox", queue=queue)):
            await heard.wait()
            heard.clear()
    return await op.get(f"/pipelines/{queue}")


def kinds(pipeline):
    return [phase["kind"] for phase in pipeline["phases"]]


async def test_fast_from_triage_to_an_override_that_a_later_commit_voids(world, remote, monkeypatch):
    op = world.operator
    stale = say(f"One thing.\n```json\n{found(finding('./README.md', claim='The README is out of date.'))}\n```")
    mistyped = say(found(finding("READ.ME")))
    ada = {
        "triage": say('{"pipeline": "Fast", "reason": "It is one loop."}'),
        "repair": f"git reset -q --hard origin/main; {CORRECT}; git commit -qam 'Greet each name'",
    }
    bo = {"review": f"case $prompt$(cat greet.sh) in *'no such file'* | *'{{@:-'*) {stale} ;; *) {mistyped} ;; esac"}
    await add_players(op, ada=ada, bo=bo)
    queue = await propose(op)
    pipeline = await until(op, queue, state="proposed")
    assert (pipeline["kind"], pipeline["triage_reason"], kinds(pipeline)) == ("fast", "It is one loop.", ["triage"])

    async def shown():
        [item] = await op.items("/inbox")
        return item["suggested_cap"] == pipeline["suggested_cap"] and "It is one loop." in item["detail"]

    await eventually(shown)
    await op.delete("/agents/bo")
    await op.post(f"/queues/{queue}/accept", steps_cap=4)
    assert (await held(world, queue, "'bo'"))["question"]["key"] == "obstacle"  # The engine refuses the review.
    await add_player(op, "bo", "b", bo)
    pipeline = await held(world, queue, "The verdict is refused")
    assert kinds(pipeline) == ["triage", "implement", "check", "review"]
    assert "READ.ME" in pipeline["phases"][-1]["bad_outputs"][0]["text"]
    [examination] = pipeline["examinations"]
    assert [(group["label"], group["in_scope"]) for group in examination["groups"]] == [("solo", False)]
    [each] = examination["evidence"]["readings"][0]["findings"]
    assert each["code"]["lines"] == FILES["README.md"].splitlines()
    assert (await op.refused("PATCH", f"/pipelines/{queue}", kind="max"))["code"] == "wrong_state"

    child = await op.post(f"/pipelines/{queue}/proposals", finding="1-r1")
    assert (child["state"], child["parent"], child["title"]) == ("proposed", queue, "The README is out of date.")
    assert "proposed already" in (await op.refused("POST", f"/pipelines/{queue}/proposals", finding="1-R1"))["detail"]

    clone = remote.with_name("shop.git.clone")
    commit(clone, {"greet.sh": FILES["greet.sh"].replace("word", "greeting")})
    git(clone, "push", "origin", "main")
    await decide(op, pipeline, "override", reason="The README can follow.")
    await held(world, queue, "The cap of 4 is used up")
    await op.until(queue, suggested_cap=8)
    await accept(op, queue)
    repaired = await held(world, queue, "The verdict is refused")
    assert (kinds(repaired)[4:], repaired["decisions"][0]["void"]) == (["repair", "check", "review"], True)
    stale_decision = {"action": "override", "reason": "As before.", "tree": pipeline["tree"]}
    assert (await op.refused("POST", f"/pipelines/{queue}/decisions", **stale_decision))["code"] == "head_moved"

    await decide(op, repaired, "override", reason="The README can follow.")
    landed = await until(op, queue, outcome="landed")
    assert [decision["void"] for decision in landed["decisions"]] == [True, False]
    assert git(remote, "rev-parse", "main^{tree}") == repaired["tree"]

    record, *shown = await provenance(world, landed["landed_commit"])
    assert [(each["void"], each["by"][-11:]) for each in record["decisions"]] == [
        (True, "(session 1)"),
        (False, "(session 1)"),
    ]
    assert record["audit"]["tree"] == record["landing"]["confirmed_tree"] == repaired["tree"]
    for fact in ("reviewed by bo", "README.md:", "The README is out of date.", "override (void)", "can follow."):
        assert all(fact in text for text in shown), fact

    monkeypatch.setattr(store, "progress", None)  # A later version might replay it otherwise.
    child = await op.post(f"/pipelines/{queue}/proposals", finding="2-R1")
    assert await op.get(f"/pipelines/{queue}") == landed | {"proposals": landed["proposals"] | {"2-R1": child["id"]}}
    revert = await op.post(f"/queues/{queue}/revert")
    assert (revert["kind"], revert["agent"]) == ("work", None)
    await op.post(f"/queues/{revert['id']}/accept", steps_cap=1, agent="ada")
    assert (await op.until(revert["id"], outcome="landed"))["steps_used"] == 0
    assert git(remote, "rev-parse", "main^{tree}") == git(clone, "rev-parse", "HEAD^{tree}")


async def test_standard_catches_in_the_blind_audit_what_the_review_passed(world, remote):
    op = world.operator
    await add_players(op, bo={"cross_review": say(stances()), "audit": say(found())})
    queue = await propose(op, kind="standard")
    await accept(op, queue)
    pipeline = await held(world, queue, "The verdict is refused")
    assert kinds(pipeline) == [
        *("plan", "plan", "critique", "critique", "merge", "ratify", "ratify", "implement"),
        *("check", "review", "audit", "audit", "cross_review"),
    ]
    assert all(phase["state"] == "done" and phase["seconds"] > 0 for phase in pipeline["phases"])
    [examination] = pipeline["examinations"]
    assert [(group["findings"], group["label"]) for group in examination["groups"]] == [(["1-A1"], "solo")]
    assert {reading["tree"] for reading in examination["evidence"]["readings"]} == {pipeline["tree"]}
    assert (pipeline["status"], discrepancies(Pipeline(**pipeline))) == ("refused", [])
    assert git(remote, "log", "--format=%s", "main") == "Begin"

    await decide(op, pipeline, "override", reason="Our names have no spaces.")
    await until(op, queue, outcome="landed")
    assert git(remote, "rev-parse", "main^{tree}") == pipeline["tree"]
    assert [(each["queue"], each["caught"]) for each in await op.items("/pipelines", project="shop")] == [(queue, 1)]
    scores = (await op.get("/pipelines/scoreboard"))["agents"]
    assert [(score["agent"], score["caught"], score["missed"]) for score in scores] == [("ada", 1, 0), ("bo", 0, 1)]
    assert (await op.get("/pipelines/scoreboard", project="other"))["agents"] == []
    assert {"pipeline.moved", "pipeline.decided"} <= set(await op.event_types(queue))


async def test_max_is_cut_off_in_each_phase_and_at_each_boundary_and_repeats_none(world, remote, monkeypatch):
    """Agora dies whenever it has begun something, and whenever it has heard of its end, before it can commit that."""
    op, change, cuts, cut = world.operator, store.change, set(), asyncio.Event()

    async def dying(tx, case, edits):
        now = await change(tx, case, edits)
        moments = {(phase.key, phase.state == "done") for phase in now.record.phases if phase.steps or phase.runs}
        if not moments <= cuts:
            cuts.update(moments)
            cut.set()
            await asyncio.Future()
        return now

    async def outliving(words):
        asking = asyncio.create_task(held(world, queue, words))
        asking.add_done_callback(lambda _: cut.set())
        while True:
            await cut.wait()
            cut.clear()
            if asking.done():
                return asking.result()
            await world.restart("agora")

    def player(name):
        implement = f"{CORRECT}; echo '# By {name}.' >> greet.sh; git commit -qam 'Greet each name'"
        return {"implement": implement, "review": say(found())}

    await add_players(op, ada=player("ada"), bo=player("bo"))
    await op.patch("/settings", external_slots=2)
    queue = await propose(op, kind="max")
    monkeypatch.setattr(store, "change", dying)
    await accept(op, queue)
    pipeline = await outliving("results tie")
    assert (pipeline["question"]["actions"], pipeline["selection"]["winner"]) == (["pick", "reject"], None)

    await decide(op, pipeline, "pick", agent="bo")
    pipeline = await outliving("The verdict is approved")
    await decide(op, pipeline, "merge")
    await world.restart("agora")
    landed = await op.until(queue, outcome="landed")
    assert git(remote, "show", "main:greet.sh").endswith("# By bo.")

    assert {key for key, done in cuts if done} == {phase["key"] for phase in pipeline["phases"]}
    assert {key for key, done in cuts if not done} >= {phase["key"] for phase in pipeline["phases"] if phase["agent"]}
    assert [len(phase["runs"]) for phase in pipeline["phases"]] == [1] * 15
    assert len(landed["steps"]) == landed["steps_used"] == pipeline["expected_turns"] == 13


@pytest.mark.slow
async def test_the_gate_sends_an_ordinary_queue_back_and_then_lets_it_land(world, remote):
    op = world.operator
    await add_players(op)
    careless = CORRECT.replace('"${@:-world}"', "${*:-world}")
    work = f"case $(cat) in *'Agora: fix'*) {CORRECT} ;; *) {careless} ;; esac; git commit -qam Greet; echo Done."
    await op.post("/agents", name="worker", harness="command", command=["sh", "-ec", work])
    await op.patch("/projects/shop", audit=True)
    queue = await op.start(TASK, agent="worker", cap=2)
    [hold] = (await op.until(queue, reason="decision"))["holds"]
    assert "there is no Claude Code agent" in hold["detail"]

    await op.patch("/projects/shop", auditors=["ada", "bo"])
    pipeline = await until(op, queue, outcome="landed")
    landed = await op.queue(queue)
    assert (pipeline["kind"], pipeline["status"], pipeline["decisions"]) == ("gate", "approved", [])
    assert [each["verdict"]["status"] for each in pipeline["examinations"]] == ["refused", "approved"]
    assert (landed["steps_used"], git(remote, "rev-parse", "main^{tree}")) == (2, pipeline["tree"])
    record, *shown = await provenance(world, landed["landed_commit"])
    assert (record["audit"]["status"], record["landing"]["audited_tree"]) == ("approved", pipeline["tree"])
    assert all("audited by ada and bo" in text for text in shown)


async def test_who_takes_a_pipeline_and_which_it_is(world, monkeypatch):
    op = world.operator
    await world.add_project()
    request = {"project": "shop", "title": "Greet", "task": TASK, "kind": "fast"}
    await op.post("/agents", name="clio", harness="claude")
    await op.post("/agents", name="far", harness="remote")
    for agents, message in (
        (None, "there is no Codex agent"),
        (["clio", "nobody"], "no agent 'nobody'"),
        (["clio", "far"], "remote agent"),
        (["clio", " clio"], "two different agents"),
    ):
        assert message in (await op.refused("POST", "/pipelines", **request, agents=agents))["detail"]
    assert await op.items("/queues") == []

    queue = await op.propose(TASK, kind="pipeline")
    assert "there is no Codex agent" in (await until(op, queue, state="asking"))["question"]["detail"]
    await op.post("/agents", name="cody", harness="codex")
    await op.post("/agents", name="younger", harness="claude")
    await until(op, queue, state="proposed", kind="standard", agents=["clio", "cody"], chosen_by="default")

    chosen = await op.patch(f"/pipelines/{queue}", kind=" MAX", agents=["cody", "younger"])
    assert (chosen["kind"], chosen["agents"], chosen["phases"]) == ("max", ["cody", "younger"], [])
    assert (await op.queue(queue))["suggested_cap"] == chosen["suggested_cap"] == 21
    assert kinds(await op.post(f"/pipelines/{queue}/triage")) == ["triage"]
    await op.post(f"/queues/{queue}/reject")
    assert (await until(op, queue, outcome="rejected"))["phases"][0]["state"] == "cancelled"

    twice = [await op.http.post("/pipelines", json=request, headers={"Idempotency-Key": "once"}) for _ in range(2)]
    assert twice[0].json() == twice[1].json()
    ordinary = await op.propose("Work.", agent="clio")
    assert (await op.refused("GET", f"/pipelines/{ordinary}"))["code"] == "not_found"
    assert [each["queue"] for each in await op.items("/pipelines", limit=1)] == [twice[0].json()["queue"], queue]

    other, change, read = await propose(op, kind="fast", agents=None), store.change, []
    monkeypatch.setattr(store, "change", lambda tx, case, edits: read.append(case.queue) or change(tx, case, edits))
    titles = (f"Greet {number}" for number in itertools.count())

    async def an_event_stirs_only_its_own_pipeline():
        read.clear()
        await op.patch(f"/queues/{other}", title=(title := next(titles)))
        await until(op, other, title=title)
        return set(read) == {other}

    await eventually(an_event_stirs_only_its_own_pipeline)
