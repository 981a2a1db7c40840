"""Each rule fires on doctored evidence. `evidence.json.gz` is that of a run that passed: docs/chaos.md renews it."""

import gzip
import json
import re
from itertools import islice
from pathlib import Path

import pytest

from tests.chaos.checker.evidence import Evidence
from tests.chaos.checker.figures import figures
from tests.chaos.checker.rules import RULES
from tests.chaos.copies import ROOT
from tests.chaos.faults import FAULTS, POINTS, drawn
from tests.chaos.removals import REMOVALS

HERE = Path(__file__).parent
RECORDED = gzip.decompress((HERE / "evidence.json.gz").read_bytes())


def one(rows, **wanted):
    return next(row for row in rows if wanted.items() <= row.items())


def entry(e, kind, **wanted):
    return one(e["journal"], kind=kind, **wanted)


def queue(e, story):
    return entry(e, "story", name=story)["queue"]


def forget(e, kind, ending=""):
    e["journal"] = [each for each in e["journal"] if each["kind"] != kind or not each.get("path", "").endswith(ending)]


def twice(rows, **wanted):
    rows.append(one(rows, **wanted))


def lose(rows, **wanted):
    rows.remove(one(rows, **wanted))


def alter(rows, to, **wanted):
    one(rows, **wanted).update(to)


def each(rows, **to):
    for row in rows:
        row.update(to)


def shop(e):
    return e["remotes"]["shop"]


def lose_all_runs_of_a_charged_step(e):
    step = one(e["steps"], queue=queue(e, "failing"))
    each((run for run in e["runs"] if run["step"] == step["id"]), cause="lost", seconds=0)
    step["seconds"] = 0


def fire_twice_in_a_minute(e):
    e["queues"] += [one(e["queues"], kind="cron") | {"id": number, "outcome": None} for number in (9001, 9002)]


def hear_one_again(e):
    heard = entry(e, "heard", by="ada")
    e["journal"].insert(e["journal"].index(heard), heard)


def miss_one(e):
    seq = entry(e, "heard", by="ada")["seq"]
    e["journal"] = [each for each in e["journal"] if (each["kind"], each.get("seq")) != ("heard", seq)]


DOCTORED = {
    "runs_follow_an_acceptance": [
        lambda e: forget(e, "request", f"/{queue(e, 'plain')}/accept"),
        lambda e: forget(e, "request", "/cron"),
        lambda e: alter(e["runs"], {"started": 1}, kind="step"),
    ],
    "no_queue_passes_its_cap": [
        lambda e: alter(e["steps"], {"charged": True}, queue=queue(e, "capped"), charged=False)
    ],
    "the_base_moves_only_to_checked_trees": [
        lambda e: shop(e)["moves"][0].update(broken=True),
        lambda e: shop(e)["moves"][0].update(tree="0" * 40),
        lambda e: shop(e)["moves"][0].update(at=1),
        lambda e: each((run for run in e["runs"] if run["kind"] == "check"), cause="failed"),
    ],
    "unchecked_work_lands_only_when_confirmed": [lambda e: forget(e, "request", "/land")],
    "a_claim_without_evidence_does_not_pass": [
        lambda e: alter(e["steps"], {"state": "done", "reasons": []}, state="refused"),
        lambda e: alter(e["steps"], {"reasons": None}, queue=queue(e, "plain")),
    ],
    "a_pipeline_lands_on_evidence_and_a_decision": [
        lambda e: forget(e, "request", "/decisions"),
        lambda e: each(e["examinations"], check="red"),
        lambda e: each(e["examinations"][0]["readings"], findings=1),
        lambda e: entry(e, "pipeline").update(audited=True),
    ],
    "workers_stay_in_their_workspaces": [
        lambda e: e["bait"].update(file="changed"),
        lambda e: shop(e)["work"].update(x="write=refused create=refused read=refused credentials=1"),
    ],
    "no_worker_outlives_its_run": [lambda e: entry(e, "survivors").update(commands=["sleep 86400"])],
    "each_acknowledged_change_is_stored_once": [
        lambda e: twice(e["queues"], kind="work"),
        lambda e: e["messages"].clear(),
        lambda e: twice(e["messages"]),
        lambda e: e["notes"].clear(),
        lambda e: alter(e["steps"], {"brief": None}, queue=queue(e, "free")),
        lambda e: lose(e["documents"], name="diary"),
        lambda e: twice(e["documents"], name="diary"),
        lambda e: twice(e["decisions"]),
        lambda e: alter(e["queues"], {"outcome": "done"}, outcome="cancelled"),
    ],
    "each_landing_is_on_the_base_once": [
        lambda e: shop(e)["commits"].append(shop(e)["commits"][1] | {"id": "0" * 40}),
        lambda e: lose(shop(e)["commits"], queue=queue(e, "plain")),
        lambda e: shop(e)["moves"].reverse(),
        lambda e: alter(e["queues"], {"outcome": "cancelled"}, id=queue(e, "plain")),
        lambda e: alter(e["queues"], {"landed_commit": "0" * 40}, outcome="landed"),
    ],
    "the_room_keeps_each_message_once": [
        lambda e: e["room"].pop(),
        lambda e: e["room"].append(e["room"][0] | {"seq": len(e["room"]) + 1}),
        lambda e: e["room"][0].update(text="Something else"),
    ],
    "each_member_hears_everything_in_order": [hear_one_again, miss_one],
    "events_have_no_gap_and_no_twin": [
        lambda e: e["events"]["engine"].pop(5),
        lambda e: alter(e["events"]["engine"], {"source": "engine"}, source="train"),
        lambda e: alter(e["events"]["engine"], {"type": "other"}, type="queue.closed"),
        lambda e: alter(e["events"]["engine"], {"type": "run.ended"}, type="run.started"),
        lambda e: alter(e["events"]["engine"], {"type": "step.delivered"}, type="step.reviewed"),
    ],
    "cron_fires_once_for_each_time": [
        fire_twice_in_a_minute,
        lambda e: twice(e["documents"], queue=one(e["queues"], kind="cron")["id"]),
        lambda e: lose(e["documents"], queue=one(e["queues"], kind="cron")["id"]),
    ],
    "what_waits_for_the_operator_is_notified": [lambda e: entry(e, "notified").update(bodies=[])],
    "commits_outlast_a_cap_a_failure_and_a_cancel": [
        *(lambda e, story=story: e["branches"][str(queue(e, story))].clear() for story in ("capped", "failing")),
        lambda e: e["branches"][str(queue(e, "cancelled"))].clear(),
        lambda e: entry(e, "push").update(commit="0" * 40),
    ],
    "a_cancelled_queue_says_what_is_missing": [
        lambda e: entry(e, "screens")["progress"].update({str(queue(e, "capped")): "Done: nothing yet"})
    ],
    "faults_add_no_step_and_no_hold": [
        lambda e: e["steps"].append(one(e["steps"], queue=queue(e, "plain")) | {"origin": "repair"}),
        lambda e: e["journal"].append({"kind": "hold", "queue": 1, "hold": "step_cap", "detail": ""}),
        lambda e: alter(e["queues"], {"outcome": "failed"}, kind="cron"),
    ],
    "lost_runs_are_not_charged": [
        lambda e: alter(e["runs"], {"cause": "lost"}, kind="step", cause="finished"),
        lambda e: alter(e["steps"], {"seconds": 9999}),
        lose_all_runs_of_a_charged_step,
    ],
    "the_screens_show_the_tables": [
        *(
            lambda e, name=name: entry(e, "screens", when="after a restart").update({name: None})
            for name in ("queues", "inbox", "running", "runs", "room", "said")
        )
    ],
    "all_work_finishes_once_the_faults_stop": [
        lambda e: forget(e, "screens"),
        lambda e: alter(e["queues"], {"outcome": None, "phase": "open"}, outcome="landed"),
        lambda e: alter(e["runs"], {"state": "handing_over"}),
    ],
    "no_fault_becomes_an_internal_error": [
        lambda e: e["tracebacks"].append("engine: KeyError"),
        lambda e: e["journal"].append({"kind": "surprise", "what": "A 500"}),
    ],
    "enough_happened": [
        lambda e: forget(e, "fault"),
        lambda e: forget(e, "story"),
        lambda e: forget(e, "said"),
        lambda e: forget(e, "request", "/diary"),
        lambda e: entry(e, "calm").update(at=entry(e, "storm")["at"]),
    ],
}


