"""Follows a queue over its runs. Each run has a cursor, so after an outage nothing is missed or shown twice."""

import time
from contextlib import ExitStack

from pydantic_core import to_jsonable_python
from rich.text import Text, TextType

from domo_cli.client import Gateway, Unreachable
from domo_cli.command import Output
from domo_cli.terminal import err, out, plain, say, say_json
from domo_cli.views import queues
from domo_cli.views.transcripts import RunsView
from domo_contracts.queues import Queue, QueueKind, QueueState, StepState
from domo_contracts.runs import Run, RunState
from domo_contracts.settings import Settings
from domo_contracts.transcripts import TranscriptEntry

_POLL_SECONDS = 0.5
AT_WORK = (QueueState.OPEN, QueueState.LANDING)


class Follower:
    def __init__(self, gateway: Gateway, output: Output, queue: int, view: RunsView | None = None) -> None:
        self._gateway = gateway
        self._output = output
        self._id = queue
        self._view = view or RunsView(full=False)
        self._cursors: dict[int, int | None] = {}
        self._ended: set[int] = set()
        self._unreviewed: set[int] = set()
        """The steps whose runs were shown, and whose result was not yet."""

    def skip_the_past(self) -> None:
        self._ended = {run.id for run in self._runs() if run.state is RunState.ENDED}

    def follow(self) -> None:
        """Until the queue is closed or waits for the operator."""
        # An outage is waited out only once the stack has answered: a wrong address should fail at once.
        queue, resting = self._poll()
        was_resting = away = False
        with ExitStack() as stack:
            live = out.is_terminal and not self._output.as_json
            spinner = stack.enter_context(out.status("")) if live else None
            # A run may have come and gone just before the queue was read, so rest must be seen twice.
            while not (resting and was_resting):
                was_resting = resting
                try:
                    if not resting:
                        if spinner and not away:
                            spinner.update(self._progress(queue))
                        time.sleep(_POLL_SECONDS)
                    queue, resting = self._poll()
                    away = False
                except Unreachable:
                    if not away:
                        say(plain("The stack does not answer. Waiting for it; Ctrl-C leaves.", "yellow"), console=err)
                    away, resting = True, False
        self._rested(queue)

    def _rested(self, queue: Queue) -> None:
        self._emit("queue", queue, *self._view.rested(queue))

    def _runs(self) -> list[Run]:
        return list(self._gateway.items("/runs", Run, queue=self._id))

    def _poll(self) -> tuple[Queue, bool]:
        # In this order, the queue has the step of every run.
        runs = self._runs()
        queue = self._gateway.get(f"/queues/{self._id}", Queue)
        for run in runs:
            if run.id not in self._ended:
                self._show_run(run, queue)
        resting = all(run.id in self._ended for run in runs)
        if resting:
            self._show_results(queue, but=None)
        return queue, resting and queue.state not in AT_WORK

    def _show_run(self, run: Run, queue: Queue) -> None:
        if run.id not in self._cursors:
            self._show_results(queue, but=run.step)
            self._emit("run", run, *self._view.began(run, queue))
            self._cursors[run.id] = None
            if run.step is not None:
                self._unreviewed.add(run.step)
        for entry in self._gateway.items(f"/runs/{run.id}/transcript", TranscriptEntry, self._cursors[run.id]):
            self._emit("entry", entry, *self._view.entry(entry))
            self._cursors[run.id] = entry.index
        if run.state is RunState.ENDED:
            self._emit("run_ended", run, *self._view.ended(run))
            self._ended.add(run.id)

    def _show_results(self, queue: Queue, but: int | None) -> None:
        for number, step in enumerate(queue.steps, 1):
            if step.id in self._unreviewed - {but} and step.state not in (StepState.PENDING, StepState.RUNNING):
                self._unreviewed.remove(step.id)
                self._emit("step", step, *self._view.result(number, step))

    def _progress(self, queue: Queue) -> Text:
        facts = [f"steps {queues.steps_used(queue)}", f"{queue.steps_pending} to come", queues.cost(queue.usage)]
        if queue.kind not in (QueueKind.WORK, QueueKind.PIPELINE):
            facts = [queues.cost(queue.usage)]
        if queue.state is QueueState.LANDING and queue.landing_status:
            facts.append(queues.landing(queue.landing_status))
        if queue.after and not queue.steps_used:
            facts.append(f"starts after queue {queue.after}")
        if self._gateway.get("/settings", Settings).stopped:
            facts.append("the stop switch is on")
        return Text.assemble(queues.state(queue), *(f", {fact}" for fact in facts if fact))

    def _emit(self, kind: str, data: object, *text: TextType) -> None:
        if self._output.as_json:
            say_json({kind: to_jsonable_python(data)}, indent=None)
        else:
            say(*text)
