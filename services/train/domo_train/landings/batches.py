"""Decides which landings share a check. No I/O.

In a batch each candidate is built on the one before, and the last is checked and pushed. So the base gets all of them
or none, and only a checked tree becomes its tip. When the check fails, all in it are suspects, and the first half goes
again: if that passes it lands, and if it fails the second half is cleared. Only a landing that fails alone is red.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from domo_contracts.landings import LandingRequest, Stage
from domo_contracts.projects import LandingMode
from domo_train.landings.candidates import recipe
from domo_train.landings.moves import needs_confirming
from domo_train.landings.records import Landing

Pair = tuple[Landing, LandingRequest]


def _is_batched(request: LandingRequest) -> bool:
    project = request.project
    return not project.by_pull_request and project.check is not None and not request.paused


def may_share(landing: Landing, request: LandingRequest) -> bool:
    """Of one with a candidate. The operator is asked only about work that has passed a check of its own."""
    return _is_batched(request) and landing.candidate is not None and not needs_confirming(landing, request)


def may_gather(landing: Landing, request: LandingRequest) -> bool:
    """Not if it has a check already. Nor after an obstacle, which may be its own and would then stop the others."""
    fresh = landing.stage is Stage.QUEUED and landing.check_run is None and landing.obstacle is None
    return fresh and may_share(landing, request)


def may_join(leader: Landing, landing: Landing, request: LandingRequest) -> bool:
    """As far as can be told before it is built."""
    approved = request.mode is LandingMode.AUTO or request.confirmed_patch is not None or request.head_confirmed
    # An obstacle that came after its own check, such as a refused push, would stop the whole batch.
    unobstructed = landing.obstacle is None or landing.check_run is None
    waiting = landing.stage is Stage.QUEUED and landing.suspect == leader.suspect
    return waiting and approved and unobstructed and _is_batched(request)


def size(leader: Landing, request: LandingRequest, others: int) -> int:
    """The most that the batch may hold, when that many others may join."""
    return min(request.project.batch_size, max(1, (others + 1) // 2) if leader.suspect else others + 1)


def is_intact(members: Sequence[Pair]) -> bool:
    """Whether these, the listed landings that claim one batch, are all of it and may still land together."""
    landings = [landing for landing, _ in members]
    if tuple(landing.queue for landing in landings) != landings[0].batch:
        return False
    chained = all(later.base_commit == earlier.candidate for earlier, later in pairwise(landings))
    return chained and all(may_share(*pair) and pair[0].recipe == recipe(pair[1]) for pair in members)


def released(landing: Landing) -> Landing:
    """On its own again. The batch's check says nothing about it, unless the batch may have been pushed."""
    check_run = landing.check_run if landing.push_begun else None
    return replace(landing, stage=Stage.QUEUED, batch=(), check_run=check_run)
