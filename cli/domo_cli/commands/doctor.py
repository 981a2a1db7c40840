"""`domo doctor`: whether this machine can run work, and what its cage holds."""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from domo_cli.client import Unreachable
from domo_cli.command import JsonOption, Output, UrlOption
from domo_cli.failure import Failure
from domo_cli.logins import connect
from domo_cli.terminal import plain, table, when
from domo_cli.trials import try_project
from domo_contracts.agents import Harness
from domo_contracts.orders import Cage
from domo_contracts.sandboxes import Sandbox
from domo_contracts.vault import VaultState, VaultStatus

app = typer.Typer()

_COLOURS = {"ok": "green", "note": "yellow", "fail": "bold red"}


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "note", "fail"]
    """`fail` means that work could not run."""
    detail: str


def _server(name: str, find: Callable[[], Path]) -> Finding:
    from domo_runtime.lifecycle import CannotStart

    try:
        program = find()
        said = subprocess.run((program, "--version"), capture_output=True, text=True, timeout=20, check=True)
    except CannotStart as missing:
        return Finding(name, "fail", str(missing))
    except (OSError, subprocess.SubprocessError) as error:
        return Finding(name, "fail", f"It does not run: {error}")
    return Finding(name, "ok", f"{program}: {said.stdout.strip()}")


def _machine() -> Iterator[Finding]:
    from domo_cli.stack import binaries
    from domo_sandbox.cage.facts import inspect
    from domo_sandbox.harnesses.programs import find_cli

    yield _server("git", binaries.git)
    yield _server("PostgreSQL", lambda: binaries.postgres_folder() / "postgres")
    yield _server("nats-server", binaries.nats_server)
    for harness in (Harness.CLAUDE, Harness.CODEX):
        cli = find_cli(harness)
        yield Finding(harness, "ok" if cli else "note", str(cli or "Not found. Only agents of this harness need it."))
    yield from _cage("cage", inspect())


def _cage(name: str, cage: Cage) -> Iterator[Finding]:
    yield Finding(name, "fail" if cage.problem else "ok", cage.problem or f"Landlock ABI {cage.landlock_abi}")
    for protection in cage.protections:
        yield Finding(f"{name}: {protection.name}", "ok" if protection.enforced else "note", protection.detail)


def _sandboxes(sandboxes: list[Sandbox]) -> Iterator[Finding]:
    if not any(sandbox.online for sandbox in sandboxes):
        yield Finding("sandboxes", "fail", "None is online.")
    for sandbox in sandboxes:
        if sandbox.online:
            yield from _cage(sandbox.name, sandbox.cage)
        else:
            yield Finding(sandbox.name, "note", f"Silent since {when(sandbox.seen_at)}.")


def _stack(url: str | None, *, alone: bool) -> Iterator[Finding]:
    """`alone`: it is all that is examined, so it must answer, and its sandboxes stand in for this machine."""
    with connect(url) as gateway:
        try:
            if why := gateway.unready():
                yield Finding("stack", "fail", f"{gateway.url}: {why}")
                return
            vault = gateway.get("/vault", VaultStatus).state
            if vault is VaultState.UNLOCKED:
                yield Finding("stack", "ok", f"Ready at {gateway.url}, and its vault is unlocked.")
            else:
                yield Finding("stack", "note", f"Ready at {gateway.url}, but its vault is {vault}. Run `domo login`.")
            if alone:
                yield from _sandboxes(list(gateway.items("/sandboxes", Sandbox)))
        except Failure as failure:
            if isinstance(failure, Unreachable) and not alone:
                yield Finding("stack", "note", f"None answers at {gateway.url}. `domo up` starts one.")
            else:
                yield Finding("stack", "fail" if alone else "note", str(failure))


@app.command()
def doctor(
    project: Annotated[
        str | None, typer.Option("--project", metavar="NAME", help="Try this project's setup and check in the cage.")
    ] = None,
    stack: Annotated[
        bool, typer.Option("--stack", envvar="DOMO_DOCTOR_STACK", help="Check the stack's sandboxes, not this machine.")
    ] = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check that work can run here, and what the cage enforces."""
    if project is not None:
        with connect(url) as gateway:
            raise typer.Exit(0 if try_project(gateway, Output(as_json), project) else 1)
    findings = [*(() if stack else _machine()), *_stack(url, alone=stack)]
    failed = [finding.name for finding in findings if finding.status == "fail"]
    rows = [(plain(each.status, _COLOURS[each.status]), each.name, each.detail) for each in findings]
    verdict = (
        f"Work cannot run. Mend: {', '.join(failed)}." if failed else "Work can run." if stack else "Work can run here."
    )
    Output(as_json).show(
        {"ok": not failed, "findings": findings}, table(("", "what", "found"), rows, empty=""), "", verdict
    )
    raise typer.Exit(1 if failed else 0)
