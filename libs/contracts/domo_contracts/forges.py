"""Forges: the servers on which work lands by pull request, and what the train finds out about one."""

import re
from enum import StrEnum

from domo_contracts.values import Model

_GITHUB = re.compile(r"(?i)(?:[a-z]+://)?(?:[^/@]+@)?(?:(?:www\.|ssh\.)?github\.com|[\w-]+\.ghe\.com)\.?[:/]")


class ForgeKind(StrEnum):
    NONE = "none"
    """Work lands by a plain push to the base."""
    GITHUB = "github"
    GITEA = "gitea"
    FORGEJO = "forgejo"


def usual_forge(repo: str) -> ForgeKind:
    """Only GitHub's own hosts are known by their names."""
    return ForgeKind.GITHUB if _GITHUB.match(repo) else ForgeKind.NONE


class ForgeAccess(Model):
    """How the train reaches a repository's forge."""

    repo: str
    kind: ForgeKind
    url: str | None = None
    secret: str | None
    app: str | None = None


class LandingWay(StrEnum):
    """How a checked commit gets onto the base, such that nothing unchecked can."""

    PUSH = "push"
    """The train fast-forwards the base with git."""
    MERGE = "merge"
    """The forge merges, and itself refuses a pull request that is behind the base."""

    @property
    def described(self) -> str:
        if self is LandingWay.PUSH:
            return "the train fast-forwards the base to the checked commit"
        return "the forge merges the pull request, and only if it is up to date"


class ForgeReport(Model):
    """What the forge says now about a project's repository and token."""

    url: str
    """The repository's page."""
    way: LandingWay | None
    """Null if there is no safe way. `problems` then says what to change."""
    required_checks: list[str]
    """Those that the base's protection demands. The train waits for them as for the project's own."""
    suggested_checks: list[str]
    """Those that reported on the base's last commits."""
    required_reviews: int | None
    """Null if the token may not read that."""
    problems: list[str]
    """What keeps work from landing, each with its remedy."""
    warnings: list[str]
    """What the train can do without."""
