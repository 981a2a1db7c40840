"""Projects: a git repository, its base branch, its commands and how its work lands."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from domo_contracts import limits, resources
from domo_contracts.agents import ReadPaths
from domo_contracts.calls import ENGINE, GATEWAY, TRAIN, Call, Command
from domo_contracts.errors import (
    Forbidden,
    InUse,
    NameTaken,
    NotFound,
    RateLimited,
    RepositoryUnusable,
    VaultLocked,
    WrongState,
)
from domo_contracts.events import Event
from domo_contracts.forges import ForgeAccess, ForgeKind, ForgeReport
from domo_contracts.hosts import Hosts
from domo_contracts.resources import Megabytes, Processes
from domo_contracts.toolchains import Caches
from domo_contracts.values import (
    CONTROLS,
    ByName,
    Input,
    Line,
    Lowered,
    Model,
    Name,
    Nothing,
    Page,
    Paging,
    Trimmed,
    for_a_shell,
)


class LandingMode(StrEnum):
    CONFIRM = "confirm"
    AUTO = "auto"


class MergeMethod(StrEnum):
    REBASE = "rebase"
    SQUASH = "squash"


def _author(value: str) -> str:
    if not re.fullmatch(r"[^<>]*[^<>\s] <[^<>\s]+>", value):
        raise ValueError("must look like 'Name <address>'")
    return value


def _repo(value: str) -> str:
    # A user name alone is a token too, as forges hand them out, except in an SSH URL.
    if re.match(r"(?i)https?://[^/]*@|[a-z+]+://[^/@]*:[^/@]*@", value):
        raise ValueError("must not hold a user or a password: store the token as a secret, and name it in `credential`")
    return value


def _file_path(value: str) -> str:
    parts = [part for part in value.split("/") if part not in ("", ".")]
    if not parts or value.startswith(("/", "~")) or value.endswith("/") or ".." in parts:
        raise ValueError("must be the path of a file from the repository's root, such as .env or config/local.yml")
    if any(part.lower() in (".git", ".gitattributes", ".gitignore", ".gitmodules") for part in parts):
        raise ValueError("must not be one of git's own files")
    if re.search(r"[*?\[\\\t]", value) or CONTROLS.search(value):
        raise ValueError("must not hold a control character, or any of * ? [ \\")
    return "/".join(parts)


def _files(value: object, validate: ValidatorFunctionWrapHandler) -> dict[str, str]:
    files: dict[str, str] = validate(value)
    if isinstance(value, dict) and len(files) < len(value):
        raise ValueError("must name each path once")
    if any(inner.startswith(f"{outer}/") for inner in files for outer in files):
        raise ValueError("must not name one path both as a file and as a folder")
    return files


def _forge_url(value: str) -> str:
    if not re.fullmatch(r"(?i)https?://[^\s/?#@]+(/[^\s?#]*)?", value):
        raise ValueError("must be an address such as https://git.example.com/api/v1, with no user or password")
    return value.rstrip("/")


def _pattern(value: str) -> str:
    parts = [part for part in value.split("/") if part not in ("", ".")]
    if not parts or ".." in parts or value.startswith(("!", ":")) or CONTROLS.search(value):
        raise ValueError("must be a path or a pattern from the repository's root, such as .github/workflows or **/*.tf")
    return "/".join(parts)


def _pair(names: list[str]) -> list[str]:
    if names and not len(names) == len(set(names)) == 2:
        raise ValueError("must name two different agents, or none")
    return names


def _as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _each_once(values: list[str]) -> list[str]:
    return list(dict.fromkeys(values))


FilePath = Annotated[Line, Field(max_length=255), AfterValidator(_file_path)]
Files = Annotated[dict[FilePath, Name], Field(max_length=limits.SUPPLIED_FILES), WrapValidator(_files)]
Repo = Annotated[Line, AfterValidator(_repo)]
Author = Annotated[Line, AfterValidator(_author)]
ShellCommand = Annotated[
    Annotated[str, StringConstraints(max_length=limits.TEXT_CHARS), Trimmed] | None,
    AfterValidator(lambda command: for_a_shell(command) if command else None),
]
MinDocs = Annotated[list[Name], Field(max_length=20), AfterValidator(_each_once)]
CommandSeconds = Annotated[int, Field(ge=1, le=24 * 3600)]
Label = Annotated[Line, Field(max_length=255)]
CheckNames = Annotated[list[Label], Field(max_length=limits.REQUIRED_CHECKS), AfterValidator(_each_once)]
Patterns = Annotated[
    list[Annotated[Label, AfterValidator(_pattern)]],
    Field(max_length=limits.PROTECTED_PATHS),
    AfterValidator(_each_once),
]
Auditors = Annotated[list[Name], Field(max_length=2), AfterValidator(_pair)]

CI_PATHS = [".github/workflows", ".github/actions", ".gitea/workflows", ".forgejo/workflows", ".gitlab-ci.yml"]


class ProjectSettings(Input):
    base: Line | None = None
    """The branch that work lands on. Default: the remote's default branch."""
    credential: Name | None = None
    """The secret that holds a token for HTTPS, or a private key for SSH."""
    setup: ShellCommand = None
    """Runs once in each new workspace, in the cage."""
    check: ShellCommand = None
    """Must exit 0, in the cage, on the very tree that lands."""
    command_seconds: CommandSeconds = 3600
    """The time limit of `setup`, and of `check`."""
    min_docs: MinDocs = Field(default=["plan", "roadmap", "progress"])
    """The documents that must have text before a queue closes."""
    landing: LandingMode = LandingMode.CONFIRM
    merge: MergeMethod = MergeMethod.REBASE
    author: Author | None = None
    """`Name <address>` for the commits that land. Default: as the agent made them."""
    files: Files = Field(default={})
    """Untracked files, such as `.env`, each with the secret that holds its text. Runs get them, and they never land."""
    forge: Annotated[ForgeKind, Lowered] | None = None
    """Work lands by pull request there, or with `none` by a plain push. Default: `github` for GitHub, else `none`."""
    forge_url: Annotated[Line, AfterValidator(_forge_url)] | None = None
    """The address of the forge's API. Default: the usual one on the repository's host."""
    forge_credential: Name | None = None
    """The secret for the forge's API, where `credential` is an SSH key. Default: `credential`."""
    forge_app: Annotated[Name, BeforeValidator(_as_text)] | None = None
    """A GitHub App's id or client id. The secret then holds the App's private key, not a token."""
    required_checks: CheckNames = Field(default=[])
    """The forge's checks that must pass, besides those that the base's protection demands."""
    no_ci: bool = False
    """The forge runs no checks for this repository, so a pull request need not wait for any."""
    checks_seconds: CommandSeconds = 3600
    """How long the forge's checks may take before you are asked about them."""
    retry_flaky: bool = False
    """A check that fails is run once more before the work goes back to its agent."""
    protected_paths: Patterns = Field(default=CI_PATHS)
    """A change to these is not pushed until you confirm it. Each is a file, a folder or a glob, from the root."""
    batch_size: Annotated[int, Field(ge=1, le=limits.BATCH_QUEUES)] = 16
    """How many ready queues are checked together, where work lands by a plain push."""
    intake_label: Label | None = None
    """The forge's open issues with this label become proposals."""
    audit: bool = False
    """An ordinary queue must pass the discovery audit before it lands."""
    auditors: Auditors = Field(default=[])
    """The two agents that audit. Default: a Claude Code agent and a Codex agent."""
    hosts: Hosts = Field(default=[])
    """What its runs may reach, besides the agent's own vendor."""
    read_paths: ReadPaths = Field(default=[])
    """What its runs may read and execute, besides the system and the role's paths."""
    caches: Caches = Field(default=[])
    """Folders in the worker's home that outlast a workspace, such as `.cache/uv`."""
    unix_sockets: bool = False
    """Its runs may open Unix sockets even where the kernel cannot keep them from the machine's own."""
    memory_mb: Megabytes = resources.MEMORY_MB
    """The memory of one run."""
    processes: Processes = resources.PROCESSES
    """The processes and threads of one run."""
    disk_mb: Megabytes = resources.DISK_MB
    """The size of one workspace."""
    output_mb: Megabytes = resources.OUTPUT_MB
    """What one run may print."""


