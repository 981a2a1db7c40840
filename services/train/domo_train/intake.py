"""Reads the labelled issues of each project that asks for it, and hands them to the engine.

The engine knows which have a queue, so a reading can be repeated, or made by two trains at once.
"""

import asyncio
import re

import structlog

from domo_contracts import intake as api
from domo_contracts import limits
from domo_contracts.errors import (
    DomoError,
    Forbidden,
    NotFound,
    RateLimited,
    RepositoryUnusable,
    Unavailable,
    VaultLocked,
    WrongState,
)
from domo_contracts.projects import GET_PROJECT, Project, ProjectAdded, ProjectChanged, ProjectRemoved
from domo_contracts.values import CONTROLS, ByName, Nothing, clipped, gist, storable
from domo_contracts.vault import SecretSaved, VaultUnlocked
from domo_runtime.logs import current_request_id
from domo_runtime.loops import Loop, Tasks
from domo_runtime.routes import Context, Routes
from domo_train.forges.interface import Issue
from domo_train.service import Train

log = structlog.get_logger(__name__)
routes = Routes[Train]()

_POLL_SECONDS = 60
_IDLE_SECONDS = 3600
_WAKING = (ProjectAdded, ProjectChanged, ProjectRemoved, SecretSaved, VaultUnlocked)
_FAILURES = (RepositoryUnusable, RateLimited, VaultLocked, Forbidden, NotFound)
_UNSEEN = re.compile(
    f"{CONTROLS.pattern}|[\u200b\u2060-\u2064\u206a-\u206f\ufeff\ufff9-\ufffb\U000e0000-\U000e0fff]"
    "|[\xad\u034f\u061c\u180b-\u180f\u200c-\u200f\ufe00-\ufe0f]{3,}"
)
"""What a model reads and a person does not see. Scripts and emoji need the last kind, but never three in a row."""


def _shown(text: str) -> str:
    text = storable(text.removeprefix("\ufeff")).replace("\r\n", "\n").strip()
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def bounded(issue: Issue) -> api.Issue:
    """So that the operator, who accepts it, sees all that the agent will."""
    return api.Issue(
        number=issue.number,
        url=issue.url if re.fullmatch(r"https?://[!-~]{1,2000}", issue.url) else "",
        title=gist(_shown(issue.title), 2 * limits.TITLE_CHARS),
        body=clipped(_shown(issue.body), limits.ISSUE_CHARS),
        author=gist(_shown(issue.author)),
    )


async def _read(train: Train, project: Project) -> api.Taken:
    assert project.intake_label is not None
    async with train.forges.connect(project) as forge:
        issues = {issue.number: issue for issue in await forge.issues(project.intake_label)}
    new = (await train.bus.call(api.SIFT_ISSUES, api.IssueNumbers(project=project.name, numbers=list(issues)))).numbers
    oldest = [bounded(issues[number]) for number in new[: limits.PROPOSALS_FROM_ISSUES]]
    reading = api.Reading(project=project.name, label=project.intake_label, issues=oldest)
    taken = await train.bus.call(api.TAKE_ISSUES, reading)
    return api.Taken(queues=taken.queues, waiting=taken.waiting + len(new) - len(oldest))


async def _report(train: Train, project: Project, failure: str) -> None:
    assert project.intake_label is not None
    reading = api.Reading(project=project.name, label=project.intake_label, issues=[], failure=failure)
    await train.bus.call(api.TAKE_ISSUES, reading)


@routes.handle(api.READ_ISSUES)
async def read_now(context: Context[Train], request: ByName[Nothing]) -> api.Taken:
    train = context.service
    project = await train.bus.call(GET_PROJECT, request)
    if project.intake_label is None:
        raise WrongState(f"Project '{project.name}' takes no issues. Give it an `intake_label`.")
    try:
        return await _read(train, project)
    except _FAILURES as error:
        await _report(train, project, error.detail)
        raise


class Intake:
    def __init__(self, train: Train) -> None:
        self._train = train
        self._last_read: dict[int, Project] = {}
        """The projects whose last reading worked, as they were then."""
        self._loop = Loop("intake", self._tick, every=_IDLE_SECONDS)

    async def start(self, tasks: Tasks) -> None:
        for event in _WAKING:
            await self._train.bus.watch(event.subject(), self._loop.wake)
        tasks.start(self._loop.run())

    async def _tick(self) -> float | None:
        projects = (await self._train.bus.call(api.LIST_INTAKES, Nothing())).items
        for ended in await asyncio.gather(*map(self._poll, projects), return_exceptions=True):
            if isinstance(ended, DomoError):
                log.warning("waiting", loop="intake", cause=ended.detail)
        return _POLL_SECONDS if projects else None

    async def _poll(self, project: Project) -> None:
        try:
            await _read(self._train, project)
        except Unavailable:
            raise
        except _FAILURES as error:
            failure = error.detail
        except Exception:
            log.exception("intake failed", project=project.name)
            failure = f"The train failed, and will try again. Its log has request {current_request_id()}."
        else:
            self._last_read[project.id] = project
            return
        # One failure after a reading that worked is likely a hiccup, and wakes nobody.
        if self._last_read.pop(project.id, None) != project:
            await _report(self._train, project, failure)
