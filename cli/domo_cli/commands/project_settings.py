"""The options that `domo projects add` and `domo projects set` share."""

import inspect
from typing import Annotated, Any

from typer import Option

from domo_cli.client import Gateway
from domo_cli.command import Body, Output
from domo_cli.inputs import given, listed
from domo_contracts import resources
from domo_contracts.forges import ForgeKind
from domo_contracts.projects import LandingMode, MergeMethod


def _option(kind: Any, metavar: str | None, about: str, *flags: str) -> Any:
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=about, case_sensitive=False, show_default=False)]


_OPTIONS = {
    "base": _option(str, "BRANCH", "Where work lands. Default: the remote's default branch."),
    "credential": _option(str, "SECRET", "The secret with an HTTPS token or an SSH key."),
    "setup": _option(str, "COMMAND", "Runs once in each new workspace."),
    "check": _option(str, "COMMAND", "Must pass on the very tree that lands."),
    "command_seconds": _option(int, "N", "The time limit of setup, and of check. Default: 3600."),
    "min_docs": _option(str, "A,B", "Documents that a queue must leave written. Default: plan,roadmap,progress."),
    "landing": _option(LandingMode, None, "Default: confirm."),
    "merge": _option(MergeMethod, None, "Default: rebase."),
    "author": _option(str, "'NAME <ADDRESS>'", "The author of the commits that land."),
    "protected_paths": _option(
        list[str], "PATTERN", "Not pushed until you confirm. Repeatable. Default: CI workflows.", "--protect"
    ),
    "retry_flaky": _option(bool, None, "Run a failed check once more."),
    "batch_size": _option(int, "N", "How many queues are checked together, without a forge. Default: 16."),
    "audit": _option(bool, None, "Each queue must pass the discovery audit before it lands."),
    "auditors": _option(str, "A,B", "The two agents that audit. Default: one of Claude Code and one of Codex."),
    "forge": _option(ForgeKind, None, "Land by pull request there. Default: github for GitHub, else none."),
    "forge_url": _option(str, "URL", "The forge's API. Default: the usual one on the repository's host."),
    "forge_credential": _option(str, "SECRET", "The token for the API, where the credential is an SSH key."),
    "forge_app": _option(str, "ID", "A GitHub App, whose private key the secret then holds."),
    "required_checks": _option(list[str], "CHECK", "A check of the forge's that must pass. Repeatable.", "--require"),
    "no_ci": _option(bool, None, "The forge runs no checks for this repository.", "--no-ci/--ci"),
    "checks_seconds": _option(int, "N", "The deadline of the forge's checks. Default: 3600."),
    "intake_label": _option(str, "LABEL", "The forge's issues with this label become proposals."),
    "hosts": _option(list[str], "HOST", "A host that its runs may reach. Repeatable.", "--host"),
    "read_paths": _option(list[str], "PATH", "A folder that its runs may read and execute. Repeatable.", "--read"),
    "caches": _option(list[str], "FOLDER", "A folder in the worker's home that is kept. Repeatable.", "--cache"),
    "unix_sockets": _option(bool, None, "Allow Unix sockets even where the kernel cannot confine them."),
    "memory_mb": _option(int, "N", f"The memory of one run. Default: {resources.MEMORY_MB}."),
    "processes": _option(int, "N", f"The processes and threads of one run. Default: {resources.PROCESSES}."),
    "disk_mb": _option(int, "N", f"The size of one workspace. Default: {resources.DISK_MB}."),
    "output_mb": _option(int, "N", f"What one run may print. Default: {resources.OUTPUT_MB}."),
}


def with_settings(body: Body) -> Body:
    """Gives a command these options. Its `**settings` gets those that were given, as a request's fields."""

    def run(gateway: Gateway, output: Output, /, **arguments: Any) -> None:
        typed = {name: arguments.pop(name) for name in _OPTIONS}
        typed |= {name: listed(typed[name]) for name in ("min_docs", "auditors")}
        # Not by commas, which a check's name may hold.
        for name in ("protected_paths", "required_checks", "hosts", "read_paths", "caches"):
            typed[name] = [each for each in typed[name] if each.strip()] if typed[name] else None
        body(gateway, output, **arguments, **given(**typed))

    *own, _ = inspect.signature(body).parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    shared = [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in _OPTIONS.items()]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__doc__ = body.__doc__
    return run
