"""`domo doctor`: whether this machine can run work, and what its cage holds."""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

import typer
from rich.text import TextType

from domo_cli.client import Unreachable
from domo_cli.command import JsonOption, Output, UrlOption
from domo_cli.failure import Failure
from domo_cli.following import Follower
from domo_cli.logins import connect
from domo_cli.terminal import plain, say, table, when
from domo_cli.views.transcripts import RunsView
from domo_contracts.agents import Harness
from domo_contracts.orders import Cage
from domo_contracts.queues import Outcome, Queue
from domo_contracts.runs import Run
from domo_contracts.sandboxes import Sandbox
from domo_contracts.transcripts import TranscriptEntry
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


class _TrialView(RunsView):
    """The findings have the ending."""

    def began(self, run: Run, queue: Queue) -> list[TextType]:
        return []

    def ended(self, run: Run) -> list[TextType]:
        return [""]

    def rested(self, queue: Queue) -> list[TextType]:
        return []


class _QuietView(_TrialView):
    def entry(self, entry: TranscriptEntry) -> list[TextType]:
        return []

    def ended(self, run: Run) -> list[TextType]:
        return []


def _project(url: str | None, name: str, *, quiet: bool) -> Iterator[Finding]:
    with connect(url) as gateway:
        if not any(sandbox.online for sandbox in gateway.items("/sandboxes", Sandbox)):
            yield Finding("sandboxes", "fail", "None is online.")
            return
        trial = gateway.send("POST", f"/projects/{quote(name.strip(), safe='')}/trials", Queue)
        if not quiet:
            say(f"Trying {trial.project} on its base, in the cage, as queue {trial.id}.")
        Follower(gateway, Output(False), trial.id, (_QuietView if quiet else _TrialView)(full=False)).follow()
        trial = gateway.get(f"/queues/{trial.id}", Queue)
        runs = list(gateway.items("/runs", Run, queue=trial.id))
    if trial.outcome is Outcome.DONE:
        yield Finding(trial.project, "ok", f"Its commands pass on {(runs[-1].commit or '')[:12]}.")
    elif trial.outcome is Outcome.FAILED:
        yield Finding(trial.project, "fail", runs[-1].detail or f"The run ended: {runs[-1].cause}.")
    else:
        yield Finding(trial.project, "fail", f"The trial is {trial.outcome or trial.state}.")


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
    if project is None:
        findings = [*(() if stack else _machine()), *_stack(url, alone=stack)]
    else:
        findings, stack = list(_project(url, project, quiet=as_json)), True
    failed = [finding.name for finding in findings if finding.status == "fail"]
    rows = [(plain(each.status, _COLOURS[each.status]), each.name, each.detail) for each in findings]
    verdict = (
        f"Work cannot run. Mend: {', '.join(failed)}." if failed else "Work can run." if stack else "Work can run here."
    )
    Output(as_json).show(
        {"ok": not failed, "findings": findings}, table(("", "what", "found"), rows, empty=""), "", verdict
    )
    raise typer.Exit(1 if failed else 0)
