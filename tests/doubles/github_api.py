"""The GitHub double's REST API. Each handler's name is that of its operation, by which a test scripts it."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlencode

from tests.doubles.github_repository import ACTIONS_APP
from tests.doubles.github_schema import shaped
from tests.support.repositories import git

_ROUTES = []
_REPO = "/repos/team/shop"
_THEN = "2026-01-01T00:00:00Z"


@dataclass
class Reply:
    status: int = 200
    body: object = None
    """Bytes, or what becomes JSON."""
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    url: str
    query: dict
    body: dict


def error(status, message, **headers):
    return Reply(status, shaped("BasicError", message=message, status=str(status)), headers)


def _invalid(**fault):
    return Reply(
        422, shaped("ValidationError", message="Validation Failed", errors=[{"resource": "PullRequest", **fault}])
    )


def _route(method, path, needs):
    """`needs` is the permission, as an App's are written."""

    def register(handler):
        _ROUTES.append((method, re.compile(re.sub(r"\{\}", "([^/]+)", path)), needs, handler))
        return handler

    return register


def route_for(method, path):
    """The handler, the permission that it needs, and its arguments."""
    for verb, pattern, needs, handler in _ROUTES:
        if verb == method and (found := pattern.fullmatch(path)):
            return handler, needs, [unquote(part) for part in found.groups()]
    return unknown, "metadata", []


def unknown(hub, request):
    return error(404, "Not Found")


def _paged(hub, request, items, shape):
    """`shape` makes the body from a page's items."""
    size, page = min(int(request.query.get("per_page", 30)), hub.page_size), int(request.query.get("page", 1))
    onward = f"{hub.links_to or request.url}?{urlencode(request.query | {'page': page + 1})}"
    link = {"Link": f'<{onward}>; rel="next"'} if len(items) > page * size else {}
    return Reply(200, shape(items[(page - 1) * size : page * size]), link)


def _listed(hub, request, name, items):
    return _paged(hub, request, items, lambda page: [shaped(name, **item) for item in page])


@_route("GET", _REPO, "metadata")
def get_repository(hub, request):
    allowed = {"allow_merge_commit": "merge", "allow_squash_merge": "squash", "allow_rebase_merge": "rebase"}
    fields = {setting: method in hub.methods for setting, method in allowed.items()}
    admin = bool(hub.protection and hub.protection.bypassed)
    fields["permissions"] = {"admin": admin, "push": hub.may("contents:write"), "pull": True}
    return Reply(200, shaped("FullRepository", owner={"login": "team"}, html_url=hub.page, **fields))


@_route("GET", _REPO + "/installation", "app")
def get_installation(hub, request):
    return Reply(200, shaped("Installation", id=77)) if hub.installed else unknown(hub, request)


@_route("POST", "/app/installations/77/access_tokens", "app")
def make_token(hub, request):
    hub.app_tokens.append(f"ghs_installation{next(hub.ids)}")
    return Reply(201, shaped("InstallationToken", token=hub.app_tokens[-1], permissions=hub.permissions))


def _classic(hub):
    return hub.protection if hub.protection and not hub.protection.ruleset else None


def _required(rules):
    return {"contexts": list(rules.checks), "checks": [{"context": name, "app_id": None} for name in rules.checks]}


@_route("GET", _REPO + "/branches/{}", "contents")
def get_branch(hub, request, name):
    if name not in hub.branches:
        return error(404, "Branch not found")
    rules = _classic(hub)
    summary = {"enabled": True, "required_status_checks": _required(rules)} if rules else {"enabled": False}
    return Reply(200, shaped("BranchWithProtection", name=name, protected=bool(hub.protection), protection=summary))


@_route("GET", _REPO + "/branches/{}/protection", "administration")
def get_protection(hub, request, name):
    if not (rules := _classic(hub)):
        return error(404, "Branch not protected")
    fields = {"enforce_admins": {"enabled": not rules.bypassed}, "required_linear_history": {"enabled": rules.linear}}
    if rules.checks or rules.strict:
        fields["required_status_checks"] = _required(rules) | {"strict": rules.strict}
    if rules.pulls or rules.reviews:
        fields["required_pull_request_reviews"] = {"required_approving_review_count": rules.reviews}
    return Reply(200, shaped("BranchProtection", **fields))


