"""The step that the train sends back when work cannot land."""

from domo_contracts.landings import LandingReport, RequiredState, Stage
from domo_engine.models import QueueRow, RunRow
from domo_runtime.prompting import Prompts

_render = Prompts("domo_engine.prompts").render
_TEMPLATES = {Stage.CONFLICT: "conflict", Stage.REFUSED: "unlandable", Stage.ALTERED: "altered", Stage.RED: "red"}


def repair_step(queue: QueueRow, report: LandingReport, check: RunRow | None) -> str:
    """`check` is the project's own on the candidate, if it has ended."""
    status = report.status
    failed = [each.name for each in status.checks if each.state is RequiredState.FAILED]
    return _render(
        "red_on_forge" if status.stage is Stage.RED and failed else _TEMPLATES[status.stage],
        base=queue.project.base,
        free=queue.is_free,
        status=status,
        check=check,
        failed=failed,
        log=report.log,
    )
