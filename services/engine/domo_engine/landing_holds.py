"""What a landing waits for from the operator: the holds that follow from the train's report, and the waiver."""

from domo_contracts.errors import HeadMoved, WrongState
from domo_contracts.forges import ForgeKind
from domo_contracts.landings import LandingStatus, RequiredState, Stage, Waived
from domo_contracts.queues import HoldKind, Queue
from domo_contracts.values import ById, gist
from domo_contracts.waivers import WAIVE_CHECKS, QueueWaived, Waiver
from domo_engine.models import QueueRow
from domo_engine.queues import store
from domo_engine.queues.guards import refuse_unless_accepted
from domo_engine.queues.settling import settle
from domo_engine.queues.views import queue_view
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_NAMED = 10


def hold_as_needed(tx: Tx, queue: QueueRow, status: LandingStatus, briefs: list[str], *, was_obstructed: bool) -> None:
    obstacle = status.obstacle
    current = obstacle and (HoldKind.VAULT_LOCKED if obstacle.vault_locked else HoldKind.FAILED)
    if was_obstructed:
        store.release(tx, queue, *{HoldKind.VAULT_LOCKED, HoldKind.FAILED} - {current})
    if obstacle and current:
        store.hold(tx, queue, current, obstacle.detail)

    wanted = {}
    if status.stage == Stage.CONFIRMING and status.patch != queue.confirmed_patch:
        wanted[HoldKind.CONFIRM] = _to_confirm(queue, status, briefs)
    elif status.stage == Stage.OVERDUE and not set(status.unanswered) <= set(_waived(queue, status)):
        wanted[HoldKind.WAIVER] = _to_waive(status)
    elif status.stage == Stage.REVIEWING and status.pull:
        wanted[HoldKind.REVIEW] = f"The pull request needs a person's approval on the forge: {status.pull.url}"
    store.release(
        tx, queue, *(kind for kind in (HoldKind.CONFIRM, HoldKind.WAIVER, HoldKind.REVIEW) if kind not in wanted)
    )
    for kind, detail in wanted.items():
        store.hold(tx, queue, kind, detail)


def _listed(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(gist(name) for name in names[:_NAMED]) + more


def _to_confirm(queue: QueueRow, status: LandingStatus, briefs: list[str]) -> str:
    project, parts = queue.project, []
    if status.protected:
        parts.append(f"It changes protected paths, which a push alone may run: {_listed(status.protected)}.")
    if status.unchecked:
        parts.append("The project has no check, so this is unchecked.")
    elif status.checks:
        waived = tuple(check.name for check in status.checks if check.state is RequiredState.WAIVED)
        parts.append(
            f"No required check has failed. You waived {_listed(waived)}." if waived else "The checks have passed."
        )
    elif project.check:
        parts.append("The check has passed.")
    if queue.confirmed_patch:
        parts.append("The rebase changed what you confirmed.")
    if status.protected and not (status.checks or status.unchecked) and project.forge != ForgeKind.NONE:
        parts.append(f"Confirm to push it, and to land it on {project.base} once the forge's checks pass.")
    else:
        parts.append(f"Confirm to land it on {project.base}.")
    return " ".join(parts) + "".join(f"\nIts last brief: {gist(brief, 400)}" for brief in briefs[-1:])


def _to_waive(status: LandingStatus) -> str:
    where = f"\n{status.pull.url}" if status.pull else ""
    return (
        f"No verdict has come in time from: {_listed(status.unanswered)}. See that the forge's CI runs and that the "
        "name is right, or waive it. The train goes on by itself if it reports. A waiver does not lift the base's own "
        f"protection.{where}"
    )


def _waived(queue: QueueRow, status: LandingStatus) -> tuple[str, ...]:
    return queue.waived.checks if queue.waived and queue.waived.patch == status.patch else ()


@routes.handle(WAIVE_CHECKS)
async def waive(ctx: Ctx, request: ById[Waiver]) -> Queue:
    tx, waiver = ctx.tx, request.body
    queue = await store.locked_queue(tx, request.id)
    refuse_unless_accepted(queue)
    status = queue.landing_status
    if HoldKind.WAIVER not in queue.holds or status is None or status.candidate is None or status.patch is None:
        raise WrongState(f"Queue {queue.id} has no overdue check. One can be waived once its deadline has passed.")
    if waiver.commit and not status.candidate.startswith(waiver.commit):
        raise HeadMoved(f"The landing of queue {queue.id} is not at {waiver.commit[:12]}. Look at its checks again.")
    queue.waived = Waived(patch=status.patch, checks=tuple(dict.fromkeys(_waived(queue, status) + status.unanswered)))
    store.release(tx, queue, HoldKind.WAIVER)
    tx.emit(
        QueueWaived(queue=queue.id, candidate=status.candidate, checks=list(status.unanswered), reason=waiver.reason)
    )
    await settle(tx, queue)
    return await queue_view(tx, queue)
