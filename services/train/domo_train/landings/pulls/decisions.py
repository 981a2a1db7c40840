"""Decides the moves that only a landing by pull request makes. No I/O."""

import re
from collections.abc import Sequence

from domo_contracts.forges import LandingWay
from domo_contracts.landings import LandingRequest, RequiredCheck, RequiredState, Stage
from domo_train.forges.interface import Check, CheckState, PullRequest, PullState, Reviews, Rules
from domo_train.landings.moves import (
    ASIDE,
    Halt,
    Move,
    Seen,
    after_failure,
    is_guarded,
    is_resumed,
    needs_confirming,
    while_checking,
)
from domo_train.landings.records import Landing

_AWAITED = {Stage.OVERDUE: Move.AWAIT_WAIVER, Stage.REVIEWING: Move.AWAIT_REVIEW}
_ON = "Resume the queue to go on with a new pull request, or cancel it."


def after_others(landing: Landing, request: LandingRequest, seen: Seen) -> Move | Halt | None:
    """None unless somebody may have merged, closed or pushed to the pull request."""
    if seen.branch is None:
        # Also before a rebuild, which would take a merge by hand for work that the base had anyway.
        due = seen.base_commit is not None or (landing.stage in ASIDE and not request.paused)
        return Move.READ_PULL if due and landing.offered else None

    pull, base = seen.branch.pull, request.project.base
    if pull and pull.base == base and pull.state is PullState.MERGED:
        if not _holds_the_candidate(landing, pull):
            return Move.DROP_PULL
        return Move.RECORD_MERGE if seen.base_commit else Move.FETCH
    if pull and (pull.base != base or pull.state is PullState.CLOSED):
        what = "closed" if pull.base == base else f"turned to another branch than {base}"
        return Move.DROP_PULL if is_resumed(landing, request) else Halt(f"{pull.url} was {what}. {_ON}", passable=True)
    if seen.branch.commit and seen.branch.commit not in (landing.head, landing.candidate, *landing.offered):
        return Halt(
            f"Somebody else has pushed to {landing.branch}, and the train never overwrites their commits.\n"
            f"The branch is at {seen.branch.commit[:12]}. Merge it by hand; or save what you need of it, delete it and "
            "resume the queue; or cancel the queue, which leaves it as it is.",
            passable=True,
        )
    return None


def _holds_the_candidate(landing: Landing, pull: PullRequest) -> bool:
    """Otherwise it was merged as it stood before, and what is left of the work needs a pull request of its own."""
    return landing.is_offered and (pull.head == landing.candidate or pull.head not in landing.offered)


def is_conflicted(seen: Seen) -> bool:
    """GitHub starts no workflow for such a pull request, so its checks may never come."""
    return seen.branch is not None and seen.branch.pull is not None and seen.branch.pull.mergeable is False


def while_aside(landing: Landing, request: LandingRequest, seen: Seen) -> Move:
    """Overdue or in review. As soon as that is over, it queues for its turn."""
    if not request.project.by_pull_request:
        return Move.STAND_ASIDE
    if request.paused:
        return Move.WAIT
    move = towards_merge(landing, request, seen)
    if move is Move.READ_CHECKS or move is Move.READ_REVIEWS:
        return move
    return Move.WAIT if move is _AWAITED[landing.stage] else Move.STAND_ASIDE


def towards_merge(landing: Landing, request: LandingRequest, seen: Seen) -> Move | Halt | None:
    """None once the pull request may be merged."""
    if is_guarded(landing, request):
        return Move.ASK_OPERATOR
    if seen.branch is None:
        return Move.READ_PULL
    if seen.branch.commit != landing.candidate or not landing.is_offered:
        return Move.OFFER
    if seen.branch.pull is None or not landing.described:
        return Move.DESCRIBE
    if seen.rules is None:
        return Move.READ_CHECKS
    return _towards_green(landing, request, seen) or _towards_leave(
        landing, request, seen, seen.branch.pull, seen.rules
    )


def _towards_green(landing: Landing, request: LandingRequest, seen: Seen) -> Move | Halt | None:
    if not landing.checks and not request.project.no_ci:
        return Halt(
            "Neither the project nor the base's protection names a required check. Set the project's "
            "`required_checks`, or `no_ci` if the forge runs none."
        )
    if seen.failures:
        return after_failure(landing, request)
    if landing.status.unanswered:
        return Move.AWAIT_WAIVER if seen.overdue else while_checking(landing)
    return None


def _towards_leave(
    landing: Landing, request: LandingRequest, seen: Seen, pull: PullRequest, rules: Rules
) -> Move | Halt | None:
    if rules.way is None:
        return Halt(rules.remedy)
    if needs_confirming(landing, request):
        return Move.ASK_OPERATOR
    if pull.draft:
        return Halt(f"{pull.url} is marked as a draft. Mark it as ready, or cancel the queue.")
    if seen.reviews is None:
        return Move.READ_REVIEWS
    too_few = len(seen.reviews.approved_by) < (rules.required_reviews or 0)
    if too_few or seen.reviews.changes_requested_by or landing.unapproved == review_state(seen.reviews, request):
        return Move.AWAIT_REVIEW
    undecided = pull.head != landing.candidate or pull.mergeable is None
    return Move.AWAIT_FORGE if rules.way is LandingWay.MERGE and undecided and seen.patient else None


def review_state(reviews: Reviews, request: LandingRequest) -> str:
    """A merge that was refused for want of a review is tried again once this changes."""
    return " ".join([str(request.retries), *sorted(reviews.approved_by)])


def asks_for_review(said: str) -> bool:
    """Of a refusal. Rules that the token cannot read, such as a code owner's review, show only in these words."""
    # What it quotes is the name of a check, such as "dependency-review".
    return re.search(r"review|approv", re.sub(r'".*"', "", said), re.IGNORECASE) is not None


def judged(
    landing: Landing, request: LandingRequest, rules: Rules, reported: Sequence[Check], *, overdue: bool
) -> tuple[tuple[RequiredCheck, ...], tuple[Check, ...]]:
    """The state of each required name, and the reports that failed."""
    waiver = request.waived
    # A waiver outlasts a clean rebase, but on each commit the check first has its full time to report.
    waived = waiver.checks if overdue and waiver and waiver.patch == landing.patch else ()
    checks, failures = [], []
    for name in dict.fromkeys([*request.project.required_checks, *rules.required_checks]):
        reports = rules.reports(name, reported)
        # A failure that is being repeated stays listed until the new run begins.
        failed = [r for r in reports if r.state is CheckState.FAILED and (overdue or r.id not in landing.rerun)]
        open_ = [report for report in reports if report.state is not CheckState.PASSED]
        if failed:
            state = RequiredState.FAILED
        elif reports and not open_:
            state = RequiredState.PASSED
        elif name in waived:
            state = RequiredState.WAIVED
        else:
            state = RequiredState.PENDING if reports else RequiredState.MISSING
        url = next((report.url for report in (*failed, *open_, *reports)), None)
        checks.append(RequiredCheck(name=name, state=state, url=url if url and re.match("https?://", url) else None))
        failures += failed
    return tuple(checks), tuple(dict.fromkeys(failures))
