"""A daily time fires exactly once a day, on the days when the clocks change too."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from domo_contracts.schedules import times_after

CHANGES = [
    ("Europe/Rome", datetime(2027, 3, 28, 1, tzinfo=UTC)),
    ("Europe/Rome", datetime(2027, 10, 31, 1, tzinfo=UTC)),
    ("America/New_York", datetime(2027, 3, 14, 7, tzinfo=UTC)),
    ("America/New_York", datetime(2027, 11, 7, 6, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2027, 4, 3, 15, tzinfo=UTC)),
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(CHANGES), st.integers(0, 4), st.sampled_from([0, 15, 30, 59]), st.integers(0, 7200))
def test_a_daily_time_fires_once_a_day_however_late_the_engine_is(change, hour, minute, late):
    zone, moment = change
    now, days = moment - timedelta(days=2, hours=12), []
    for _ in range(5):
        due = next(times_after(now, f"{minute} {hour} * * *", zone))
        assert due > now
        days.append(due.astimezone(ZoneInfo(zone)).date())
        now = due + timedelta(seconds=late)
    assert {later - earlier for earlier, later in pairwise(days)} == {timedelta(days=1)}


def test_a_frequent_schedule_keeps_its_pace_through_a_clock_change():
    for zone, moment in CHANGES:
        times = [moment - timedelta(hours=2)]
        for _ in range(16):
            times.append(next(times_after(times[-1], "*/15 * * * *", zone)))
        assert {later - earlier for earlier, later in pairwise(times)} == {timedelta(minutes=15)}
