"""Follows a trial of a project, and says what it found."""

from collections.abc import Iterator
from urllib.parse import quote

from rich.text import TextType

from domo_cli.client import Gateway
from domo_cli.command import Output
from domo_cli.failure import Failure
from domo_cli.following import Follower
from domo_cli.terminal import indented, plain, say
from domo_cli.views import hosts
from domo_cli.views.transcripts import RunsView
from domo_contracts.queues import Outcome, Queue
from domo_contracts.runs import Run
from domo_contracts.sandboxes import Sandbox
from domo_contracts.transcripts import TranscriptEntry


class _OutputOnly(RunsView):
    def __init__(self, *, quiet: bool) -> None:
        super().__init__(full=False)
        self._quiet = quiet

    def began(self, run: Run, queue: Queue) -> list[TextType]:
        return []

    def entry(self, entry: TranscriptEntry) -> list[TextType]:
        return [] if self._quiet else super().entry(entry)

    def ended(self, run: Run) -> list[TextType]:
        return []

    def rested(self, queue: Queue) -> list[TextType]:
        return []


def try_project(gateway: Gateway, output: Output, name: str) -> bool:
    """Whether it passed."""
    if not any(sandbox.online for sandbox in gateway.items("/sandboxes", Sandbox)):
        raise Failure("No sandbox is online to try it on. See `domo doctor --stack`.")
    trial = gateway.send("POST", f"/projects/{quote(name.strip(), safe='')}/trials", Queue)
    if not output.as_json:
        say(f"Trying {trial.project} on its base, in the cage, as queue {trial.id}.")
    Follower(gateway, Output(False), trial.id, _OutputOnly(quiet=output.as_json)).follow()
    trial = gateway.get(f"/queues/{trial.id}", Queue)
    *_, run = None, *gateway.items("/runs", Run, queue=trial.id)
    passed = trial.outcome is Outcome.DONE
    output.show({"ok": passed, "queue": trial.id, "run": run}, "", *_findings(trial, run))
    return passed


def _findings(trial: Queue, run: Run | None) -> Iterator[TextType]:
    if run is None or trial.outcome not in (Outcome.DONE, Outcome.FAILED):
        yield plain(f"The trial is {trial.outcome or trial.state}.", "yellow")
        return
    if trial.outcome is Outcome.DONE:
        yield plain(f"The commands of {trial.project} pass in the cage, on {(run.commit or '')[:12]}.", "green")
    else:
        yield plain(f"The commands of {trial.project} do not pass in the cage.", "bold red")
        yield indented(run.detail or f"The run ended: {run.cause}.")
    yield from hosts.refused(trial.project, run.refused)
    if trial.outcome is Outcome.FAILED:
        yield f"\nTo change a setting: domo projects set {trial.project} --read PATH, or another option of its --help."
