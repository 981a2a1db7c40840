import itertools
import re
from dataclasses import replace

import pytest

from domo_contracts.forges import Way
from domo_contracts.landings import RequiredCheck, Stage, Waived
from domo_train.forges.interface import Check, CheckState, PullRequest, PullState, Reviews, Rules
from domo_train.landings.decisions import next_move
from domo_train.landings.moves import Branch, Halt, Move, Seen
from domo_train.landings.pulls import wording
from domo_train.landings.pulls.decisions import judged
from domo_train.landings.records import Landing
from tests.train.yard import project, request

PULL = PullRequest(1, "https://forge/1", PullState.OPEN, "candidate", "main", "", "", draft=False, mergeable=True)
BUILT = Landing(1, 1, 1, "head", Stage.CHECKING, "recipe", "base", "candidate", "tree", "patch")
OFFERED = replace(BUILT, offered=("older", "candidate"), described=True)
GREEN = replace(OFFERED, checks=(RequiredCheck(name="test", state="passed"),))
RULES = Rules(Way.MERGE, required_checks=("test",))
READY = Seen(True, "recipe", "base", rehearsed=True, branch=Branch("candidate", PULL), rules=RULES, reviews=Reviews())
PASSED, FAILED, PENDING = (Check("test", CheckState(state), 5) for state in ("passed", "failed", "pending"))


def asked(settings=None, **fields):
    return request(project=project(**{"forge": "github", "check": None, **(settings or {})}), **fields)


def pull(commit="candidate", **fields):
    return {"branch": Branch(commit, replace(PULL, **fields))}


@pytest.mark.parametrize(
    ("landing", "wish", "seen", "move"),
    [
        ({}, {}, {}, Move.MERGE),
        ({}, {}, {"rules": Rules(Way.PUSH)}, Move.PUBLISH),
        ({}, {}, {"rules": Rules(None, "Demand an up-to-date branch.")}, "up-to-date"),
        ({}, {}, {"base_commit": "newer"}, Move.BUILD),
        ({}, {}, {"base_commit": "newer", **pull("older")}, Move.BUILD),
        ({}, {}, pull("older"), Move.OFFER),
        ({}, {}, pull("theirs"), "never overwrites"),
        ({}, {}, pull(mergeable=None), Move.AWAIT_FORGE),
        ({}, {}, pull(mergeable=None) | {"patient": False}, Move.MERGE),
        ({}, {}, pull(head="older"), Move.AWAIT_FORGE),
        ({}, {}, pull(draft=True), "draft"),
        ({}, {}, pull(base="release"), "another branch"),
        ({"halted_at": 0}, {}, pull(state=PullState.CLOSED), "was closed"),
        ({"halted_at": 0}, {"retries": 1}, pull(state=PullState.CLOSED), Move.DROP_PULL),
        ({}, {}, pull("theirs", state=PullState.MERGED, head="theirs"), Move.RECORD_MERGE),
        ({}, {}, pull(state=PullState.MERGED, head="older"), Move.DROP_PULL),
        ({"checks": ()}, {}, {}, "names a required check"),
        ({"checks": ()}, {"settings": {"no_ci": True}}, {}, Move.ASK_OPERATOR),
        ({}, {}, {"failures": (FAILED,)}, Move.TURN_RED),
        ({}, {"settings": {"retry_flaky": True}}, {"failures": (FAILED,)}, Move.RETRY),
        ({"retried": True}, {"settings": {"retry_flaky": True}}, {"failures": (FAILED,)}, Move.TURN_RED),
        ({}, {}, {"reviews": Reviews(changes_requested_by=("colleague",))}, Move.AWAIT_REVIEW),
        ({"stage": Stage.REVIEWING, "unapproved": "0"}, {}, {}, Move.WAIT),
        ({"stage": Stage.REVIEWING, "unapproved": "0"}, {}, {"reviews": Reviews(("owner",))}, Move.STAND_ASIDE),
        ({"stage": Stage.REVIEWING, "unapproved": "0"}, {"retries": 1}, {}, Move.STAND_ASIDE),
        ({"head_tree": "tree"}, {"mode": "confirm", "head_confirmed": True}, {}, Move.MERGE),
        ({}, {"head_confirmed": True}, {}, Move.ASK_OPERATOR),
        ({"head_tree": "tree", "protected": ("ci.yml",)}, {"head_confirmed": True}, {}, Move.ASK_OPERATOR),
    ],
)
def test_next_move(landing, wish, seen, move):
    decided = next_move(replace(GREEN, **landing), asked(**wish), replace(READY, **seen))
    assert move in decided.detail if isinstance(decided, Halt) else decided is move


def test_no_facts_lead_to_a_push_over_others_or_to_a_merge_that_was_not_checked():
    made = set()
    wishes = {(c, p): asked(confirmed_patch=c, paused=p) for c in (None, "patch") for p in (False, True)}
    for stage, reports, overdue, commit, base, protected, confirmed, paused, reviews in itertools.product(
        Stage,
        ([], [PENDING], [FAILED], [PASSED], [PASSED, PENDING], [PASSED, FAILED]),
        (False, True),
        (None, "older", "candidate", "theirs"),
        (None, "base", "newer"),
        ((), ("ci.yml",)),
        (None, "patch"),
        (False, True),
        (0, 1),
    ):
        wish, rules = wishes[confirmed, paused], replace(RULES, required_reviews=reviews)
        checks, failures = judged(OFFERED, wish, rules, reports, overdue=overdue)
        seen = replace(READY, base_commit=base, rules=rules, failures=failures, overdue=overdue, **pull(commit))
        move = next_move(replace(OFFERED, stage=stage, checks=checks, protected=protected), wish, seen)
        made.add(move)
        if move in (Move.OFFER, Move.MERGE):
            assert (base, paused, commit == "theirs") == ("base", False, False)
            assert confirmed or not protected
        if move is Move.MERGE:
            assert (reports, commit, reviews) == ([PASSED], "candidate", 0)
    assert {Move.OFFER, Move.MERGE} <= made


@pytest.mark.parametrize(
    ("reports", "patch", "overdue", "rerun", "state"),
    [
        ([], "patch", True, (), "waived"),
        ([PENDING], "patch", True, (), "waived"),
        ([], "patch", False, (), "missing"),
        ([], "older", True, (), "missing"),
        ([FAILED], "patch", True, (), "failed"),
        ([FAILED], "older", False, (5,), "pending"),
        ([FAILED], "patch", True, (5,), "failed"),
        ([replace(PASSED, name="lint")], "older", False, (), "missing"),
    ],
)
def test_a_waiver_covers_only_silence_past_the_deadline_on_the_same_patch(reports, patch, overdue, rerun, state):
    wish = asked(waived=Waived(patch=patch, checks=("test",)))
    (check,), _ = judged(replace(OFFERED, rerun=rerun), wish, RULES, reports, overdue=overdue)
    assert check.state == state


def test_titles_and_briefs_mention_nobody_and_close_nothing():
    live = "WIP: @team fixes #1, GH-2, !3, a/b#4 and https://forge/a/b/issues/5"
    wish = asked(title=live, briefs=[f"```\n{live}\n<img src=x>"], issue=9)
    title, body = wording.title(wish), wording.body(wish)
    assert re.findall(r"[@#!]\w+|GH-\d|://", f"{title} {body} {wording.merge_message(wish)}") == ["#9"]
    assert title.replace("\u2060", "") == f"Queue 1: {live}"
    assert "<img src=x>\n````\n\nCloses #9" in body