class NewProject(ProjectSettings):
    name: Name
    repo: Repo
    """A URL, or an absolute path on the train's machine."""


class ProjectChange(ProjectSettings):
    """Only the fields that are sent change."""

    repo: Repo | None = None


class Project(Model):
    id: int
    """Never reused, unlike the name. Repositories and caches on disk go by it."""
    name: str
    repo: str
    base: str
    credential: str | None
    setup: str | None
    check: str | None
    command_seconds: int
    min_docs: list[str]
    landing: LandingMode
    merge: MergeMethod
    author: str | None
    files: dict[str, str] = Field(default={})
    forge: ForgeKind = ForgeKind.NONE
    forge_url: str | None = None
    forge_credential: str | None = None
    forge_app: str | None = None
    required_checks: list[str] = Field(default=[])
    no_ci: bool = False
    checks_seconds: int = 3600
    retry_flaky: bool = False
    protected_paths: list[str] = Field(default=CI_PATHS)
    batch_size: int = 16
    intake_label: str | None = None
    audit: bool = False
    auditors: list[str] = Field(default=[])
    hosts: list[str] = Field(default=[])
    read_paths: list[str] = Field(default=[])
    caches: list[str] = Field(default=[])
    unix_sockets: bool = False
    memory_mb: int = resources.MEMORY_MB
    processes: int = resources.PROCESSES
    disk_mb: int = resources.DISK_MB
    output_mb: int = resources.OUTPUT_MB
    created_at: datetime

    @property
    def by_pull_request(self) -> bool:
        return self.forge is not ForgeKind.NONE

    @property
    def is_checked(self) -> bool:
        """By its own command, or by its forge's CI."""
        return self.check is not None or (self.by_pull_request and (bool(self.required_checks) or not self.no_ci))

    @property
    def forge_access(self) -> ForgeAccess | None:
        if not self.by_pull_request:
            return None
        secret = self.forge_credential or self.credential
        return ForgeAccess(repo=self.repo, kind=self.forge, url=self.forge_url, secret=secret, app=self.forge_app)


