"""The train's repositories: one for each project, with the base and every queue's commits.

Git itself moves over HTTP. The door passes `/git/{project}.git/...` on to the train unchanged, with a sandbox's
ticket or a free agent's token as the password, and the train asks the engine what that may do.
"""

from enum import StrEnum

from pydantic import Field

from domo_contracts import limits
from domo_contracts.calls import ENGINE, GATEWAY, SANDBOX, TRAIN, Call
from domo_contracts.errors import Forbidden, NotFound, RateLimited, RepositoryUnusable, Unauthorized, VaultLocked
from domo_contracts.forges import ForgeAccess, ForgeReport
from domo_contracts.projects import Project
from domo_contracts.values import GitPath, Model, Nothing, Paging, WithToken

PUSH_BYTES_READ = 4 * limits.PACK_BYTES
"""Git hears why a push is refused only once it has sent all of it, so this much is read and thrown away."""
DOOR_ORIGIN = "X-Door-Origin"
"""The door tells the train in this header how the client reached it. Git LFS wants whole addresses in its answers."""
DOOR_TLS_URL = "X-Door-Tls-Url"
"""And in this one its public address, if that is HTTPS. A proxy may hide both the scheme and the host."""


def base_ref(base: str) -> str:
    return f"refs/heads/{base}"


def queue_ref(queue: int, workspace: str = "") -> str:
    """The branch of the queue's own workspace, or of the one that is named."""
    return f"refs/workspaces/{queue}/{workspace}" if workspace else f"refs/queues/{queue}"


def work_ref(queue: int, commit: str) -> str:
    """A commit that Agora has had reviewed, checked or audited."""
    return f"refs/works/{queue}/{commit}"


def queue_branch(queue: int) -> str:
    return f"domo/{queue}"


def candidate_ref(queue: int) -> str:
    return f"refs/candidates/{queue}"


class Remote(Model):
    repo: str
    base: str | None
    credential: str | None
    forge_access: ForgeAccess | None = None
    """If that names a GitHub App, git logs in with the App's token."""


class ForgeQuery(Model):
    remote: Remote
    base: str
    required_checks: list[str]
    no_ci: bool
    intake_label: str | None


class Probed(Model):
    base: str


class SampleRemote(Model):
    repo: str


class GrantQuery(Model):
    project: str | None = None
    """The one that the URL names. A ticket is for one project, and needs none."""


class Grant(Model):
    project: Project
    read: list[str] = Field(default=[])
    """The refs that a ticket may fetch. No other is shown or served."""
    write: str | None = None
    """The one ref that a ticket may push. It may be forced, since an agent may rebase."""
    booked: list[int] | None = None
    """For a free agent: the queues that it holds now. It reads the base, and reads and writes these as `domo/N`."""


class CommitQuery(Model):
    project_id: int
    queue: int
    workspace: str = ""
    commit: str | None
    """It may be abbreviated. None for whatever the queue's ref points at."""
    paths: list[str]


class CommitFacts(Model):
    held: bool
    """The queue's ref points at the commit."""
    missing: list[str]
    """Those of the paths that are neither a file nor a folder in it."""
    head: str | None = None
    """What the queue's ref points at. None if nothing was ever pushed."""
    start: str | None = None
    """Until then, the commit of the base at which free agents see the branch. Git finds no need to push that one."""


class Submodule(Model):
    parent: str
    """The path of the submodule that holds it, or `.`."""
    path: str
    """Within the parent."""
    name: str
    commit: str
    key: str
    """The door serves it at `/git/{project}.git/modules/{key}`."""


class Submodules(Model):
    items: list[Submodule]
    """Each comes after its parent."""
    problems: list[str]
    """Why others are left out."""


class OfCommit(Model):
    commit: str


class DiffQuery(Paging):
    path: GitPath | None = None
    """Only this file."""


class DiffRequest(Model):
    project: Project
    queue: int
    head: str
    query: DiffQuery


class Change(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    DELETED = "deleted"
    RENAMED = "renamed"


class FileDiff(Model):
    path: str
    old_path: str | None
    change: Change
    additions: int
    deletions: int
    binary: bool
    patch: str
    truncated: bool
    """The patch is cut at the limit."""


class Diff(Model):
    """The landing's candidate against its base, if this head has one; else the head against where it forked."""

    base_commit: str
    commit: str
    """Pass it to `land`, to confirm just what was read."""
    files: int
    additions: int
    deletions: int
    items: list[FileDiff]
    next: str | None


_REMOTE = (RepositoryUnusable, VaultLocked, NotFound, Forbidden)

PROBE_REMOTE = Call(TRAIN, "repositories.probe", Remote, Probed, {ENGINE}, _REMOTE, timeout=40)
"""Checks that the remote answers and has the base, without fetching it."""
INSPECT_FORGE = Call(
    TRAIN, "repositories.forge", ForgeQuery, ForgeReport, {ENGINE}, (*_REMOTE, RateLimited), timeout=25
)
"""Tests the token for all that the train needs."""
REFRESH_BASE = Call(
    TRAIN, "repositories.refresh", WithToken[Nothing], Nothing, {SANDBOX}, (Unauthorized, *_REMOTE), timeout=1800
)
"""Fetches the base of the ticket's project from its remote. A sandbox asks before it makes a queue's workspace."""
FETCH_SUBMODULES = Call(
    TRAIN, "repositories.modules", WithToken[OfCommit], Submodules, {SANDBOX}, (Unauthorized, *_REMOTE), timeout=1800
)
"""Fetches the submodules of a commit of the ticket's project from their remotes, nested ones too."""
INSPECT_COMMIT = Call(TRAIN, "repositories.inspect", CommitQuery, CommitFacts, {ENGINE}, timeout=30)
READ_DIFF = Call(TRAIN, "repositories.diff", DiffRequest, Diff, {GATEWAY}, (NotFound,), timeout=30)
MAKE_SAMPLE = Call(TRAIN, "repositories.sample", Nothing, SampleRemote, {GATEWAY}, timeout=30)
"""Makes a remote for the sample project in the train's folder, unless it is there."""
GET_GRANT = Call(ENGINE, "orders.grant", WithToken[GrantQuery], Grant, {TRAIN}, (Unauthorized, NotFound))
"""Asked at each request, and again when a push has arrived whole."""
