"""The moves that read what the forge's checks and reviewers say of a pull request."""

from datetime import UTC, datetime, timedelta

from domo_contracts.landings import Stage
from domo_contracts.values import clipped, storable
from domo_train.landings.pulls.decisions import judged
from domo_train.landings.screening import Secrets
from domo_train.landings.trip import Trip

_LOGS = 3
_LOG_CHARS = 10_000


def _deadline(trip: Trip) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=trip.project.checks_seconds)


async def read_checks(trip: Trip) -> None:
    landing = trip.landing
    assert landing.candidate
    deadline = landing.deadline or _deadline(trip)
    overdue = datetime.now(UTC) >= deadline
    async with trip.forge() as forge:
        rules = await forge.rules(trip.project.base)
        # Some tokens may not read checks, which does no harm where none is required.
        reported = (
            await forge.checks(landing.candidate) if trip.project.required_checks or rules.required_checks else []
        )
    checks, failures = judged(landing, trip.request, rules, reported, overdue=overdue)
    trip.see(rules=rules, failures=failures, overdue=overdue)
    # It got this far, so whatever once halted it is gone. An old resume must not pass the next halt.
    await trip.note(checks=checks, deadline=deadline, halted_at=None)


async def read_reviews(trip: Trip) -> None:
    assert trip.landing.pull
    async with trip.forge() as forge:
        trip.see(reviews=await forge.reviews(trip.landing.pull.number))


async def rerun(trip: Trip) -> bool:
    """Whether the forge repeats all that failed. That spares the other checks, and approvals, a new commit."""
    async with trip.forge() as forge:
        for check in trip.seen.failures:
            if not await forge.rerun(check):
                return False
    ids = tuple(check.id for check in trip.seen.failures)
    await trip.move_to(Stage.CHECKING, retried=True, rerun=ids, deadline=_deadline(trip))
    trip.see(rules=None, failures=())
    return True


async def failure_log(trip: Trip) -> str:
    """For the agent, which has no token to read it with."""
    secrets = await Secrets.of(trip.train, trip.project)
    async with trip.forge() as forge:
        logs = [f"== {check.name} ==\n{await forge.log(check)}" for check in trip.seen.failures[:_LOGS]]
    return "\n\n".join(clipped(secrets.redact(storable(log)), _LOG_CHARS) for log in logs)
