"""Sandboxes as the operator sees them, and the verbs for taking one out of service."""

from datetime import datetime
from typing import ClassVar

from domo_contracts.calls import ENGINE, GATEWAY, Call, Command
from domo_contracts.errors import NotFound
from domo_contracts.events import Event
from domo_contracts.orders import Cage
from domo_contracts.values import ByName, Model, Nothing, Page, Paging


class Sandbox(Model):
    name: str
    cage: Cage
    joined_at: datetime
    seen_at: datetime
    online: bool
    """It has asked for work, or renewed a lease, lately."""
    draining: bool
    """It finishes the queues whose workspaces it has, and takes nothing new."""
    free_mb: int | None
    short_of_space: bool
    """It is below `min_free_mb`, and starts no run."""
    queues: int
    """The queues, not closed, whose workspaces it has."""
    running: int


class SandboxJoined(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "sandbox.joined"
    sandbox: str


class SandboxChanged(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "sandbox.changed"
    sandbox: str
    draining: bool


class SandboxRemoved(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "sandbox.removed"
    sandbox: str
    why: str


LIST_SANDBOXES = Call(ENGINE, "sandboxes.list", Paging, Page[Sandbox], {GATEWAY})
DRAIN_SANDBOX = Command(ENGINE, "sandboxes.drain", ByName[Nothing], Sandbox, {GATEWAY}, (NotFound,))
RESUME_SANDBOX = Command(ENGINE, "sandboxes.resume", ByName[Nothing], Sandbox, {GATEWAY}, (NotFound,))
REMOVE_SANDBOX = Command(ENGINE, "sandboxes.remove", ByName[Nothing], Nothing, {GATEWAY}, (NotFound,))
"""Its queues go on elsewhere, from the commits that the train holds, each in a new session."""
