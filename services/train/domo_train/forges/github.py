"""GitHub and GitHub Enterprise. It reads only fields that API versions 2022-11-28 and 2026-03-10 share."""

from collections.abc import Mapping
from urllib.parse import quote

import httpx

from domo_contracts import limits
from domo_contracts.values import clipped
from domo_train.forges import github_rules
from domo_train.forges.addresses import Location
from domo_train.forges.api import Api, Json
from domo_train.forges.client import Client, Findings, label_filter, login, reviews_from
from domo_train.forges.interface import Check, CheckState, Issue, Merge, PullRequest, PullState, Reviews, Rules

_PASSING = ("success", "neutral", "skipped")
_STATUSES = {"success": CheckState.PASSED, "pending": CheckState.PENDING}


def headers(location: Location) -> dict[str, str]:
    """An Enterprise Server refuses a version that is newer than itself, so it is left to choose."""
    version = {} if _is_server(location) else {"X-GitHub-Api-Version": "2026-03-10"}
    return {"Accept": "application/vnd.github+json", **version}


def write_gap(location: Location) -> float:
    """The seconds that GitHub's own hosts ask for between writes."""
    return 0 if _is_server(location) else 1


def _is_server(location: Location) -> bool:
    return location.api.endswith("/api/v3")


class GitHub(Client):
    def __init__(self, api: Api, location: Location, app_permissions: Mapping[str, str] | None) -> None:
        super().__init__(api, location)
        self._app_permissions = app_permissions

    async def rules(self, base: str) -> Rules:
        repository, branch = await self.repository(), quote(base, safe="")
        guards, bypasses = [], {}
        # A plan or a server without rulesets refuses to list them.
        if await self._api.find(f"{self._repo}/rules/branches/{branch}", {"per_page": 1}):
            for rule in await self._api.linked(f"{self._repo}/rules/branches/{branch}"):
                if (ruleset := rule["ruleset_id"]) not in bypasses:
                    found = await self._api.find(f"{self._repo}/rulesets/{ruleset}") or {}
                    bypasses[ruleset] = found.get("current_user_can_bypass", "never")
                guards.append(github_rules.from_ruleset(rule, bypasses[ruleset]))
        summary = (await self._api.get(f"{self._repo}/branches/{branch}")).get("protection") or {}
        if summary.get("enabled"):
            whole = await self._api.find(f"{self._repo}/branches/{branch}/protection")
            admin = (repository.get("permissions") or {}).get("admin", False)
            admin = admin or (self._app_permissions or {}).get("administration") == "write"
            guards.append(github_rules.from_classic(whole or summary, admin=admin, hidden=whole is None))
        return github_rules.decide(base, guards, repository)

    async def find_pull(self, branch: str, base: str) -> PullRequest | None:
        # The owner is asked for, since the filter does not follow a repository that has moved.
        owner = (await self.repository())["owner"]["login"]
        query = {"head": f"{owner}:{branch}", "base": base, "state": "all"}
        pulls = map(self._pull, await self._api.linked(f"{self._repo}/pulls", query))
        return max(pulls, key=lambda pull: (pull.state is PullState.OPEN, pull.number), default=None)

    async def reviews(self, number: int) -> Reviews:
        last = {
            login(review): review["state"]
            for review in await self._api.linked(f"{self._repo}/pulls/{number}/reviews")
            if review["state"] in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
        }
        words = {name: state == "APPROVED" for name, state in last.items() if state != "DISMISSED"}
        return reviews_from({name: word for name, word in words.items() if await self._may_write(name)})

    async def _may_write(self, name: str) -> bool:
        """Anyone may review a public repository's pull request."""
        found = await self._api.find(f"{self._repo}/collaborators/{quote(name, safe='')}/permission")
        return found is not None and found["permission"] in ("admin", "write")

    async def checks(self, commit: str) -> list[Check]:
        runs = await self._api.linked(f"{self._repo}/commits/{commit}/check-runs", key="check_runs")
        # The entries, and not their combined state, which is `pending` where there are none.
        statuses = await self._api.linked(f"{self._repo}/commits/{commit}/status", key="statuses")
        return [*(self._run(run) for run in _current(runs)), *(self._status(status, commit) for status in statuses)]

    def _run(self, run: Json) -> Check:
        state = CheckState.PASSED if run["conclusion"] in _PASSING else CheckState.FAILED
        app, output = run["app"] or {}, run["output"]
        summary = "\n".join(filter(None, (output["title"], output["summary"], output["text"])))
        return Check(
            name=self._api.plain(run["name"]),
            state=state if run["status"] == "completed" else CheckState.PENDING,
            id=run["id"],
            url=run["html_url"] or run["details_url"],
            summary=clipped(self._api.plain(summary or run["conclusion"]), limits.JOB_LOG_BYTES),
            app=app.get("id"),
            job=run["id"] if app.get("slug") == "github-actions" else None,
            commit=run["head_sha"],
        )

    def _status(self, status: Json, commit: str) -> Check:
        name, summary = self._api.plain(status["context"]), self._api.plain(status["description"])
        state = _STATUSES.get(status["state"], CheckState.FAILED)
        return Check(name, state, status["id"], status["target_url"], summary, commit=commit)

    async def _job_log(self, check: Check) -> str | None:
        if check.job is None:
            return None
        return await self._api.tail(f"{self._repo}/actions/jobs/{check.job}/logs", limits.JOB_LOG_BYTES)

    async def rerun(self, check: Check) -> bool:
        if check.job is None:
            return False
        reply = await self._api.send("POST", f"{self._repo}/actions/jobs/{check.job}/rerun", allow=(403, 404))
        return reply.is_success

    async def _ask_to_merge(self, number: int, commit: str, method: str, title: str, body: str) -> httpx.Response:
        wanted = {"sha": commit, "merge_method": method, "commit_title": title, "commit_message": body}
        return await self._api.send("PUT", f"{self._repo}/pulls/{number}/merge", wanted, allow=(405, 409, 422))

    def _refused(self, status: int, said: str) -> Merge:
        if status == 409:
            return Merge.HEAD_MOVED
        return Merge.NOT_YET if "Base branch was modified" in said or "already in progress" in said else Merge.REFUSED

    async def mark_merged(self, number: int, commit: str) -> bool:
        return False  # It notices by itself.

    async def merged_as(self, number: int) -> str | None:
        events = await self._api.linked(f"{self._repo}/issues/{number}/events")
        return next((event["commit_id"] for event in events if event["event"] == "merged"), None)

    async def issues(self, label: str) -> list[Issue]:
        query = {"state": "open", "direction": "asc", **label_filter(label)}
        return self._labelled(await self._api.linked(f"{self._repo}/issues", query), label)

    async def last_commits(self, base: str, count: int) -> list[str]:
        commits = await self._api.get(f"{self._repo}/commits", {"sha": base, "per_page": count})
        return [commit["sha"] for commit in commits]

    async def examine(self, rules: Rules, findings: Findings) -> None:
        if self._app_permissions is not None:
            workflows = "workflows" in self._app_permissions
        else:  # Only a classic token says what it may do.
            scopes = (await self._api.send("GET", self._repo)).headers.get("x-oauth-scopes")
            workflows = scopes is None or "workflow" in scopes.replace(",", " ").split()
        if not workflows:
            findings.warnings.append(
                "The token may not change .github/workflows, so work that does cannot land. "
                "Give it the `workflow` scope, or the App the Workflows permission."
            )
        if await self._api.find(f"{self._repo}/actions/runs", {"per_page": 1}) is None:
            findings.warnings.append(
                "The token may not read Actions, so an agent gets a failed job's name but not its log. "
                "Give it the Actions permission."
            )


def _current(runs: list[Json]) -> list[Json]:
    """Without those that were cancelled for a later one of their name, as a concurrency group does."""
    latest = {run["name"]: run["id"] for run in sorted(runs, key=lambda run: run["id"])}
    return [run for run in runs if run["conclusion"] not in ("cancelled", "stale") or run["id"] == latest[run["name"]]]
