"""The engine's settings that the operator changes while it runs: the stop switch, slots, clocks and disk care."""

from typing import Annotated, ClassVar

from pydantic import ConfigDict, Field

from domo_contracts.agents import Lane
from domo_contracts.budgets import Budget, Spent
from domo_contracts.calls import ENGINE, GATEWAY, Call, Command
from domo_contracts.events import Event
from domo_contracts.values import Input, Nothing

Slots = Annotated[int, Field(ge=0, le=1000)]
Clock = Annotated[int, Field(ge=1, le=7 * 24 * 3600)]


class SettingsChange(Input):
    """Only the fields that are sent change."""

    stopped: bool = False
    """The stop switch. While it is on, runs are stopped, none starts and nothing is pushed."""
    external_slots: Slots = 2
    """How many runs this lane may have at once."""
    internal_slots: Slots = 2
    conversation_slots: Slots = 2
    check_slots: Slots = 2
    silence_seconds: Clock = 900
    """How long an agent may go without output or a note. The clock waits while a tool call runs."""
    step_seconds: Clock = 4 * 3600
    """How long an agent may work on one step, over all its runs."""
    retry_seconds: float = Field(default=15, gt=0, le=3600)
    """The wait after the model's server was unavailable. It doubles with each try."""
    daily_budget: Budget = Budget()
    """For all queues together, by the day in UTC."""
    retention_days: int = Field(default=14, ge=0, le=3650)
    """How long the workspace of a closed queue is kept."""
    min_free_mb: int = Field(default=1024, ge=0, le=10**9)
    """A sandbox with less free space starts no run."""

    @property
    def slots(self) -> dict[Lane, int]:
        return {lane: getattr(self, f"{lane}_slots") for lane in Lane if lane != Lane.FREE}


class Settings(SettingsChange):
    """The settings, and how much of them is in use."""

    model_config = ConfigDict(extra="ignore")

    running: dict[Lane, int]
    spent_today: Spent = Spent()


class SettingsChanged(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "settings.changed"
    stopped: bool
    fields: list[str]


GET_SETTINGS = Call(ENGINE, "settings.get", Nothing, Settings, {GATEWAY})
CHANGE_SETTINGS = Command(ENGINE, "settings.change", SettingsChange, Settings, {GATEWAY})
