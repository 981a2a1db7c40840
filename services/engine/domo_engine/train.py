"""The list of landings: every queue that has gone to the train, with where it stands and why."""

from collections.abc import Sequence

from sqlalchemy import func, select, tuple_
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.orm import aliased, raiseload

from domo_contracts.landings import LandingMoved, LandingStatus, RequiredState, Stage
from domo_contracts.queues import Hold, HoldKind, Outcome
from domo_contracts.train import LIST_LANDINGS, Landing, LandingQuery, LandingState
from domo_contracts.values import Page, clipped, gist
from domo_engine.models import UNCLOSED_QUEUE, Phase, QueueRow
from domo_engine.projects import named_project
from domo_engine.service import Ctx, Engine
from domo_engine.switches import chosen
from domo_runtime.database import Tx
from domo_runtime.paging import number_cursor, page_of
from domo_runtime.routes import Routes
from domo_runtime.tables import events

routes = Routes[Engine]()

_REASON_CHARS = 300
_DETAIL_CHARS = 10_000


@routes.handle(LIST_LANDINGS)
async def list_landings(ctx: Ctx, query: LandingQuery) -> Page[Landing]:
    tx = ctx.tx
    await tx.snapshot()
    queues = await _page(tx, query)
    places, stopped = await _places(tx), (await chosen(tx)).stopped
    parting = await _last_statuses(tx, [queue.id for queue in queues if queue.landing_status is None])

    def view(queue: QueueRow) -> Landing:
        status = queue.landing_status or parting.get(queue.id, LandingStatus())
        holds = {kind: queue.holds[kind].detail for kind in HoldKind if kind in queue.holds}
        state, reason = standing(queue.phase, queue.outcome, holds, status, stopped=stopped)
        return Landing(
            queue=queue.id,
            project=queue.project.name,
            base=queue.project.base,
            title=queue.title,
            position=places.get(queue.id),
            state=state,
            reason=reason and gist(reason, _REASON_CHARS),
            holds=[Hold(kind=kind, detail=clipped(detail, _DETAIL_CHARS)) for kind, detail in holds.items()],
            status=status,
            attempt=queue.attempt,
            ended_at=queue.closed_at,
        )

    return page_of(map(view, queues), "queue", query)


async def _page(tx: Tx, query: LandingQuery) -> Sequence[QueueRow]:
    """The cursor is a queue's id. That queue keeps its place in the order when it leaves the list."""
    key = QueueRow.closed_at if query.ended else QueueRow.position
    wanted = select(QueueRow).where(QueueRow.attempt > 0, ~UNCLOSED_QUEUE if query.ended else UNCLOSED_QUEUE)
    if query.project:
        wanted = wanted.where(QueueRow.project_id == (await named_project(tx, query.project)).id)
    if query.after is not None:
        last = aliased(QueueRow)
        mark = select(getattr(last, key.key), last.id).where(last.id == number_cursor(query.after)).scalar_subquery()
        wanted = wanted.where(tuple_(key, QueueRow.id) < mark if query.ended else tuple_(key, QueueRow.id) > mark)
    order = (key.desc(), QueueRow.id.desc()) if query.ended else (key, QueueRow.id)
    wanted = wanted.order_by(*order).limit(query.limit + 1).options(raiseload(QueueRow.steps))
    return (await tx.scalars(wanted)).unique().all()


async def _places(tx: Tx) -> dict[int, int]:
    place = func.row_number().over(partition_by=QueueRow.project_id, order_by=(QueueRow.position, QueueRow.id))
    landing = select(QueueRow.id, place.label("place")).where(UNCLOSED_QUEUE, QueueRow.phase == Phase.LANDING)
    return {row.id: row.place for row in await tx.execute(landing)}


async def _last_statuses(tx: Tx, queues: list[int]) -> dict[int, LandingStatus]:
    """A queue that is taken back loses its status. The feed still has it."""
    moves = select(events.c.queue, events.c.data).where(events.c.queue.in_(queues), events.c.type == LandingMoved.type)
    rows = await tx.execute(moves.ext(distinct_on(events.c.queue)).order_by(events.c.queue, events.c.seq.desc()))
    return {row.queue: LandingMoved.model_validate(row.data).status for row in rows}


def standing(
    phase: Phase, outcome: Outcome | None, holds: dict[HoldKind, str], status: LandingStatus, *, stopped: bool
) -> tuple[LandingState, str | None]:
    if outcome is not None:
        return _ending(outcome, status)
    if phase != Phase.LANDING:
        return LandingState.RETURNED, _setback(status)
    if HoldKind.OPERATOR in holds:
        return LandingState.HELD, "You hold it."
    if obstacle := holds.get(HoldKind.FAILED) or holds.get(HoldKind.VAULT_LOCKED):
        return LandingState.OBSTRUCTED, obstacle.partition("\n")[0]
    if stopped and status.stage != Stage.PUSHING:
        return LandingState.HELD, "The stop switch is on."
    if status.stage in (Stage.CONFIRMING, Stage.OVERDUE) and not holds:  # Answered, and the train has yet to hear.
        return LandingState.QUEUED, "It waits for its turn."
    return LandingState(status.stage), f"It waits for {status.waits_for}."


def _ending(outcome: Outcome, status: LandingStatus) -> tuple[LandingState, str | None]:
    if outcome == Outcome.DONE:
        return LandingState.EMPTY, "There was nothing to land."
    if outcome != Outcome.LANDED:
        return LandingState.REMOVED, f"It was {outcome}."
    remarks = ["It was merged by hand."] * status.by_hand + ["No check ran on it."] * status.unchecked
    return LandingState.LANDED, " ".join([*remarks, *status.reasons]) or None


def _setback(status: LandingStatus) -> str:
    match status.stage:
        case Stage.CONFLICT:
            return f"It conflicts with the base{_naming(' in ', status.conflicts)}."
        case Stage.RED:
            failed = [check.name for check in status.checks if check.state == RequiredState.FAILED]
            return f"A check failed{_naming(': ', failed)}."
        case Stage.REFUSED:
            return " ".join(["It holds what must not land.", *status.reasons])
        case Stage.ALTERED:
            return "The rebase changed what was audited."
        case _:
            return "It was taken back for more work."


def _naming(lead: str, names: Sequence[str]) -> str:
    return lead + ", ".join(names) if names else ""
