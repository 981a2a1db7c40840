"""What GitHub's API and Gitea's have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from domo_contracts import limits
from domo_contracts.errors import RateLimited, RepositoryUnusable
from domo_contracts.landings import PullLink
from domo_contracts.values import clipped
from domo_train.forges.addresses import Location
from domo_train.forges.api import Api, Json, NoAnswer
from domo_train.forges.interface import Check, Forge, Issue, Merge, MergeResult, PullRequest, PullState, Reviews, Rules

_TITLE_CHARS = 255
_DECORATION = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;?]*[A-Za-z]|\r", re.M)


@dataclass
class Findings:
    seen: list[Check] = field(default_factory=list)
    """On the base's last commits."""
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Client(Forge, ABC):
    def __init__(self, api: Api, location: Location) -> None:
        self._api = api
        self._location = location
        self._repo = location.path

    async def repository(self) -> Json:
        repository = await self._api.get(self._repo)
        if not isinstance(repository, dict) or "html_url" not in repository:
            raise self._api.no_forge()
        return repository

    @abstractmethod
    async def last_commits(self, base: str, count: int) -> list[str]: ...

    @abstractmethod
    async def examine(self, rules: Rules, findings: Findings) -> None:
        """Adds what only this kind of forge can lack."""

    @abstractmethod
    async def _job_log(self, check: Check) -> str | None: ...

    @abstractmethod
    async def _ask_to_merge(self, number: int, commit: str, method: str, title: str, body: str) -> httpx.Response:
        """A refusal is returned."""

    @abstractmethod
    def _refused(self, status: int, said: str) -> Merge: ...

    async def may_open_pulls(self, base: str) -> bool:
        """Asks for one from the base to itself, which is refused as invalid only to those who may ask."""
        body = {"head": base, "base": base, "title": "Test the token"}
        reply = await self._api.send("POST", f"{self._repo}/pulls", body, allow=(403, 404, 422))
        return reply.status_code == 422

    async def open_pull(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        wanted = {"head": branch, "base": base, **_fitted(title, body)}
        reply = await self._api.send("POST", f"{self._repo}/pulls", wanted, allow=(409, 422))
        if reply.is_success:
            return self._pull(self._api.json(reply))
        if (found := await self.find_pull(branch, base)) and found.state is PullState.OPEN:
            return found
        raise self._api.refusal(reply)

    async def pull(self, number: int) -> PullRequest:
        return self._pull(await self._api.get(f"{self._repo}/pulls/{number}"))

    async def pull_at(self, link: PullLink) -> PullRequest | None:
        reply = await self._api.send("GET", f"{self._repo}/pulls/{link.number}", allow=(404,))
        pull = self._pull(self._api.json(reply)) if reply.is_success else None
        return pull if pull and pull.url == link.url else None

    async def edit_pull(self, number: int, title: str, body: str) -> None:
        await self._api.send("PATCH", f"{self._repo}/pulls/{number}", _fitted(title, body))

    async def close_pull(self, number: int) -> None:
        if (await self.pull(number)).state is PullState.OPEN:
            reply = await self._api.send("PATCH", f"{self._repo}/pulls/{number}", {"state": "closed"}, allow=(412, 422))
            if not reply.is_success and (await self.pull(number)).state is PullState.OPEN:
                raise self._api.refusal(reply)

    async def log(self, check: Check) -> str:
        if text := await self._job_log(check):
            return _DECORATION.sub("", text).strip()
        return "\n".join(filter(None, (check.summary, check.url)))

    async def merge(self, number: int, commit: str, rules: Rules, message: str) -> MergeResult:
        title, _, body = message.partition("\n")
        try:
            reply = await self._ask_to_merge(number, commit, rules.method, title, body.strip())
        except RepositoryUnusable as error:
            if not isinstance(error.__cause__, NoAnswer):
                raise
            result = MergeResult(Merge.UNKNOWN, error.detail)
        else:
            if reply.is_success:
                return MergeResult(Merge.MERGED)
            said = self._api.said(reply)
            result = MergeResult(self._refused(reply.status_code, said), said)
        # A refusal may be of a repeat, after a merge whose reply was lost.
        with suppress(RepositoryUnusable, RateLimited):
            pull = await self.pull(number)
            if pull.state is PullState.MERGED:
                return MergeResult(Merge.MERGED if pull.head == commit else Merge.HEAD_MOVED, result.said)
        return result

    def _pull(self, pull: Json) -> PullRequest:
        return PullRequest(
            number=pull["number"],
            url=pull["html_url"],
            state=PullState.MERGED if pull.get("merged_at") else PullState(pull["state"]),
            head=pull["head"]["sha"],
            base=pull["base"]["ref"],
            title=self._api.plain(pull["title"]),
            body=self._api.plain(pull["body"]),
            draft=pull.get("draft", False),
            mergeable=self._mergeable(pull),
        )

    def _mergeable(self, pull: Json) -> bool | None:
        mergeable: bool | None = pull.get("mergeable")
        return mergeable

    def _labelled(self, issues: Iterable[Json], label: str) -> list[Issue]:
        """The forge's own filter is not relied on: Gitea ignores a label that it does not know."""
        plain = self._api.plain
        return [
            Issue(issue["number"], issue["html_url"], plain(issue["title"]), plain(issue.get("body")), login(issue))
            for issue in sorted(issues, key=lambda issue: issue["number"])
            if not issue.get("pull_request")
            and label.casefold() in (each["name"].casefold() for each in issue["labels"])
        ]


def login(written: Json) -> str:
    """An account that was deleted is null."""
    return str((written["user"] or {}).get("login", "ghost"))


def label_filter(label: str) -> dict[str, str]:
    """A comma would make two labels of one."""
    return {} if "," in label else {"labels": label}


def reviews_from(approves: dict[str, bool]) -> Reviews:
    return Reviews(
        approved_by=tuple(name for name, approval in approves.items() if approval),
        changes_requested_by=tuple(name for name, approval in approves.items() if not approval),
    )


def _fitted(title: str, body: str) -> dict[str, str]:
    return {"title": title[:_TITLE_CHARS], "body": clipped(body, limits.PULL_BODY_CHARS)}
