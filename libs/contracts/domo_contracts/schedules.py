"""Cron schedules in a time zone: how they are written, and when they fire."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, StringConstraints

from domo_contracts.values import Trimmed

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = "five fields (minute, hour, day of month, month, day of week), as in '30 2 * * MON-FRI'"


def _schedule(value: str) -> str:
    value = _NICKNAMES.get(value.lower(), " ".join(value.split()))
    if value.count(" ") != 4:
        raise ValueError(f"must be {_FORM}, or one of {', '.join(_NICKNAMES)}")
    try:
        next(CronSim(value, datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise ValueError(f"{error}. It must be {_FORM}") from None
    except StopIteration:
        raise ValueError("names a day that never comes") from None
    return value


@cache
def _zones() -> dict[str, str]:
    # `localtime` would be the zone of whichever machine reads it.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(value: str) -> str:
    if zone := _zones().get(re.sub(r"\s+", "_", value.lower())):
        return zone
    raise ValueError("must be the IANA name of a time zone, such as 'Europe/Rome' or 'UTC'")


Schedule = Annotated[str, StringConstraints(min_length=1, max_length=500), Trimmed, AfterValidator(_schedule)]
Zone = Annotated[str, StringConstraints(min_length=1, max_length=100), Trimmed, AfterValidator(_zone)]


def times_after(moment: datetime, schedule: str, zone: str) -> Iterator[datetime]:
    """In UTC. A fixed time that a clock change skips fires right after it, and one that it repeats fires once."""
    for time in CronSim(schedule, moment.astimezone(ZoneInfo(zone))):
        # Within a repeated hour, cronsim can name a time of its first pass.
        if (time := time.astimezone(UTC)) > moment:
            yield time
