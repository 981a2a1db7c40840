"""Intake: a forge's issues with the project's label become proposals. The train reads; the engine proposes."""

from domo_contracts.calls import ENGINE, GATEWAY, TRAIN, Call
from domo_contracts.errors import Forbidden, NotFound, RateLimited, RepositoryUnusable, VaultLocked, WrongState
from domo_contracts.projects import Project
from domo_contracts.values import ByName, Id, Model, Nothing

INTAKE_ITEM = "intake"
"""The kind of the inbox item about an intake that fails."""


class Issue(Model):
    """All but its number is outside text."""

    number: Id
    url: str
    title: str
    body: str
    author: str


class Intakes(Model):
    items: list[Project]


class Reading(Model):
    project: str
    label: str
    issues: list[Issue]
    """The oldest of those that have no queue yet."""
    failure: str | None = None
    """Why the forge could not be read."""


class IssueNumbers(Model):
    project: str
    numbers: list[int]


class Taken(Model):
    queues: list[int]
    """The proposals that were made just now."""
    waiting: int
    """The issues that are left for later, because too many proposals are undecided."""


LIST_INTAKES = Call(ENGINE, "intake.list", Nothing, Intakes, {TRAIN})
"""The projects that have a label. It settles the inbox items of those that no longer do."""
SIFT_ISSUES = Call(ENGINE, "intake.sift", IssueNumbers, IssueNumbers, {TRAIN}, (NotFound,))
"""Those that have no queue yet."""
TAKE_ISSUES = Call(ENGINE, "intake.take", Reading, Taken, {TRAIN}, (NotFound,), timeout=60)
"""Proposes each issue that has no queue yet, and opens or settles the project's inbox item."""
READ_ISSUES = Call(
    TRAIN,
    "intake.read",
    ByName[Nothing],
    Taken,
    {GATEWAY},
    (NotFound, WrongState, RepositoryUnusable, RateLimited, VaultLocked, Forbidden),
    timeout=65,
)
"""Reads a project's issues now."""
