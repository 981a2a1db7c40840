"""What is decided without asking a forge."""

import httpx
import pytest
from pydantic import ValidationError

from domo_contracts.errors import RepositoryUnusable
from domo_contracts.forges import ForgeAccess, ForgeKind, LandingWay, usual_forge
from domo_contracts.projects import ProjectChange
from domo_train.forges import github
from domo_train.forges.addresses import Location, locate
from domo_train.forges.api import pause_for
from domo_train.forges.github_rules import decide, from_classic, from_ruleset
from domo_train.forges.interface import Check, CheckState, Rules


def located(repo, kind="github", url=None):
    return locate(ForgeAccess(repo=repo, kind=kind, url=url, secret="forge"))


def test_only_githubs_own_hosts_land_by_pull_request_by_default():
    on_github = (
        *("https://github.com/team/shop", "HTTPS://www.GitHub.com/team/shop.git/", "git@github.com:team/shop.git"),
        "ssh://git@ssh.github.com:443/team/shop.git",
    )
    for repo in on_github:
        assert usual_forge(repo) is ForgeKind.GITHUB
        assert located(repo) == Location("https://api.github.com", "team", "shop")
    assert located("https://acme.ghe.com/team/shop").api == "https://api.acme.ghe.com"
    elsewhere = (
        *("https://github.com.example.com/team/shop", "https://notgithub.com/a/b", "https://example.com/github.com/a"),
        *("/home/me/github.com/shop", "/srv/me@github.com/shop", "git@example.com:github.com/shop"),
    )
    assert {usual_forge(repo) for repo in elsewhere} == {ForgeKind.NONE}


def test_the_api_is_found_from_the_repository_or_from_what_people_type():
    host = "https://git.example.com"
    apis = {
        (f"{host}:8443/team/shop.git", "github", None): f"{host}:8443/api/v3",
        (f"{host}/code/team/shop", "forgejo", None): f"{host}/code/api/v1",
        ("ssh://git@git.example.com:2222/team/shop.git", "gitea", None): f"{host}/api/v1",
        ("git@ssh.example.com:/team/shop.git", "gitea", host): f"{host}/api/v1",
        ("git@[::1]:team/shop.git", "gitea", None): "https://[::1]/api/v1",
        (f"{host}/team/shop", "github", f"{host}/api/v3"): f"{host}/api/v3",
        (f"{host}/team/shop", "github", "https://api.git.example.com"): "https://api.git.example.com",
        ("https://github.com/team/shop", "github", "https://github.com"): "https://api.github.com",
    }
    assert {given: located(*given) for given in apis} == {
        given: Location(api, "team", "shop") for given, api in apis.items()
    }
    assert "X-GitHub-Api-Version" in github.headers(located("https://github.com/team/shop"))
    assert "X-GitHub-Api-Version" not in github.headers(located(f"{host}/team/shop"))
    refusals = {
        "is a folder": ("/srv/git/shop.git",),
        "OWNER/NAME": (f"{host}/shop.git",),
        "does not end in": (host,),
        "is not sent to https://example.org": (f"{host}/team/shop", "gitea", "https://example.org/api/v1"),
        "plain HTTP": (f"{host}/team/shop", "gitea", "http://git.example.com"),
        "not an address": (f"{host}/team/shop", "gitea", f"{host}:99999"),
    }
    for words, given in refusals.items():
        with pytest.raises(RepositoryUnusable, match=words):
            located(*given)


def test_settings_are_read_as_people_type_them():
    typed = {"forge": " GitHub ", "forge_app": 42, "forge_url": " https://git.example.com/ "}
    typed |= {"required_checks": ["test (3.11, linux)\r\n", " test (3.11, linux)"], "protected_paths": ["/ci/", "./ci"]}
    assert ProjectChange(**typed).model_dump(exclude_unset=True) == {
        "forge": "github",
        "forge_app": "42",
        "forge_url": "https://git.example.com",
        "required_checks": ["test (3.11, linux)"],
        "protected_paths": ["ci"],
    }
    bad = {"forge_url": "https://me:hunter2@example.com", "protected_paths": ["../ci"], "auditors": ["a", "a"]}
    for field, value in {**bad, "batch_size": 0, "forge": "gitlab"}.items():
        with pytest.raises(ValidationError, match=field):
            ProjectChange(**{field: value})


