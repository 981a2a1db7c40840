import itertools
from dataclasses import replace

import pytest

from domo_contracts.landings import CheckResult, Stage
from domo_train.landings.decisions import next_move
from domo_train.landings.moves import FINAL, Move, Seen
from domo_train.landings.records import Landing
from tests.train.yard import project, request

BUILT = Landing(1, 1, 1, "head", recipe="recipe", base_commit="base", candidate="candidate", patch="patch")
PASSED, FAILED, RUNNING = (CheckResult(run=1, passed=passed) for passed in (True, False, None))


@pytest.mark.parametrize(
    ("stage", "asked", "seen", "move"),
    [
        (Stage.QUEUED, {}, {}, Move.FETCH),
        (Stage.QUEUED, {}, {"turn": False}, Move.WAIT),
        (Stage.QUEUED, {}, {"base_commit": "newer"}, Move.BUILD),
        (Stage.QUEUED, {}, {"base_commit": "base", "recipe": "another"}, Move.BUILD),
        (Stage.QUEUED, {}, {"base_commit": "base", "check": RUNNING}, Move.AWAIT_CHECK),
        (Stage.CHECKING, {}, {}, Move.ASK_FOR_CHECK),
        (Stage.CHECKING, {}, {"check": RUNNING}, Move.WAIT),
        (Stage.CHECKING, {}, {"check": FAILED}, Move.TURN_RED),
        (Stage.CHECKING, {"paused": True}, {}, Move.STAND_ASIDE),
        (Stage.CHECKING, {"mode": "confirm"}, {"check": PASSED}, Move.ASK_OPERATOR),
        (Stage.CHECKING, {}, {"check": PASSED, "base_commit": "base"}, Move.SCREEN),
        (Stage.CHECKING, {}, {"check": PASSED, "base_commit": "base", "screened": True}, Move.REHEARSE),
        (Stage.CONFIRMING, {"mode": "confirm", "confirmed_patch": "older"}, {"base_commit": "newer"}, Move.WAIT),
        (Stage.CONFIRMING, {"mode": "confirm", "confirmed_patch": "patch"}, {}, Move.STAND_ASIDE),
        (Stage.PUSHING, {"paused": True}, {"turn": False}, Move.FETCH),
        (Stage.PUSHING, {"paused": True}, {"base_commit": "newer", "landed_as": "candidate"}, Move.RECORD_LANDED),
    ],
)
def test_next_move(stage, asked, seen, move):
    landing = replace(BUILT, stage=stage, push_begun=stage is Stage.PUSHING)
    assert next_move(landing, request(**asked), Seen(**{"turn": True, "recipe": "recipe", **seen})) is move


def test_no_facts_lead_to_a_push_that_was_not_checked_and_confirmed_as_required():
    pushes = 0
    for stage, command, mode, confirmed, paused, base, check, screened in itertools.product(
        Stage,
        ("make test", None),
        ("auto", "confirm"),
        (None, "older", "patch"),
        (False, True),
        (None, "base", "newer"),
        (None, PASSED, FAILED, RUNNING),
        (False, True),
    ):
        asked = request(project=project(check=command), mode=mode, confirmed_patch=confirmed, paused=paused)
        seen = Seen(True, "recipe", base, screened=screened, check=check, rehearsed=True)
        move = next_move(replace(BUILT, stage=stage), asked, seen)
        if move is Move.ASK_OPERATOR:
            assert check is PASSED or command is None
        if move is Move.PUBLISH:
            pushes += 1
            assert screened or stage is Stage.PUSHING
            assert (base, paused, stage in FINAL) == ("base", False, False)
            assert check is PASSED or command is None
            assert confirmed == "patch" or (mode == "auto" and command)
    assert pushes
