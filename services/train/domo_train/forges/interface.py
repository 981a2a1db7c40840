"""What the train asks of a forge, and what it is told.

Any call may raise `RepositoryUnusable`, whose first line names the cause and the remedy, or `RateLimited`, whose member
`retry_after` says for how many seconds the forge must be left alone. No call sleeps through that, and each may be
repeated. Branches are pushed and deleted with git, which can refuse to overwrite what someone else has pushed.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from fnmatch import fnmatchcase
from typing import Protocol

from domo_contracts.forges import LandingWay
from domo_contracts.landings import PullLink


class PullState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: PullState
    head: str
    """Its commit, which may lag a push by a moment."""
    base: str
    """The branch that it is for. People can change that."""
    title: str
    body: str
    draft: bool
    mergeable: bool | None
    """None while the forge has not said. It concerns conflicts, not checks."""


class CheckState(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"


@dataclass(frozen=True)
class Check:
    """The latest report of a check run or a commit status. One name may be both, and must then pass as both."""

    name: str
    state: CheckState
    id: int
    """A new run of the check has a new one."""
    url: str | None = None
    summary: str = ""
    """Outside text."""
    app: int | None = None
    """The GitHub App that made a check run."""
    job: int | None = None
    """The forge's own CI job, which has a log."""
    commit: str = ""


@dataclass(frozen=True)
class Rules:
    """What the base's protection and the repository's settings allow this token."""

    way: LandingWay | None
    """None if neither is safe. `remedy` then says what to change."""
    remedy: str = ""
    method: str = ""
    """With `LandingWay.MERGE`, in the forge's own word. All but Gitea's `fast-forward-only` make new commits."""
    required_checks: tuple[str, ...] = ()
    required_reviews: int | None = 0
    """Approvals. None if the token may not read how many."""
    pinned: Mapping[str, int] = field(default_factory=dict)
    """Required checks that count only from this GitHub App."""
    patterns: bool = False
    """The required names are globs, as on Gitea."""

    def reports(self, name: str, checks: Iterable[Check]) -> list[Check]:
        """Those that answer to a required name. It has passed when there is one at least, and all have."""
        named = [check for check in checks if check.name == name or (self.patterns and fnmatchcase(check.name, name))]
        # A status does not say which App posted it, and the forge itself refuses one from the wrong App.
        return [check for check in named if name not in self.pinned or check.app in (None, self.pinned[name])]


@dataclass(frozen=True)
class Reviews:
    """Each reviewer's last word, of those whose word counts."""

    approved_by: tuple[str, ...] = ()
    changes_requested_by: tuple[str, ...] = ()


class Merge(Enum):
    MERGED = auto()
    HEAD_MOVED = auto()
    """The pull request is no longer at that commit."""
    NOT_YET = auto()
    """The forge is still thinking, or the base has just moved. Look again."""
    REFUSED = auto()
    """For a review, a check, a conflict or a branch that is behind. Nothing was merged."""
    UNKNOWN = auto()
    """The reply was lost, and the pull request does not show as merged. It yet may."""


@dataclass(frozen=True)
class MergeResult:
    outcome: Merge
    said: str = ""
    """The forge's own words."""


@dataclass(frozen=True)
class Issue:
    """Its title and body are outside text."""

    number: int
    url: str
    title: str
    body: str
    author: str


class Forge(Protocol):
    """One repository on a forge."""

    async def rules(self, base: str) -> Rules: ...

    async def find_pull(self, branch: str, base: str) -> PullRequest | None:
        """The open one from that branch, or else the last one that was merged or closed."""

    async def open_pull(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        """Or returns the one that is open already."""

    async def pull_at(self, link: PullLink) -> PullRequest | None:
        """None unless it is this repository's. A project can move, and its number then names a stranger's."""

    async def edit_pull(self, number: int, title: str, body: str) -> None: ...

    async def close_pull(self, number: int) -> None:
        """Does nothing to one that is closed or merged."""

    async def reviews(self, number: int) -> Reviews: ...

    async def checks(self, commit: str) -> list[Check]:
        """All that have reported on that very commit. More may come, and nothing says so."""

    async def log(self, check: Check) -> str:
        """The end of its job's log, or else its summary and its address. Outside text."""

    async def rerun(self, check: Check) -> bool:
        """Whether the forge will run it again. If not, only a new commit does."""

    async def merge(self, number: int, commit: str, rules: Rules, message: str) -> MergeResult:
        """For `LandingWay.MERGE`. `message` is that of a squash or a merge commit. Then fetch, and compare trees."""

    async def mark_merged(self, number: int, commit: str) -> bool:
        """Says that a push of that commit has landed it. False if the forge cannot be told so."""

    async def merged_as(self, number: int) -> str | None:
        """The commit at which a merged pull request left the base, whoever merged it."""

    async def issues(self, label: str) -> list[Issue]:
        """The open ones with that label, oldest first, without pull requests."""