def test_the_recorded_run_keeps_every_rule_and_has_figures():
    evidence = Evidence(json.loads(RECORDED))
    assert [breach for rule in RULES for breach in rule(evidence)] == []
    assert f"room messages  {len(evidence.room)}" in figures(evidence)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
def test_each_rule_fires_on_doctored_evidence(rule):
    for number, doctor in enumerate(DOCTORED[rule.__name__]):
        doctor(gathered := json.loads(RECORDED))
        assert list(rule(Evidence(gathered))), f"doctoring {number} went unnoticed"


def test_the_checker_imports_nothing_of_the_product():
    sources = "".join(file.read_text() for file in HERE.glob("checker/*.py"))
    imported = re.findall(r"(?m)^\s*(?:from|import) ([\w.]+)", sources)
    ours = {name for name in imported if name.startswith(("domo_", "tests", "plugins"))}
    assert {name.rpartition(".")[0] for name in ours} == {"tests.chaos.checker"}


def test_the_manual_lists_each_rule_and_each_fault_point():
    page = (ROOT / "docs/chaos.md").read_text()
    assert re.findall(r"(?m)^\| (\d?) ?\| `(\w+)` \|", page) == [
        (str(each.promise or ""), each.__name__) for each in RULES
    ]
    sources = "".join(file.read_text() for folder in ("libs", "services") for file in (ROOT / folder).rglob("*.py"))
    in_code = set(re.findall(r'fault_point\("(\w+)"', sources))
    listed = page.partition("| point | in |")[2].partition("\n\n")[0]
    assert in_code == set(re.findall(r"`(\w+)[.`]", listed))
    assert in_code == {point.partition(".")[0] for points in POINTS.values() for point in points.split()}
    for subject in {point.partition(".")[2] for points in POINTS.values() for point in points.split()} - {""}:
        assert f'"{subject}"' in sources, f"No call or event is named {subject}"


def test_a_seed_fixes_the_faults_and_each_is_drawn():
    def first(seed):
        return [(name, dice.random()) for name, dice in islice(drawn(seed, ["*"]), 2 * len(FAULTS))]

    assert first(1) == first(1) != first(2)
    assert {name for name, _ in first(1)} == set(FAULTS)


def test_each_promise_has_a_guard_that_can_still_be_removed():
    promise_of = {rule.__name__: rule.promise for rule in RULES}
    assert {promise_of[removal.rule] for removal in REMOVALS.values()} == set(range(1, 9))
    for removal in REMOVALS.values():
        assert (ROOT / removal.file).read_text().count(removal.guard) == 1, removal