def test_a_rate_limit_is_told_from_a_refusal_and_timed_by_the_forges_clock():
    def pause(status, text="", refusals=0, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return pause_for(httpx.Response(status, headers=headers, text=text), refusals, now=1000)

    spent = {"x_ratelimit_remaining": "0", "x_ratelimit_reset": "1300"}
    assert pause(403, "Resource not accessible", x_ratelimit_remaining="12") is None
    assert pause(200, **spent) is None
    assert pause(403, **spent) == pause(429, **spent) == 300
    assert pause(403, **spent, date="Thu, 01 Jan 1970 00:20:00 GMT") == 100
    assert pause(403, retry_after="7", **spent) == pause(503, retry_after="7") == 7
    assert pause(429, retry_after="Thu, 01 Jan 1970 00:17:00 GMT") == 20
    assert pause(429, retry_after="soon") == 60
    assert [pause(403, "a secondary rate limit", refusals) for refusals in (0, 1, 2, 50)] == [60, 120, 240, 3600]


def rule(kind, bypass="never", **parameters):
    return from_ruleset({"type": kind, "parameters": parameters}, bypass)


def pulls(bypass="never", **parameters):
    return rule("pull_request", bypass, required_approving_review_count=1, **parameters)


def checks(bypass="never", *, strict=True, names=("test",)):
    required = [{"context": name, "integration_id": 7} for name in names]
    given = {"required_status_checks": required, "strict_required_status_checks_policy": strict}
    return rule("required_status_checks", bypass, **given)


def classic(*, admin=False, hidden=False, **more):
    whole = {"required_pull_request_reviews": {}, "required_status_checks": {"strict": True, "contexts": ["test"]}}
    return from_classic({} if hidden else whole | more, admin=admin, hidden=hidden)


@pytest.mark.parametrize(
    ("guards", "wanted"),
    [
        ([], "push"),
        ([checks()], "push"),
        ([pulls("always")], "push"),
        ([rule("required_signatures", "always")], "push"),
        ([classic(admin=True)], "push"),
        ([classic(hidden=True)], "push"),
        ([classic(hidden=True), checks()], "rebase"),
        ([pulls(), checks()], "rebase"),
        ([pulls(require_code_owner_review=True), checks()], "rebase"),
        ([classic(admin=True, enforce_admins={"enabled": True})], "rebase"),
        ([pulls(allowed_merge_methods=["squash", "merge"]), checks()], "merge"),
        ([pulls(allowed_merge_methods=["squash", "merge"]), checks(), rule("required_linear_history")], "squash"),
        ([pulls(allowed_merge_methods=["merge"]), classic(required_linear_history={"enabled": True})], "No merge"),
        ([pulls(), checks(strict=False)], "Require a status check"),
        ([pulls(), checks(names=())], "Require a status check"),
        ([pulls(), checks("pull_requests_only")], "can bypass 'Require"),
        ([pulls("always", require_code_owner_review=True), checks()], "only GitHub can judge"),
        ([classic(admin=True, hidden=True), checks()], "could pass over a required review"),
        ([rule("merge_queue"), checks()], "merge queue"),
        ([classic(lock_branch={"enabled": True})], "locks the branch"),
    ],
)
def test_the_api_merges_only_where_github_itself_refuses_a_branch_that_is_behind(guards, wanted):
    rules = decide("main", guards, {})
    if wanted in ("push", "rebase", "merge", "squash"):
        assert (rules.way, rules.method) == ((LandingWay.PUSH, "") if wanted == "push" else (LandingWay.MERGE, wanted))
    else:
        assert rules.way is None
        assert wanted in rules.remedy


def test_a_required_name_is_answered_only_by_its_own_checks():
    ours, theirs, status = (Check("test", CheckState.PASSED, 1, app=app) for app in (7, 8, None))
    assert decide("main", [checks()], {}).reports("test", [ours, theirs, status]) == [ours, status]
    assert Rules(LandingWay.PUSH).reports("t*", [ours]) == []
    assert Rules(LandingWay.PUSH, patterns=True).reports("t*", [ours]) == [ours]
