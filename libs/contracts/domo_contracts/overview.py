"""The installation as a whole: what every page shows of it, and what it has used."""

from datetime import date

from pydantic import Field

from domo_contracts.calls import ENGINE, GATEWAY, Call
from domo_contracts.runs import Usage
from domo_contracts.values import Input, Model, Nothing


class Glance(Model):
    seq: int
    """Of the feed's last event."""
    waiting: int
    """Open items in the inbox."""
    stopped: bool


class UsageQuery(Input):
    days: int = Field(default=14, ge=1, le=366)


class DailyUsage(Model):
    day: date
    project: str
    runs: int
    usage: Usage
    """The sum of what those runs reported."""


class UsageReport(Model):
    days: list[date]
    """Each day asked for, in UTC, ending with today."""
    items: list[DailyUsage]
    """By the day on which the runs began, and then by project. A day without a run has no item."""


GET_GLANCE = Call(ENGINE, "overview.glance", Nothing, Glance, {GATEWAY})
READ_USAGE = Call(ENGINE, "overview.usage", UsageQuery, UsageReport, {GATEWAY})
