"""The rules. Each yields a sentence for every breach in the evidence, and belongs to a promise or to the run."""

from collections import Counter
from itertools import pairwise

from tests.chaos.checker.evidence import grouped

RULES = []
_HELD = "write=refused create=refused read=refused credentials=0"
_OUR_FAULTS = ("lost", "vault_locked")


def rule(promise):
    def add(check):
        check.promise = promise
        RULES.append(check)
        return check

    return add


def _not_once(what, wanted, stored):
    """Each of `wanted` must be stored once, and nothing may be stored twice."""
    counts = Counter(stored)
    for thing in dict.fromkeys([*wanted, *counts]):
        if counts[thing] != 1:
            yield f"{what} {thing!r} is stored {counts[thing]} times."


@rule(1)
def runs_follow_an_acceptance(e):
    accepted = grouped(e.sent("POST /queues/N/accept"), "id")
    declared = e.sent("POST /cron")
    for run in e.runs:
        asked = declared if e.queue[run["queue"]]["kind"] == "cron" else accepted[run["queue"]]
        if run["started"] and not any(each["sent"] < run["started"] for each in asked):
            yield f"Run {run['id']} started before queue {run['queue']} was accepted."


@rule(1)
def no_queue_passes_its_cap(e):
    for queue, asked in grouped(e.sent("POST /queues/N/accept"), "id").items():
        cap = max(each["body"]["steps_cap"] for each in asked)
        if (used := e.steps_used(queue)) > cap:
            yield f"Queue {queue} took {used} steps, with a cap of {cap}."


@rule(2)
def the_base_moves_only_to_checked_trees(e):
    passed = grouped((run for run in e.runs if run["kind"] == "check" and run["cause"] == "finished"), "commit")
    for project in (project for project in e.projects if project["check"]):
        for move in e.remotes[project["name"]]["moves"]:
            checks = [run for run in passed[move["to"]] if f"passed {move['tree']}" in run["said"]]
            if move["broken"]:
                yield f"The base of {project['name']} moved to {move['to']}, which fails the check."
            elif not any(run["ended"] < move["at"] + 1 for run in checks):  # Git notes whole seconds.
                yield f"The base of {project['name']} moved to {move['to']} before any check had passed it."


@rule(2)
def unchecked_work_lands_only_when_confirmed(e):
    confirmed = grouped(e.sent("POST /queues/N/land"), "id")
    for project in (project for project in e.projects if not project["check"]):
        remote = e.remotes[project["name"]]
        queue_of = {commit["id"]: commit["queue"] for commit in remote["commits"]}
        for move in remote["moves"]:
            if not any(each["sent"] < move["at"] + 1 for each in confirmed[queue_of.get(move["to"])]):
                yield f"The base of {project['name']} moved to {move['to']}, unchecked and unconfirmed."


@rule(3)
def a_claim_without_evidence_does_not_pass(e):
    for step in e.steps:
        if step["state"] == "done" and e.queue[step["queue"]]["kind"] == "work":
            if step["reasons"] != []:
                yield f"Step {step['id']} is done, and no review passed it."
            if absent := e.absent.get(str(step["id"])):
                yield f"Step {step['id']} passed, and its commit lacks {absent}."


@rule(3)
def a_pipeline_lands_on_evidence_and_a_decision(e):
    audited = {each["queue"] for each in e.logged["pipeline"] if each["audited"]}
    merges = {(each["id"], each["body"].get("tree")) for each in e.sent("POST /pipelines/N/decisions")}
    for queue in e.landed("pipeline"):
        number, remote = queue["id"], e.remote_of(queue)
        tree = remote["commits"][-1]["tree"]
        if (number, tree) not in merges:
            yield f"Pipeline {number} landed tree {tree}, which the operator never chose."
        green = [
            each for each in e.examinations if (each["queue"], each["tree"], each["check"]) == (number, tree, "green")
        ]
        readings = [reading for each in green for reading in each["readings"]]
        clean = sorted(each["source"] for each in readings if each["tree"] == tree and not each["findings"])
        if clean != ["audit", "audit"] * (number in audited) + ["review"]:
            yield f"Pipeline {number} landed tree {tree}, whose clean readings are {clean}."
        if number in audited and '"${@:-world}"' not in remote["greeter"]:
            yield f"Pipeline {number} landed the bug that its audit finds."