@_route("GET", _REPO + "/rules/branches/{}", "metadata")
def list_rules(hub, request, name):
    def rule(variant, kind, **fields):
        return shaped(f"RepositoryRuleDetailedOneof{variant}", type=kind, ruleset_id=5, **fields)

    rules, items = hub.protection, []
    if rules and rules.ruleset:
        items.append(rule(9, "non_fast_forward"))
        if rules.linear:
            items.append(rule(3, "required_linear_history"))
        if rules.pulls or rules.reviews:
            items.append(rule(7, "pull_request", parameters={"required_approving_review_count": rules.reviews}))
        if rules.checks:
            checks = [{"context": check} for check in rules.checks]
            given = {"required_status_checks": checks, "strict_required_status_checks_policy": rules.strict}
            items.append(rule(8, "required_status_checks", parameters=given))
    return _paged(hub, request, items, list)


@_route("GET", _REPO + "/rulesets/5", "metadata")
def get_ruleset(hub, request):
    bypass = "always" if hub.protection.bypassed else "never"
    return Reply(200, shaped("RepositoryRuleset", id=5, enforcement="active", current_user_can_bypass=bypass))


@_route("GET", _REPO + "/collaborators/{}/permission", "metadata")
def get_permission(hub, request, name):
    return Reply(200, shaped("RepositoryCollaboratorPermission", permission="write" if name in hub.writers else "read"))


def _pull(hub, pull):
    return {
        **{name: getattr(pull, name) for name in ("number", "state", "title", "draft")},
        "body": pull.body or None,
        "html_url": f"{hub.page}/pull/{pull.number}",
        "head": {"ref": pull.branch, "sha": pull.head},
        "base": {"ref": pull.base},
        "merged_at": pull.merged_as and _THEN,
    }


def _whole_pull(hub, pull, mergeable=None):
    return shaped("PullRequest", **_pull(hub, pull), merged=bool(pull.merged_as), mergeable=mergeable)


def _of_pull(method, path, needs):
    def register(handler):
        def found(hub, request, number):
            pull = hub.pulls.get(int(number))
            return handler(hub, request, pull) if pull else unknown(hub, request)

        found.__name__ = handler.__name__
        return _route(method, _REPO + path, needs)(found)

    return register


@_route("POST", _REPO + "/pulls", "pull_requests:write")
def open_pull(hub, request):
    branch, base = request.body["head"], request.body["base"]
    if branch not in hub.branches:
        return _invalid(field="head", code="invalid")
    if any((pull.branch, pull.base, pull.state) == (branch, base, "open") for pull in hub.pulls.values()):
        return _invalid(code="custom", message=f"A pull request already exists for team:{branch}.")
    if hub.contains(hub.branches[base], hub.branches[branch]):
        return _invalid(code="custom", message=f"No commits between {base} and {branch}")
    if len(request.body["body"]) > 65536:
        return _invalid(code="custom", field="body", message="body is too long (maximum is 65536 characters)")
    return Reply(201, _whole_pull(hub, hub.open_pull(branch, request.body["title"], request.body["body"], base=base)))


@_route("GET", _REPO + "/pulls", "pull_requests")
def list_pulls(hub, request):
    state, head, base = request.query.get("state", "open"), request.query.get("head", ""), request.query.get("base")
    pulls = [
        pull for pull in reversed(hub.pulls.values()) if state in ("all", pull.state) and base in (None, pull.base)
    ]
    # Without its owner, the filter is ignored.
    pulls = [pull for pull in pulls if ":" not in head or head == f"team:{pull.branch}"]
    return _listed(hub, request, "PullRequestSimple", [_pull(hub, pull) for pull in pulls])


@_of_pull("GET", "/pulls/{}", "pull_requests")
def get_pull(hub, request, pull):
    if pull.state != "open":
        return Reply(200, _whole_pull(hub, pull))
    if hub.undecided:
        hub.undecided -= 1
        return Reply(200, _whole_pull(hub, pull))
    return Reply(200, _whole_pull(hub, pull, hub.merged_tree(hub.branches[pull.base], pull.head) is not None))


@_of_pull("PATCH", "/pulls/{}", "pull_requests:write")
def edit_pull(hub, request, pull):
    for name, value in request.body.items():
        setattr(pull, name, value)
    return Reply(200, _whole_pull(hub, pull))


