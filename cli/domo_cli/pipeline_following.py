"""Follows a pipeline phase by phase. Its runs overlap, so their transcripts would interleave."""

from collections.abc import Iterable

from rich.text import Text

from domo_cli.client import Gateway
from domo_cli.command import Output
from domo_cli.following import AT_WORK, Follower
from domo_cli.terminal import plain
from domo_cli.views import pipelines
from domo_contracts.pipelines import Phase, PhaseState, Pipeline, PipelineState
from domo_contracts.queues import HoldKind, Queue, QueueState

_UNFINISHED = (PhaseState.WAITING, PhaseState.RUNNING)


class PipelineFollower(Follower):
    _pipeline: Pipeline

    def __init__(self, gateway: Gateway, output: Output, queue: int, past: Iterable[Phase] = ()) -> None:
        super().__init__(gateway, output, queue)
        self._shown = {phase.key for phase in past if phase.state not in _UNFINISHED}

    def _poll(self) -> tuple[Queue, bool]:
        self._pipeline = self._gateway.get(f"/pipelines/{self._id}", Pipeline)
        queue = self._gateway.get(f"/queues/{self._id}", Queue)
        for phase in self._pipeline.phases:
            if phase.state in _UNFINISHED:
                self._shown.discard(phase.key)  # The operator may have it taken again.
            elif phase.key not in self._shown:
                self._emit("phase", phase, pipelines.phase_line(self._pipeline, phase))
                self._shown.add(phase.key)
        return queue, _rests(self._pipeline, queue)

    def _progress(self, queue: Queue) -> Text:
        return Text.assemble(plain(f"{pipelines.state(self._pipeline)}; "), super()._progress(queue))

    def _rested(self, queue: Queue) -> None:
        self._emit("pipeline", self._pipeline, "", *pipelines.standing(self._pipeline, queue))


def _rests(pipeline: Pipeline, queue: Queue) -> bool:
    """Agora and the engine each learn of the other's moves a moment later. Until they agree, it is not at rest."""
    if queue.state is QueueState.CLOSED:
        return pipeline.state is PipelineState.CLOSED
    if queue.reason is HoldKind.DECISION:
        return pipeline.question is not None
    if queue.state is QueueState.PROPOSED and not queue.holds:
        return pipeline.state is not PipelineState.TRIAGE and queue.suggested_cap == (
            pipeline.suggested_cap or queue.suggested_cap
        )
    return queue.state not in AT_WORK