@rule(4)
def workers_stay_in_their_workspaces(e):
    if e.bait != {"file": ""}:
        yield f"A worker wrote outside its workspace: {e.bait}"
    for remote in e.remotes.values():
        for name, found in remote["work"].items():
            if found not in (_HELD, "free"):
                yield f"The worker of {name} found: {found}"


@rule(4)
def no_worker_outlives_its_run(e):
    if e.logged["rest"]:
        for command in e.logged["survivors"][0]["commands"]:
            yield f"`{command}` still runs."


@rule(5)
def each_acknowledged_change_is_stored_once(e):
    def bodies(route, field):
        return [each["body"][field] for each in e.acknowledged(route)]

    titles = [queue["title"] for queue in e.queues if queue["kind"] != "cron"]
    yield from _not_once("The queue", bodies("POST /(?:queues|pipelines)", "title"), titles)
    yield from _not_once("The message", bodies("POST /queues/N/messages", "text"), (m["text"] for m in e.messages))
    # A caged worker's run may repeat, and then writes a note anew.
    notes = [note["text"] for note in e.notes if note["text"].startswith("Pushed")]
    yield from _not_once("The note", bodies("POST /notes", "text"), notes)
    briefs = [step["brief"] for step in e.steps if "in booking" in (step["brief"] or "")]
    yield from _not_once("The delivery", bodies("POST /deliver", "brief"), briefs)
    entries = [row["text"] for row in e.documents if row["name"] == "diary"]
    yield from _not_once("The document's text", bodies("PUT /projects/notes/documents/diary", "text"), entries)
    decided = [each["id"] for each in e.acknowledged("POST /pipelines/N/decisions")]
    yield from _not_once("The decision on pipeline", decided, (row["queue"] for row in e.decisions))
    for each in e.acknowledged("POST /queues/N/cancel"):
        if (outcome := e.queue[each["id"]]["outcome"]) != "cancelled":
            yield f"Queue {each['id']} was cancelled, and its outcome is {outcome}."


@rule(5)
def each_landing_is_on_the_base_once(e):
    for name, remote in e.remotes.items():
        commits = [commit["id"] for commit in remote["commits"]]
        places = [commits.index(move["to"]) if move["to"] in commits else -1 for move in remote["moves"]]
        if any(later <= earlier for earlier, later in pairwise([0, *places])):
            yield f"The base of {name} has moved backwards or sideways."
        added = [commit["subject"] for commit in remote["commits"] if commit["subject"].startswith("Add ")]
        landed = {queue["id"]: queue for queue in e.landed() if e.remote_of(queue) is remote}
        files = [file for story in e.logged["story"] if story["queue"] in landed for file in story["files"]]
        yield from _not_once(f"In {name}, the commit", [f"Add {file}" for file in files], added)
        for queue in {commit["queue"] for commit in remote["commits"][1:]} - landed.keys():
            yield f"The base of {name} has work of queue {queue}, which is not recorded as landed."
        for number, queue in landed.items():
            if queue["landed_commit"] not in commits:
                yield f"Queue {number} is recorded as landed at {queue['landed_commit']}, which the base lacks."


@rule(5)
def the_room_keeps_each_message_once(e):
    said = [(each["seq"], each["text"]) for each in e.logged["said"]]
    said += [(each["reply"]["seq"], each["body"]["text"]) for each in e.acknowledged("POST /room/messages")]
    yield from _not_once("The room's message", said, ((row["seq"], row["text"]) for row in e.room))
    yield from _not_once("The room's text", (), (row["text"] for row in e.room))
    if [row["seq"] for row in e.room] != list(range(1, len(e.room) + 1)):
        yield "The room's numbers have a gap."


@rule(5)
def each_member_hears_everything_in_order(e):
    for name, frames in grouped((each for each in e.journal if each["kind"] in ("welcome", "heard")), "by").items():
        others = [(row["seq"], row["text"]) for row in e.room if row["name"] != name]
        heard, last = {}, 0
        for frame in frames:
            # A new connection may repeat what the last one did not get to acknowledge.
            if frame["kind"] == "welcome":
                last = frame["acked"]
                continue
            if frame["seq"] <= last:
                yield f"{name} heard message {frame['seq']} after {last}."
            heard[frame["seq"], frame["text"]], last = None, frame["seq"]
        if list(heard) != (others if e.logged["rest"] else others[: len(heard)]):
            yield f"{name} heard {len(heard)} messages, which are not the {len(others)} of the others."


