"""`domo doctor`: whether this machine can run work, and what its cage holds."""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import typer

from domo_cli.client import Unreachable
from domo_cli.command import JsonOption, Output, UrlOption
from domo_cli.failure import Failure
from domo_cli.logins import connect
from domo_cli.terminal import plain, table
from domo_contracts.agents import Harness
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
    cage = inspect()
    yield Finding("cage", "fail" if cage.problem else "ok", cage.problem or f"Landlock ABI {cage.landlock_abi}")
    for protection in cage.protections:
        yield Finding(f"cage: {protection.name}", "ok" if protection.enforced else "note", protection.detail)


def _stack(url: str | None) -> Finding:
    with connect(url) as gateway:
        try:
            if why := gateway.unready():
                return Finding("stack", "fail", f"{gateway.url}: {why}")
            vault = gateway.get("/vault", VaultStatus).state
        except Unreachable:
            return Finding("stack", "note", f"None answers at {gateway.url}. `domo up` starts one.")
        except Failure as failure:
            return Finding("stack", "note", str(failure))
    if vault is VaultState.UNLOCKED:
        return Finding("stack", "ok", f"Ready at {gateway.url}, and its vault is unlocked.")
    return Finding("stack", "note", f"Ready at {gateway.url}, but its vault is {vault}. Run `domo login`.")


@app.command()
def doctor(url: UrlOption = None, as_json: JsonOption = False) -> None:
    """Check that work can run here, and what the cage enforces."""
    findings = [*_machine(), _stack(url)]
    failed = [finding.name for finding in findings if finding.status == "fail"]
    rows = [(plain(each.status, _COLOURS[each.status]), each.name, each.detail) for each in findings]
    verdict = f"Work cannot run. Mend: {', '.join(failed)}." if failed else "Work can run here."
    Output(as_json).show(
        {"ok": not failed, "findings": findings}, table(("", "what", "found"), rows, empty=""), "", verdict
    )
    raise typer.Exit(1 if failed else 0)
