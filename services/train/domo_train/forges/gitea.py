"""Gitea, and Forgejo, which began as a fork of it and has kept this part of its API."""

from contextlib import aclosing, suppress
from dataclasses import replace
from urllib.parse import quote, urlsplit

import httpx

from domo_contracts import limits
from domo_contracts.errors import RateLimited, RepositoryUnusable
from domo_contracts.forges import LandingWay
from domo_train.forges.api import Json
from domo_train.forges.client import Client, Findings, label_filter, login, reviews_from
from domo_train.forges.interface import Check, CheckState, Issue, Merge, MergeResult, PullRequest, Reviews, Rules

_STATUSES = {"pending": CheckState.PENDING} | dict.fromkeys(("success", "warning", "skipped"), CheckState.PASSED)


class Gitea(Client):
    async def rules(self, base: str) -> Rules:
        repository, branch = await self.repository(), await self._api.get(f"{self._repo}/branches/{quote(base)}")
        rules = Rules(
            way=LandingWay.PUSH,
            required_checks=tuple(branch["status_check_contexts"] or ()) if branch["enable_status_check"] else (),
            required_reviews=branch["required_approvals"],
            patterns=True,
        )
        # Before a push, because Gitea then holds the pull request to all of its rules, and shows it as merged.
        if repository.get("allow_fast_forward_only_merge") and branch["user_can_merge"]:
            return replace(rules, way=LandingWay.MERGE, method="fast-forward-only")
        if branch["user_can_push"]:
            return rules
        # Its other methods are not safe: it learns that a pull request is behind only a while after the base moves.
        remedy = (
            f"The token may neither fast-forward a pull request into {base} nor push to it. "
            "Allow the merge style 'Fast-forward only' in the repository's settings, and let the token's user merge."
        )
        return replace(rules, way=None, remedy=remedy)

    async def find_pull(self, branch: str, base: str) -> PullRequest | None:
        # This says only whether there is any: of several, it returns the first.
        if await self._api.find(f"{self._repo}/pulls/{quote(base, safe='')}/{quote(branch)}") is None:
            return None
        for state in ("open", "closed"):
            async with aclosing(self._api.numbered(f"{self._repo}/pulls", {"state": state})) as pulls:
                async for pull in pulls:  # Newest first.
                    head, into = pull["head"], pull["base"]
                    # The label outlasts the branch, which `ref` does not.
                    if (head["label"], head["repo_id"], into["ref"]) == (branch, into["repo_id"], base):
                        return self._pull(pull)
        return None

    def _mergeable(self, pull: Json) -> bool | None:
        """Gitea says false also while it works that out."""
        return True if pull["mergeable"] else None

    async def reviews(self, number: int) -> Reviews:
        last = {
            login(review): review
            async for review in self._api.numbered(f"{self._repo}/pulls/{number}/reviews")
            if review["state"] in ("APPROVED", "REQUEST_CHANGES")
        }
        counted = {name: review for name, review in last.items() if review["official"] and not review["dismissed"]}
        return reviews_from({name: review["state"] == "APPROVED" for name, review in counted.items()})

    async def checks(self, commit: str) -> list[Check]:
        return [
            Check(
                name=self._api.plain(status["context"]),
                state=_STATUSES.get(status["status"], CheckState.FAILED),
                id=status["id"],
                url=self._whole(status["target_url"]),
                summary=self._api.plain(status["description"]),
                commit=commit,
            )
            async for status in self._api.numbered(f"{self._repo}/commits/{commit}/status", key="statuses")
        ]

    def _whole(self, url: str) -> str | None:
        """Gitea's own jobs give only a path."""
        return str(httpx.URL(self._api.url).join(url)) if url.startswith("/") else url or None

    async def _job_log(self, check: Check) -> str | None:
        """A status names its job only by the job's page. Gitea 1.25 lists runs only to the repository's owners."""
        if not _is_job(check):
            return None
        runs = await self._api.find(f"{self._repo}/actions/runs", {"head_sha": check.commit, "limit": 50})
        for run in (runs or {}).get("workflow_runs") or ():
            jobs = await self._api.find(f"{self._repo}/actions/runs/{run['id']}/jobs", {"limit": 50})
            for job in jobs["jobs"] if isinstance(jobs, dict) else ():  # Forgejo has its own API for Actions.
                if urlsplit(job["html_url"]).path == urlsplit(check.url or "").path:
                    return await self._api.tail(f"{self._repo}/actions/jobs/{job['id']}/logs", limits.JOB_LOG_BYTES)
        return None

    async def rerun(self, check: Check) -> bool:
        return False

    async def merge(self, number: int, commit: str, rules: Rules, message: str) -> MergeResult:
        result = await super().merge(number, commit, rules, message)
        # To a branch that is behind, Gitea answers with a bare 500. That fast-forward has not happened, and cannot.
        with suppress(RepositoryUnusable, RateLimited):
            if result.outcome is Merge.UNKNOWN and await self._diverged(commit, (await self.pull(number)).base):
                return MergeResult(Merge.REFUSED, "The branch is behind its base.")
        return result

    async def _diverged(self, commit: str, base: str) -> bool:
        ranges = (f"{commit}...{quote(base)}", f"{quote(base)}...{commit}")
        return all([(await self._api.get(f"{self._repo}/compare/{each}"))["total_commits"] for each in ranges])

    async def _ask_to_merge(self, number: int, commit: str, method: str, title: str, body: str) -> httpx.Response:
        wanted = {"Do": method, "head_commit_id": commit}
        return await self._api.send("POST", f"{self._repo}/pulls/{number}/merge", wanted, allow=(405, 409, 422))

    def _refused(self, status: int, said: str) -> Merge:
        if "head out of date" in said:
            return Merge.HEAD_MOVED
        return Merge.NOT_YET if "try again later" in said else Merge.REFUSED

    async def mark_merged(self, number: int, commit: str) -> bool:
        wanted = {"Do": "manually-merged", "MergeCommitID": commit}
        reply = await self._api.send("POST", f"{self._repo}/pulls/{number}/merge", wanted, allow=(403, 405, 409, 422))
        return reply.is_success

    async def merged_as(self, number: int) -> str | None:
        commit: str | None = (await self._api.get(f"{self._repo}/pulls/{number}"))["merge_commit_sha"]
        return commit

    async def issues(self, label: str) -> list[Issue]:
        query = {"state": "open", "type": "issues", **label_filter(label)}
        return self._labelled([issue async for issue in self._api.numbered(f"{self._repo}/issues", query)], label)

    async def last_commits(self, base: str, count: int) -> list[str]:
        query = {"sha": base, "limit": str(count), "stat": "false", "files": "false", "verification": "false"}
        return [commit["sha"] for commit in await self._api.get(f"{self._repo}/commits", query)]

    async def examine(self, rules: Rules, findings: Findings) -> None:
        repository = await self.repository()
        if not repository["has_pull_requests"]:
            findings.problems.append(f"{self._location} has pull requests turned off. Turn them on in its settings.")
        takes_manual_merges = repository.get("allow_manual_merge") or repository.get("autodetect_manual_merge")
        if rules.way is LandingWay.PUSH and not takes_manual_merges:
            findings.warnings.append(
                "Work lands by a push, so its pull request will show as closed, and will not close its issue. "
                "Allow the merge style 'Fast-forward only' or 'Manually merged' in the repository's settings."
            )
        if (
            any(map(_is_job, findings.seen))
            and await self._api.find(f"{self._repo}/actions/runs", {"limit": 1}) is None
        ):
            findings.warnings.append(
                "The token may not list the runs of Actions, so an agent gets a failed job's name but not its log. "
                "Gitea lists them to the repository's owners. Or give the project a `check`, whose log it always gets."
            )


def _is_job(check: Check) -> bool:
    return "/actions/runs/" in (check.url or "")