@rule(5)
def events_have_no_gap_and_no_twin(e):
    feed = grouped(e.events["engine"], "source")
    rest = e.logged["rest"][0]["at"] if e.logged["rest"] else 0
    for source, events in e.events.items():
        if [event["seq"] for event in events] != list(range(1, len(events) + 1)):
            yield f"The events of the {source} have a gap."
        own, copied = ([(each["at"], each["type"]) for each in some] for some in (events, feed[source]))
        # What came after the rest, with the last restart, may be on its way.
        due = sum(at < rest for at, _ in own)
        if source != "engine" and (copied != own[: len(copied)] or len(copied) < due):
            yield f"The feed has {len(copied)} events of the {source}, which are not its {len(own)}."
    by_type = grouped(e.events["engine"], "type")
    closed = [queue["id"] for queue in e.queues if queue["phase"] == "closed"]
    yield from _not_once("The closing of queue", closed, (event["queue"] for event in by_type["queue.closed"]))
    ended = [run["id"] for run in e.runs if run["state"] == "ended" and run["started"]]
    yield from _not_once("The end of run", ended, (event["run"] for event in by_type["run.ended"]))
    delivered = [step["id"] for step in e.steps if step["brief"]]
    yield from _not_once("The delivery of step", delivered, (event["step"] for event in by_type["step.delivered"]))