class ProjectChanged(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "project.changed"
    project: str
    fields: list[str]


class ProjectAdded(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "project.added"
    project: str


class ProjectRemoved(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "project.removed"
    project: str


_PROBING = (NotFound, Forbidden, RepositoryUnusable, VaultLocked, RateLimited)

ADD_PROJECT = Command(ENGINE, "projects.add", NewProject, Project, {GATEWAY}, (NameTaken, *_PROBING), timeout=68)
CHANGE_PROJECT = Command(
    ENGINE, "projects.change", ByName[ProjectChange], Project, {GATEWAY}, (InUse, *_PROBING), timeout=68
)
REMOVE_PROJECT = Command(ENGINE, "projects.remove", ByName[Nothing], Nothing, {GATEWAY}, (NotFound, InUse))
CLEAR_CACHES = Command(ENGINE, "projects.clear_caches", ByName[Nothing], Nothing, {GATEWAY}, (NotFound,))
GET_FORGE_REPORT = Call(
    ENGINE, "projects.forge", ByName[Nothing], ForgeReport, {GATEWAY}, (WrongState, *_PROBING), timeout=30
)
GET_PROJECT = Call(ENGINE, "projects.get", ByName[Nothing], Project, {GATEWAY, TRAIN}, (NotFound,))
LIST_PROJECTS = Call(ENGINE, "projects.list", Paging, Page[Project], {GATEWAY})
