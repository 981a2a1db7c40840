"""What the proxy asks and reports, and the hosts of a project as the operator sees and changes them."""

from typing import ClassVar

from pydantic import Field

from domo_contracts.calls import EGRESS, ENGINE, GATEWAY, TRAIN, VAULT, Call, Command
from domo_contracts.errors import LimitReached, NotFound, Unauthorized
from domo_contracts.events import Event
from domo_contracts.hosts import Hosts
from domo_contracts.projects import Project
from domo_contracts.refused_hosts import Refusal, RefusedHost
from domo_contracts.values import ByName, Input, Model, Nothing, WithToken


class Permit(Model):
    """What a password opens at the proxy."""

    run: int | None = None
    """With the project. A device log-in has neither."""
    project: str | None = None
    hosts: list[str] = Field(default=[])
    server: str | None = None
    """`host:port` of a server that the operator has named, and that may therefore have any address."""


class Refusals(Model):
    run: int
    counts: list[tuple[Refusal, int]]
    """Since the last report."""


class Suggestion(Model):
    preset: str
    file: str
    """The one in the base that calls for it."""
    hosts: list[str]
    """Those of the preset that are not allowed yet."""


class HostsQuery(Input):
    wait: int = Field(default=10, ge=0, le=20)
    """Seconds to wait for the repository's first fetch, which the suggestions need."""


class ProjectHosts(Model):
    allowed: list[str]
    refused: list[RefusedHost]
    """In the last week, and still not allowed. The latest first."""
    suggested: list[Suggestion]
    problem: str | None
    """Why the repository could not be read for suggestions."""


class HostsChange(Input):
    allow: Hosts = Field(default=[])
    """Rules, or names of presets."""
    remove: Hosts = Field(default=[])


class PresetsQuery(Model):
    project: Project
    wait: int


class FoundPresets(Model):
    files: dict[str, str] = Field(default={})
    """By preset."""
    problem: str | None = None


class HostRefused(Event):
    """For the first time in this run."""

    source: ClassVar = ENGINE
    type: ClassVar = "host.refused"
    queue: int
    run: int
    host: str
    port: int


RUN_PERMIT = Call(ENGINE, "hosts.permit", WithToken[Nothing], Permit, {EGRESS}, (Unauthorized,), timeout=3)
DEVICE_PERMIT = Call(VAULT, "log_ins.permit", WithToken[Nothing], Permit, {EGRESS}, (Unauthorized,), timeout=3)
RECORD_REFUSALS = Command(ENGINE, "hosts.refused", Refusals, Nothing, {EGRESS})
"""Counts after the run's end too."""
GET_HOSTS = Call(ENGINE, "hosts.get", ByName[HostsQuery], ProjectHosts, {GATEWAY}, (NotFound,), timeout=35)
CHANGE_HOSTS = Command(ENGINE, "hosts.change", ByName[HostsChange], Project, {GATEWAY}, (NotFound, LimitReached))
FIND_PRESETS = Call(TRAIN, "repositories.presets", PresetsQuery, FoundPresets, {ENGINE}, timeout=30)