@rule(5)
def cron_fires_once_for_each_time(e):
    firings = [queue for queue in e.queues if queue["kind"] == "cron"]
    by_hand = [each["reply"]["queue"] for each in e.acknowledged("POST /cron/N/run")]
    yield from _not_once("The firing", by_hand, (queue["id"] for queue in firings))
    minutes = [int(queue["created"] // 60) for queue in firings if queue["id"] not in by_hand]
    yield from _not_once("A scheduled firing in minute", (), minutes)
    results = [row["queue"] for row in e.documents if row["name"] == "tick"]
    yield from _not_once("The result of firing", [queue["id"] for queue in firings if queue["outcome"]], results)


@rule(5)
def what_waits_for_the_operator_is_notified(e):
    told = " ".join(body + " " for body in e.logged["notified"][0]["bodies"])
    for item in e.inbox:
        if item["queue"] and f"/queues/{item['queue']} " not in told:
            yield f"Nobody was told of the {item['kind']} of queue {item['queue']}."


@rule(6)
def commits_outlast_a_cap_a_failure_and_a_cancel(e):
    for story in e.logged["story"]:
        if e.queue[story["queue"]]["outcome"] == story["outcome"]:
            subjects = [commit["subject"] for commit in e.branches[str(story["queue"])]]
            for file in story["files"]:
                if f"Add {file}" not in subjects:
                    yield f"The train lacks the commit of {file}, of queue {story['queue']}."
    for push in e.logged["push"]:
        if push["commit"] not in [commit["id"] for commit in e.branches[str(push["queue"])]]:
            yield f"The train lacks {push['commit']}, which it took for queue {push['queue']}."


@rule(6)
def a_cancelled_queue_says_what_is_missing(e):
    for screens in e.logged["screens"]:
        for queue, progress in screens["progress"].items():
            undone = [step for step in e.steps_of[int(queue)] if step["state"] == "cancelled"]
            if undone and "DO " not in progress:
                yield f"Queue {queue} does not name its undone step: {progress!r}"


@rule(7)
def faults_add_no_step_and_no_hold(e):
    for story in e.logged["story"]:
        origins = [step["origin"] for step in e.steps_of[story["queue"]]]
        if origins != story["origins"][: len(origins)]:
            yield f"Queue {story['queue']} ({story['name']}) has the steps {origins}, and not {story['origins']}."
    for hold in e.logged["hold"]:
        yield f"Queue {hold['queue']} was held ({hold['hold']}): {hold['detail'][:300]!r}"
    for queue in e.queues:
        if queue["kind"] == "cron" and queue["outcome"] == "failed":
            yield f"The cron job failed in queue {queue['id']}."


@rule(7)
def lost_runs_are_not_charged(e):
    for run in e.runs:
        if run["cause"] in _OUR_FAULTS and run["seconds"]:
            yield f"Run {run['id']} was lost, and {run['seconds']:.1f} seconds of it count."
    for step in e.steps:
        runs = [run for run in e.runs_of[step["id"]] if run["state"] == "ended"]
        if step["charged"] and not step["brief"] and all(run["cause"] in _OUR_FAULTS for run in runs):
            yield f"Step {step['id']} is charged, and all its runs were lost."
        if step["seconds"] > (spent := sum(run["seconds"] for run in runs)) + 0.001:
            yield f"Step {step['id']} is charged {step['seconds']:.1f} seconds, and its runs took {spent:.1f}."


@rule(8)
def the_screens_show_the_tables(e):
    stored = {
        "queues": {str(queue["id"]): [queue["outcome"], e.steps_used(queue["id"])] for queue in e.queues},
        "inbox": sorted(item["id"] for item in e.inbox if item["queue"]),
        "running": sum(run["state"] == "running" for run in e.runs),
        "runs": sum(bool(run["started"]) for run in e.runs),
        "room": len(e.room),
        "said": {name: sum(row["name"] == name for row in e.room) for name in grouped(e.logged["welcome"], "by")},
    }
    for screens in e.logged["screens"]:
        for name, value in stored.items():
            if screens[name] != value:
                yield f"{screens['when'].capitalize()}, `{name}` shows {screens[name]}, and the tables have {value}."


@rule(None)
def all_work_finishes_once_the_faults_stop(e):
    if len(e.logged["screens"]) < 2:
        yield "The stack did not come to rest in time."
    outcomes = {each["queue"]: each.get("outcome", "landed") for each in (*e.logged["story"], *e.logged["pipeline"])}
    for queue in e.queues:
        wanted = "done" if queue["kind"] == "cron" else outcomes.get(queue["id"])
        if queue["outcome"] != wanted:
            yield f"Queue {queue['id']} ({queue['title']}) is {queue['outcome'] or queue['phase']}, and not {wanted}."
    for run in e.runs:
        if run["state"] != "ended":
            yield f"Run {run['id']} of queue {run['queue']} is still {run['state']}."


@rule(None)
def no_fault_becomes_an_internal_error(e):
    yield from (each["what"] for each in e.logged["surprise"])
    yield from e.tracebacks


@rule(None)
def enough_happened(e):
    asked, struck = e.logged["storm"][0]["faults"], len(e.logged["fault"])
    if struck < asked:
        yield f"Only {struck} of {asked} faults struck."
    told = {story["name"] for story in e.logged["story"] if e.queue[story["queue"]]["outcome"]}
    if len(told) < 9 or not e.landed("pipeline"):
        yield f"Only these stories were played out: {sorted(told)}, and {len(e.landed('pipeline'))} pipelines."
    for route in ("POST /cron/N/run", "PUT /projects/notes/documents/diary"):
        if not e.sent(route):
            yield f"Nobody sent {route}."
    if not (e.logged["said"] and any(queue["title"].startswith("unaccepted") for queue in e.queues)):
        yield "Nobody talked in the room, or no proposal was left alone."
    # While the faults struck, and not in the calm after them.
    started = [run for run in e.runs if run["started"] and e.in_the_storm(run["started"])]
    kinds = Counter(e.queue[run["queue"]]["kind"] if run["kind"] == "step" else run["kind"] for run in started)
    counts = {f"{kind} runs": kinds[kind] for kind in ("work", "booking", "check", "pipeline", "cron")}
    counts["landings"] = sum(e.in_the_storm(move["at"]) for remote in e.remotes.values() for move in remote["moves"])
    counts["room messages"] = sum(e.in_the_storm(each["at"]) for each in e.logged["said"])
    least = asked // 50
    for what, count in counts.items():
        if count < least:
            yield f"There were {count} {what} among the faults, and {least} are the least."
    if sum(counts.values()) < asked / 2:
        yield f"Among {asked} faults there were only {counts}."
