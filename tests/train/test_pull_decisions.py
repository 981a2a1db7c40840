import itertools
import re
from dataclasses import replace

import pytest

from domo_contracts.forges import LandingWay
from domo_contracts.landings import RequiredCheck, Stage, Waived
from domo_train.forges.interface import Check, CheckState, PullRequest, PullState, Reviews, Rules
from domo_train.landings.decisions import next_move
from domo_train.landings.moves import Branch, Halt, Move, Seen
from domo_train.landings.pulls import wording
from domo_train.landings.pulls.decisions import asks_for_review, judged
from domo_train.landings.records import Landing
from tests.train.yard import project, request

PULL = PullRequest(1, "https://forge/1", PullState.OPEN, "candidate", "main", "", "", draft=False, mergeable=True)
BUILT = Landing(1, 1, 1, "head", Stage.CHECKING, "recipe", "base", "candidate", "tree", "patch")
OFFERED = replace(BUILT, offered=("older", "candidate"), described=True)
GREEN = replace(OFFERED, checks=(RequiredCheck(name="test", state="passed"),))
RULES = Rules(LandingWay.MERGE, required_checks=("test",))
WAITING = {"checks": (RequiredCheck(name="test", state="missing"),)}
ON_FORGE = {"branch": Branch("candidate", PULL), "rules": RULES, "reviews": Reviews()}
READY = Seen(True, "recipe", "base", screened=True, rehearsed=True, **ON_FORGE)
PASSED, FAILED, PENDING = (Check("test", CheckState(state), 5) for state in ("passed", "failed", "pending"))


def asked(settings=None, **fields):
    return request(project=project(**{"forge": "github", "check": None, **(settings or {})}), **fields)


def pull(commit="candidate", **fields):
    return {"branch": Branch(commit, replace(PULL, **fields))}


@pytest.mark.parametrize(
    ("landing", "wish", "seen", "move"),
    [
        ({}, {}, {}, Move.MERGE),
        ({}, {}, {"rules": Rules(LandingWay.PUSH)}, Move.PUBLISH),
        ({}, {}, {"rules": Rules(None, "Demand an up-to-date branch.")}, "up-to-date"),
        ({}, {}, {"base_commit": "newer"}, Move.BUILD),
        ({}, {}, {"base_commit": "newer", **pull("older")}, Move.BUILD),
        ({}, {}, pull("older"), Move.OFFER),
        ({}, {}, pull("older") | {"screened": False}, Move.SCREEN),
        ({}, {}, {"screened": False}, Move.SCREEN),
        (WAITING, {}, {"base_commit": None}, Move.WAIT),
        (WAITING, {}, pull(mergeable=False) | {"base_commit": None}, Move.FETCH),
        (WAITING, {}, pull(mergeable=False) | {"base_commit": "newer"}, Move.BUILD),
        (WAITING, {}, pull(mergeable=False), Move.WAIT),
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


def test_the_name_of_a_check_does_not_ask_for_a_review():
    assert asks_for_review("At least 1 approving review is required by reviewers with write access.")
    assert asks_for_review("Does not have enough approvals")
    assert not asks_for_review('Required status check "dependency-review" is expected.')


def test_a_commits_message_closes_nothing_and_skips_no_check():
    disarmed = {
        "Fixes #1, CLOSED: a/b#2, resolve\nGH-3": "Fixes issue #1, CLOSED: issue a/b#2, resolve\nissue GH-3",
        "reopens#4, fix https://forge/a/b/issues/5": "reopens issue #4, fix issue https://forge/a/b/issues/5",
        "[Skip CI] Tea [no ci]\n\nskip-checks: true": "(Skip CI) Tea (no ci)\n\n(skip-checks: true)",
    }
    assert {message: wording.without_commands(message) for message in disarmed} == disarmed
    harmless = "Fix the prefix #1 of @cache, as in https://forge/a/b/issues/5\n\nSigned-off-by: A <a@b>"
    assert wording.without_commands(harmless) == harmless
    assert "[skip ci]" not in wording.merge_message(asked(title="[skip ci] Tea"))


def test_titles_and_briefs_mention_nobody_and_close_nothing():
    live = "WIP: @team fixes #1, GH-2, !3, a/b#4 and https://forge/a/b/issues/5"
    wish = asked(title=live, briefs=[f"```\n{live}\n<img src=x>"], issue=9)
    title, body = wording.title(wish), wording.body(wish)
    assert re.findall(r"[@#!]\w+|GH-\d|://", f"{title} {body} {wording.merge_message(wish)}") == ["#9"]
    assert title.replace("\u2060", "") == f"Queue 1: {live}"
    assert "<img src=x>\n````\n\nCloses #9" in body
