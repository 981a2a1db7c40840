"""A CLI's session over several runs."""

import re
from typing import TypeVar

from domo_contracts.orders import Session
from domo_contracts.runs import EndCause, Usage
from domo_sandbox.harnesses.driver import RunRefused

Count = TypeVar("Count", int, float)


def resumable_id(session: Session) -> str:
    """Both CLIs take anything but a UUID for a name to search for, and Codex then silently starts afresh."""
    if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", session.id):
        raise RunRefused(EndCause.SESSION_LOST, "The session's id is not a UUID. The work can go on in a new session.")
    return session.id


def account(before: Session | None, session_id: str | None, totals: Usage | None) -> tuple[Usage, Session | None]:
    """The run's own usage and the session as it now stands, given the totals that the CLI reported, if it did."""
    if session_id is None:
        return Usage(), before
    earlier = before.totals if before and before.id == session_id else Usage()
    if totals is None:
        return Usage(), Session(id=session_id, totals=earlier)
    if (totals.input_tokens or 0) < (earlier.input_tokens or 0):
        earlier = Usage()  # The CLI has lost count, and begun again with this run.
    cost = _rise(earlier.cost_usd, totals.cost_usd)
    usage = Usage(
        input_tokens=_rise(earlier.input_tokens, totals.input_tokens),
        cached_tokens=_rise(earlier.cached_tokens, totals.cached_tokens),
        output_tokens=_rise(earlier.output_tokens, totals.output_tokens),
        cost_usd=cost and round(cost, 9),
    )
    return usage, Session(id=session_id, totals=totals)


def _rise(earlier: Count | None, now: Count | None) -> Count | None:
    return None if now is None or now < (earlier or 0) else now - (earlier or 0)
