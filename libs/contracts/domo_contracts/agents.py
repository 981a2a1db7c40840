"""Agents, which are named configurations, and roles, which say what an agent may do."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints

from domo_contracts import limits
from domo_contracts.calls import AGORA, ENGINE, GATEWAY, VAULT, Call, Command
from domo_contracts.errors import Forbidden, InUse, NameTaken, NotFound
from domo_contracts.events import Event
from domo_contracts.values import AsSaved, ByName, Input, Line, Model, Name, Nothing, Page, Paging

DEFAULT_ROLE = "worker-external"
INTERNAL_ROLE = "worker-internal"
FREE_ROLE = "free"


class Harness(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    ACP = "acp"
    COMMAND = "command"
    REMOTE = "remote"
    """We do not start it. It holds a token, and books work through the door."""


class Preset(StrEnum):
    """An agent that harness `acp` knows how to start and configure."""

    HERMES = "hermes"
    OPENCODE = "opencode"
    GEMINI = "gemini"


class Lane(StrEnum):
    EXTERNAL = "external"
    INTERNAL = "internal"
    CONVERSATION = "conversation"
    CHECK = "check"
    FREE = "free"
    """Bookings, which hold no slot."""


class Tool(StrEnum):
    """Each harness maps these to its own tools."""

    SHELL = "shell"
    READ = "read"
    EDIT = "edit"
    SKILLS = "skills"
    QUEUES = "queues"
    """Reading the project's other queues, through the door."""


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
    is_proxy = value.upper() in ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    if is_proxy or value in ("HOME", "PATH", "TMPDIR") or value.startswith("DOMO_"):
        raise ValueError("is set by the cage, and cannot hold a secret")
    return value


def _absolute(value: str) -> str:
    if not value.startswith("/"):
        raise ValueError("must be an absolute path")
    return value


ReadPaths = Annotated[list[Annotated[Line, AfterValidator(_absolute)]], Field(max_length=100)]
Argument = Annotated[str, StringConstraints(max_length=limits.TEXT_CHARS), AsSaved]


class AgentSettings(Input):
    """In a change, only the fields that are sent change."""

    preset: Preset | None = None
    """For harness `acp`, which needs this or a `command`."""
    model: Line | None = None
    base_url: Annotated[Line, AfterValidator(_base_url)] | None = None
    """A model server that speaks the vendor's API."""
    command: Annotated[list[Argument], Field(min_length=1, max_length=200)] | None = None
    """What harness `command` or `acp` executes. Otherwise, and with a preset: the CLI, if it is not on the PATH."""
    secrets: dict[Annotated[str, AfterValidator(_variable)], Name] = Field(default={}, max_length=50)
    """Environment variables, each with the name of the secret that it gets."""
    projects: Annotated[list[Name], Field(max_length=limits.PAGE_ITEMS)] | None = None
    """For harness `remote`: those that it may see. Null or left out: all, later ones too."""


class NewAgent(AgentSettings):
    name: Name
    harness: Harness


class AgentHold(Model):
    """Why none of the agent's queues runs."""

    kind: Literal["quota", "sign_in"]
    detail: str
    until: datetime | None
    """When the vendor resets the quota, and the queues go on by themselves."""


class Agent(Model):
    name: str
    harness: Harness
    preset: Preset | None = None
    model: str | None
    base_url: str | None
    command: list[str] | None
    secrets: dict[str, str]
    exposure: str | None = None
    """Which of those its workers can read, in words."""
    hold: AgentHold | None = None
    created_at: datetime
    projects: list[str] | None = None
    """With the two below, only of a remote agent. Null: it sees every project."""
    revoked: bool = False
    seen_at: datetime | None = None
    """When its token was last used, to half a minute."""


class TokenWish(Model):
    replace: bool
    """Otherwise only an agent that never had a token gets one."""


class AgentWithToken(Agent):
    token: Annotated[str | None, Field(repr=False)] = None
    """A remote agent's. It is shown only this once."""
    snippet: Annotated[str | None, Field(repr=False)] = None
    """Shell lines, with the token, to paste on the agent's machine."""


class RoleSettings(Input):
    lane: Literal[Lane.EXTERNAL, Lane.INTERNAL, Lane.CONVERSATION] = Lane.EXTERNAL
    tools: list[Tool] = Field(default=[Tool.SHELL, Tool.READ, Tool.EDIT, Tool.SKILLS], max_length=20)
    """Without `shell` and `edit`, the cage makes the checkout read-only."""
    read_paths: ReadPaths = Field(default=[])
    """Folders that a run may read and execute besides the system's, such as a toolchain. Checks get them too."""
    ports: list[Annotated[int, Field(ge=1, le=65535)]] = Field(default=[], max_length=100)
    """Ports of the sandbox's loopback that a run may connect to, or listen on if they are free. Never the stack's."""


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


class AgentTokenIssued(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "agent.token_issued"
    agent: str


class AgentTokenRevoked(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "agent.token_revoked"
    agent: str


class AgentHeld(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "agent.held"
    agent: str
    hold: AgentHold


class AgentReleased(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "agent.released"
    agent: str


class RoleSaved(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "role.saved"
    role: Role


ADD_AGENT = Command(ENGINE, "agents.add", NewAgent, Agent, {GATEWAY}, (NameTaken, NotFound, Forbidden))
CHANGE_AGENT = Command(
    ENGINE, "agents.change", ByName[AgentSettings], Agent, {GATEWAY, VAULT}, (NotFound, Forbidden, InUse)
)
REMOVE_AGENT = Command(ENGINE, "agents.remove", ByName[Nothing], Nothing, {GATEWAY}, (NotFound, InUse))
RESUME_AGENT = Command(ENGINE, "agents.resume", ByName[Nothing], Agent, {GATEWAY}, (NotFound,))
"""Lifts its hold, so that its queues try again."""
ISSUE_TOKEN = Call(ENGINE, "agents.token", ByName[TokenWish], AgentWithToken, {GATEWAY}, (NotFound, Forbidden))
REVOKE_AGENT = Command(ENGINE, "agents.revoke", ByName[Nothing], Nothing, {GATEWAY}, (NotFound, Forbidden))
GET_AGENT = Call(ENGINE, "agents.get", ByName[Nothing], Agent, {GATEWAY, VAULT}, (NotFound,))
LIST_AGENTS = Call(ENGINE, "agents.list", Paging, Page[Agent], {GATEWAY, AGORA})

SAVE_ROLE = Command(ENGINE, "roles.save", ByName[RoleSettings], Role, {GATEWAY})
"""Creates the role, or changes the fields that are sent."""
LIST_ROLES = Call(ENGINE, "roles.list", Paging, Page[Role], {GATEWAY})
