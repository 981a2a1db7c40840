"""Tests a project's token for all that the train will ask of it, and changes nothing on the forge."""

import asyncio

from domo_contracts.errors import RepositoryUnusable
from domo_contracts.forges import ForgeKind, ForgeReport
from domo_contracts.repositories import ForgeQuery
from domo_train.forges.client import Client, Findings
from domo_train.forges.interface import Rules
from domo_train.remotes import failures
from domo_train.remotes.connection import Remotes

_SECONDS = 23
_LAST_COMMITS = 5
_NAMED_CHECKS = 20


async def inspect(remotes: Remotes, query: ForgeQuery) -> ForgeReport:
    """Raises `RepositoryUnusable` if the forge shows this token no such repository. All else is in the report."""
    remote, findings = query.remote, Findings()
    assert remote.forge_access
    remotes.forges.forget_tokens(remote.forge_access)
    try:
        async with asyncio.timeout(_SECONDS), remotes.forges.connect(remote) as forge:
            repository, rules = await forge.repository(), await forge.rules(query.base)
            await _try_writing(remotes, forge, query, findings)
            suggested = await _try_checks(forge, query, rules, findings)
            await _try_issues(forge, query, findings)
            await forge.examine(rules, findings)
    except TimeoutError:
        raise RepositoryUnusable(failures.unreachable(f"The forge of {remote.repo}")) from None
    if rules.way is None:
        findings.problems.append(rules.remedy)
    if rules.required_reviews is None:
        findings.warnings.append(
            f"The token may not read all of the protection of {query.base}. If that requires pull requests or reviews, "
            "give the token Administration (read), or make the protection a ruleset."
        )
    return ForgeReport(
        url=repository["html_url"],
        way=rules.way,
        required_checks=list(rules.required_checks),
        suggested_checks=suggested,
        required_reviews=rules.required_reviews,
        problems=findings.problems,
        warnings=findings.warnings,
    )


async def _try_writing(remotes: Remotes, forge: Client, query: ForgeQuery, findings: Findings) -> None:
    try:
        async with remotes.connect(query.remote, None) as connection:
            await connection.probe_pushing()
    except RepositoryUnusable as error:
        findings.problems.append(f"The train may not push branches. {_cause(error)}")
    if not await forge.may_open_pulls(query.base):
        findings.problems.append("The token may not open pull requests. Give it write access to them.")


async def _try_checks(forge: Client, query: ForgeQuery, rules: Rules, findings: Findings) -> list[str]:
    """The names that have reported on the base's last commits."""
    required = [*query.required_checks, *rules.required_checks]
    try:
        commits = await forge.last_commits(query.base, _LAST_COMMITS)
        seen = [check for commit in commits for check in await forge.checks(commit)]
    except RepositoryUnusable as error:
        if failures.is_outage(error.detail):
            raise
        on_github = query.remote.forge_access and query.remote.forge_access.kind is ForgeKind.GITHUB
        hint = " A fine-grained personal token cannot have it: use a classic one, or an App." if on_github else ""
        if required or not query.no_ci:
            findings.problems.append(f"The token may not read checks. {_cause(error)}{hint}")
        return []
    findings.seen = seen
    names = sorted({check.name for check in seen})
    if not required and not query.no_ci:
        lately = f"These reported on {query.base} lately: {_listed(names)}." if names else "None has reported lately."
        findings.problems.append(
            "The train does not know which checks to wait for. Name the required checks (`required_checks`), "
            f"or say that the repository has no CI (`no_ci`). {lately}"
        )
    if unseen := [name for name in query.required_checks if not rules.reports(name, seen)]:
        findings.warnings.append(
            f"Not seen on the last commits of {query.base}: {_listed(unseen)}. Check the spelling, unless they run "
            "only for pull requests."
        )
    return names


async def _try_issues(forge: Client, query: ForgeQuery, findings: Findings) -> None:
    try:
        if query.intake_label:
            await forge.issues(query.intake_label)
    except RepositoryUnusable as error:
        findings.problems.append(f"The token may not read issues, which `intake_label` needs. {_cause(error)}")


def _cause(error: RepositoryUnusable) -> str:
    return error.detail.partition("\n")[0]


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMED_CHECKS
    return ", ".join(f"'{name}'" for name in names[:_NAMED_CHECKS]) + (f" and {more:,} more" if more > 0 else "")
