"""Refusals that several verbs share."""

from domo_contracts.errors import PushBegun, WrongState
from domo_contracts.landings import Stage
from domo_contracts.queues import QueueKind
from domo_engine.models import Phase, QueueRow

_INSTEAD = {
    QueueKind.CRON: "Change its job instead",
    QueueKind.TRIAL: "Change the project, and try it again",
    QueueKind.CONVERSATION: "Send it a message instead",
    QueueKind.PIPELINE: "Send it a message, or decide on its findings",
}


def refuse_if_closed(queue: QueueRow) -> None:
    if queue.phase == Phase.CLOSED:
        raise WrongState(f"Queue {queue.id} is closed: {queue.outcome}. Propose a new one for more work.")


def refuse_unless_accepted(queue: QueueRow) -> None:
    refuse_if_closed(queue)
    if queue.phase == Phase.PROPOSED:
        raise WrongState(f"Queue {queue.id} is only proposed. Accept it with a step cap, edit it or reject it.")


def refuse_unless_work(queue: QueueRow, what: str) -> None:
    if queue.kind != QueueKind.WORK:
        instead = _INSTEAD[queue.kind]
        raise WrongState(f"Queue {queue.id} is of kind '{queue.kind}', and {what}. {instead}.")


def is_pushing(queue: QueueRow) -> bool:
    return queue.landing_status is not None and queue.landing_status.stage == Stage.PUSHING


def refuse_if_pushing(queue: QueueRow) -> None:
    if is_pushing(queue):
        raise PushBegun(f"Queue {queue.id} is being pushed to {queue.project.base}, and cannot be called back.")
