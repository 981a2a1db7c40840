"""Agents, which are named configurations, and roles, which say what an agent may do."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints

from domo_contracts import limits
from domo_contracts.calls import ENGINE, GATEWAY, Call, Command
from domo_contracts.errors import Forbidden, InUse, NameTaken, NotFound
from domo_contracts.events import Event
from domo_contracts.values import AsSaved, ByName, Input, Line, Model, Name, Nothing, Page, Paging

DEFAULT_ROLE = "worker-external"


class Harness(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    COMMAND = "command"


class Lane(StrEnum):
    EXTERNAL = "external"
    INTERNAL = "internal"
    CONVERSATION = "conversation"
    CHECK = "check"


class Tool(StrEnum):
    """Each harness maps these to its own tools."""

    SHELL = "shell"
    READ = "read"
    EDIT = "edit"
    SKILLS = "skills"


def _base_url(value: str) -> str:
    url = urlsplit(value)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("must be an http:// or https:// URL")
    if url.username is not None:
        raise ValueError("must not hold a user or a password: put the key in `secrets`")
    return value.rstrip("/")


def _variable(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", value):
        raise ValueError("must be the name of an environment variable")
    if value in ("HOME", "PATH", "TMPDIR") or value.startswith("DOMO_"):
        raise ValueError("is set by the cage, and cannot hold a secret")
    return value


def _absolute(value: str) -> str:
    if not value.startswith("/"):
        raise ValueError("must be an absolute path")
    return value


Argument = Annotated[str, StringConstraints(max_length=limits.TEXT_CHARS), AsSaved]


class AgentSettings(Input):
    """In a change, only the fields that are sent change."""

    model: Line | None = None
    base_url: Annotated[Line, AfterValidator(_base_url)] | None = None
    """A model server that speaks the vendor's API."""
    command: Annotated[list[Argument], Field(min_length=1, max_length=200)] | None = None
    """What harness `command` executes. For `claude` and `codex`: the CLI, if it is not on the sandbox's PATH."""
    secrets: dict[Annotated[str, AfterValidator(_variable)], Name] = Field(default={}, max_length=50)
    """Environment variables, each with the name of the secret that it gets."""


class NewAgent(AgentSettings):
    name: Name
    harness: Harness


class Agent(Model):
    name: str
    harness: Harness
    model: str | None
    base_url: str | None
    command: list[str] | None
    secrets: dict[str, str]
    created_at: datetime


class RoleSettings(Input):
    lane: Literal[Lane.EXTERNAL, Lane.INTERNAL, Lane.CONVERSATION] = Lane.EXTERNAL
    tools: list[Tool] = Field(default=list(Tool), max_length=20)
    read_paths: list[Annotated[Line, AfterValidator(_absolute)]] = Field(default=[], max_length=100)
    """Folders that a run may read and execute besides the system's, such as a toolchain. Checks get them too."""
    ports: list[Annotated[int, Field(ge=1, le=65535)]] = Field(default=[], max_length=100)
    """TCP ports that a run may listen on and connect to besides the usual ones. Never the stack's own."""


class Role(Model):
    name: str
    lane: Lane
    tools: list[Tool]
    read_paths: list[str]
    ports: list[int]


class AgentSaved(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "agent.saved"
    agent: str


class AgentRemoved(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "agent.removed"
    agent: str


class RoleSaved(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "role.saved"
    role: Role


ADD_AGENT = Command(ENGINE, "agents.add", NewAgent, Agent, {GATEWAY}, (NameTaken, NotFound, Forbidden))
CHANGE_AGENT = Command(ENGINE, "agents.change", ByName[AgentSettings], Agent, {GATEWAY}, (NotFound, Forbidden))
REMOVE_AGENT = Command(ENGINE, "agents.remove", ByName[Nothing], Nothing, {GATEWAY}, (NotFound, InUse))
GET_AGENT = Call(ENGINE, "agents.get", ByName[Nothing], Agent, {GATEWAY}, (NotFound,))
LIST_AGENTS = Call(ENGINE, "agents.list", Paging, Page[Agent], {GATEWAY})

SAVE_ROLE = Command(ENGINE, "roles.save", ByName[RoleSettings], Role, {GATEWAY})
"""Creates the role, or changes the fields that are sent."""
LIST_ROLES = Call(ENGINE, "roles.list", Paging, Page[Role], {GATEWAY})
