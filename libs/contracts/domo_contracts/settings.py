"""The engine's settings that the operator changes while it runs: the stop switch and the slots."""

from typing import Annotated, ClassVar

from pydantic import Field

from domo_contracts.agents import Lane
from domo_contracts.calls import ENGINE, GATEWAY, Call, Command
from domo_contracts.events import Event
from domo_contracts.values import Input, Model, Nothing


class SettingsChange(Input):
    stopped: bool | None = None
    """The stop switch. While it is on, runs are stopped, none starts and nothing is pushed."""
    slots: dict[Lane, Annotated[int, Field(ge=0, le=1000)]] = Field(default={})
    """How many runs each of these lanes may have at once."""


class Settings(Model):
    stopped: bool
    slots: dict[Lane, int]
    running: dict[Lane, int]


class SettingsChanged(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "settings.changed"
    stopped: bool
    slots: dict[Lane, int]


GET_SETTINGS = Call(ENGINE, "settings.get", Nothing, Settings, {GATEWAY})
CHANGE_SETTINGS = Command(ENGINE, "settings.change", SettingsChange, Settings, {GATEWAY})
