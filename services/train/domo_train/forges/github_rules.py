"""Decides, from GitHub's rulesets and its classic protection, how a checked commit may reach the base.

A push with a lease is always safe, but may be forbidden. The merge call guards only the head, so it is safe only under
a rule that demands an up-to-date branch, and only if this token cannot bypass that rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from domo_contracts.forges import LandingWay
from domo_train.forges.api import Json
from domo_train.forges.interface import Rules

_METHODS = {"rebase": "allow_rebase_merge", "merge": "allow_merge_commit", "squash": "allow_squash_merge"}
"""Best first: a rebase keeps each commit and its message."""
_BARRIERS = {
    "update": "restricts updates",
    "merge_queue": "requires GitHub's own merge queue",
    "required_signatures": "requires signed commits",
}
_UP_TO_DATE = "'Require branches to be up to date before merging'"


@dataclass(frozen=True)
class Guard:
    """One rule of a ruleset, or the whole of a branch's classic protection."""

    checks: dict[str, int | None] = field(default_factory=dict)
    """Each with the App that it is pinned to."""
    strict: bool = False
    needs_pull: bool = False
    reviews: int = 0
    judges_reviews: bool = False
    """It asks for more than a number of approvals, such as a code owner's. Only GitHub can tell when it is met."""
    methods: frozenset[str] = frozenset(_METHODS)
    barrier: str | None = None
    """What it does that keeps the train out either way."""
    binds_pushes: bool = True
    binds_merges: bool = True
    hidden: bool = False
    """The token may read only its checks."""


def from_ruleset(rule: Json, bypass: str) -> Guard:
    given = rule.get("parameters") or {}
    guard = Guard(
        barrier=_BARRIERS.get(rule["type"]),
        binds_pushes=bypass not in ("always", "exempt"),
        binds_merges=bypass == "never",
    )
    match rule["type"]:
        case "required_status_checks":
            checks = {check["context"]: check.get("integration_id") for check in given["required_status_checks"]}
            return replace(guard, checks=checks, strict=given["strict_required_status_checks_policy"])
        case "pull_request":
            finer = ("require_code_owner_review", "require_last_push_approval", "required_review_thread_resolution")
            return replace(
                guard,
                needs_pull=True,
                reviews=given["required_approving_review_count"],
                judges_reviews=any(map(given.get, (*finer, "required_reviewers"))),
                methods=frozenset(given.get("allowed_merge_methods") or _METHODS),
            )
        case "required_linear_history":
            return replace(guard, methods=guard.methods - {"merge"})
    return guard


def from_classic(protection: Json, *, admin: bool, hidden: bool) -> Guard:
    """With `hidden`, `protection` is the summary that comes with the branch."""

    def enabled(name: str) -> bool:
        return bool((protection.get(name) or {}).get("enabled"))

    status, reviews = protection.get("required_status_checks") or {}, protection.get("required_pull_request_reviews")
    checks: dict[str, int | None] = dict.fromkeys(status.get("contexts", ()))
    checks |= {check["context"]: check["app_id"] for check in status.get("checks", ())}
    finer = any(map((reviews or {}).get, ("require_code_owner_reviews", "require_last_push_approval")))
    barriers = {"lock_branch": "locks the branch", "required_signatures": _BARRIERS["required_signatures"]}
    binds = enabled("enforce_admins") or not admin
    return Guard(
        checks=checks,
        strict=bool(status.get("strict")),
        needs_pull=reviews is not None,
        reviews=(reviews or {}).get("required_approving_review_count") or 0,
        judges_reviews=finer or enabled("required_conversation_resolution") or (hidden and admin),
        methods=frozenset(_METHODS) - ({"merge"} if enabled("required_linear_history") else set()),
        barrier=next((words for name, words in barriers.items() if enabled(name)), None),
        binds_pushes=binds,
        binds_merges=binds,
        hidden=hidden,
    )


def decide(base: str, guards: Sequence[Guard], repository: Json) -> Rules:
    hidden, reviews = any(guard.hidden for guard in guards), max((guard.reviews for guard in guards), default=0)
    rules = Rules(
        way=None,
        required_checks=tuple(dict.fromkeys(name for guard in guards for name in guard.checks)),
        required_reviews=None if hidden and not reviews else reviews,
        # -1 stands for any App.
        pinned={name: app for guard in guards for name, app in guard.checks.items() if app and app > 0},
    )
    methods = [
        method
        for method, setting in _METHODS.items()
        if repository.get(setting, True) and all(method in guard.methods for guard in guards)
    ]
    pushes_barred = any(
        guard.judges_reviews or (guard.binds_pushes and (guard.needs_pull or guard.barrier)) for guard in guards
    )
    strict = [guard for guard in guards if guard.strict and guard.checks]  # Without a check it has no effect.

    if barrier := next((guard.barrier for guard in guards if guard.barrier and guard.binds_merges), None):
        remedy = f"The protection of {base} {barrier}. Remove that rule, or let the token always bypass it."
    elif any(guard.hidden and not guard.binds_merges for guard in guards):
        remedy = (
            f"The token is an administrator's, and may not read the protection of {base}, so it could pass over a "
            "required review. Give it Administration (read)."
        )
    elif any(guard.judges_reviews and not guard.binds_merges for guard in guards):
        remedy = (
            f"The token can bypass review rules of {base} that only GitHub can judge, such as a code owner's approval. "
            "Forbid it to bypass them, or use another token."
        )
    elif not strict:
        remedy = (
            f"{base} takes only pull requests, and would merge one that is behind, whose result nobody has checked. "
            f"Require a status check with {_UP_TO_DATE}, or let the token push to {base}."
        )
    elif not any(guard.binds_merges for guard in strict):
        remedy = f"The token can bypass {_UP_TO_DATE} on {base}. Forbid that, or let it push to {base}."
    elif not methods:
        remedy = f"No merge method is allowed both by the repository and by the protection of {base}. Allow one."
    elif pushes_barred or hidden:  # What is hidden may forbid a push.
        return replace(rules, way=LandingWay.MERGE, method=methods[0])
    else:
        remedy = ""
    return replace(rules, remedy=remedy) if pushes_barred else replace(rules, way=LandingWay.PUSH)