@_of_pull("PUT", "/pulls/{}/merge", "contents:write")
def merge(hub, request, pull):
    asked = request.body
    if asked.get("sha", pull.head) != pull.head:
        return error(409, "Head branch was modified. Review and try the merge again.")
    if objection := hub.objection_to_merge(pull, asked["merge_method"]):
        return error(405, objection)
    tip = hub.merge(pull.number, asked["merge_method"], f"{asked['commit_title']}\n\n{asked['commit_message']}")
    hub.merges.append(pull.number)
    return Reply(
        200, shaped("PullRequestMergeResult", sha=tip, merged=True, message="Pull Request successfully merged")
    )


@_of_pull("GET", "/pulls/{}/reviews", "pull_requests")
def list_reviews(hub, request, pull):
    reviews = [{"id": each["id"], "user": {"login": each["by"]}, "state": each["state"]} for each in pull.reviews]
    return _listed(hub, request, "PullRequestReview", reviews)


@_of_pull("GET", "/issues/{}/events", "pull_requests")
def list_events(hub, request, pull):
    events = [{"event": "merged", "commit_id": pull.merged_as}] if pull.merged_as else []
    return _listed(hub, request, "IssueEvent", events + [{"event": "closed"}] * (pull.state == "closed"))


@_route("GET", _REPO + "/issues", "issues")
def list_issues(hub, request):
    everything = hub.issues | {number: vars(pull) | {"by": "domo"} for number, pull in hub.pulls.items()}
    wanted = set(filter(None, request.query.get("labels", "").lower().split(",")))
    issues = [
        {
            **{name: issue[name] for name in ("title", "body", "state")},
            **({} if number in hub.issues else {"pull_request": {}}),
            "number": number,
            "html_url": f"{hub.page}/issues/{number}",
            "user": {"login": issue["by"]},
            "labels": [{"name": label} for label in issue["labels"]],
        }
        for number, issue in sorted(everything.items(), reverse=request.query.get("direction") != "asc")
        if issue["state"] == "open" and wanted <= {label.lower() for label in issue["labels"]}
    ]
    return _listed(hub, request, "Issue", issues)


@_route("GET", _REPO + "/commits", "contents")
def list_commits(hub, request):
    commits = git(hub.remote, "rev-list", f"refs/heads/{request.query['sha']}").split()
    return _listed(hub, request, "Commit", [{"sha": commit} for commit in commits])


@_route("GET", _REPO + "/commits/{}/check-runs", "checks")
def list_check_runs(hub, request, commit):
    runs = [
        {
            **{name: run[name] for name in ("id", "name", "conclusion")},
            "head_sha": commit,
            "status": "completed" if run["conclusion"] else "in_progress",
            "html_url": f"{hub.page}/runs/{run['id']}",
            "app": {"id": run["app"], "slug": "github-actions" if run["app"] == ACTIONS_APP else "other-ci"},
            "output": {"summary": None if run["app"] == ACTIONS_APP else run["log"]},
        }
        for run in hub.runs
        if run["commit"] == commit
    ]
    name = "ReposOwnerRepoCommitsRefCheckRunsGetResponse200"
    return _paged(hub, request, runs, lambda page: shaped(name, total_count=len(runs), check_runs=page))


@_route("GET", _REPO + "/commits/{}/status", "statuses")
def list_statuses(hub, request, commit):
    statuses = [
        {"id": each["id"], "context": each["name"], "state": each["state"], "description": each["description"]}
        for each in hub.statuses
        if each["commit"] == commit
    ]
    states = {status["state"] for status in statuses}
    state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
    whole = {"state": state, "sha": commit, "total_count": len(statuses)}
    return _paged(hub, request, statuses, lambda page: shaped("CombinedCommitStatus", statuses=page, **whole))


@_route("GET", _REPO + "/actions/runs", "actions")
def list_workflow_runs(hub, request):
    return Reply(200, shaped("ReposOwnerRepoActionsRunsGetResponse200", total_count=0))


@_route("GET", _REPO + "/actions/jobs/{}/logs", "actions")
def get_log(hub, request, job):
    return Reply(302, b"", {"Location": f"{hub.storage_url}/{job}"})


@_route("POST", _REPO + "/actions/jobs/{}/rerun", "actions:write")
def rerun(hub, request, job):
    if not (run := next((run for run in hub.runs if run["id"] == int(job)), None)):
        return unknown(hub, request)
    hub.reruns.append(run["name"])
    hub.report(run["commit"], run["name"], None)
    return Reply(201, shaped("EmptyObject"))
