"""Who let a queue start and land. It is read from the feed, which is the audit trail."""

from collections.abc import Sequence

from sqlalchemy import select

from domo_contracts import provenance as api
from domo_contracts.events import Recorded
from domo_contracts.landings import LandingMoved
from domo_contracts.pipelines import Action, PipelineDecided
from domo_contracts.queue_events import QueueAccepted, QueueConfirmed, QueueReady
from domo_contracts.values import ById, Nothing
from domo_contracts.waivers import QueueWaived
from domo_engine.queues import store
from domo_engine.service import Ctx, Engine
from domo_runtime.routes import Routes
from domo_runtime.tables import events

routes = Routes[Engine]()

_EVENTS = (QueueAccepted, QueueReady, QueueConfirmed, QueueWaived, PipelineDecided, LandingMoved)
_RELEASING = (Action.MERGE, Action.OVERRIDE)


@routes.handle(api.GET_APPROVALS)
async def approvals(ctx: Ctx, request: ById[Nothing]) -> api.Approvals:
    queue = await store.read_queue(ctx.tx, request.id)
    query = select(events).where(events.c.queue == queue.id, events.c.type.in_(event.type for event in _EVENTS))
    rows = (await ctx.tx.execute(query.order_by(events.c.seq))).all()
    history = [Recorded.model_validate(row._asdict()) for row in rows]
    patch = queue.landing_status.patch if queue.landing_status else None
    return approvals_in(history, patch, decided=queue.head_confirmed)


def approvals_in(history: Sequence[Recorded], patch: str | None, *, decided: bool) -> api.Approvals:
    """Of the work that landed with that patch. `decided`: a person released it from Agora, and not a verdict alone."""
    moves = (LandingMoved.model_validate(event.data).status for event in history if event.type == LandingMoved.type)
    outdated = {status.candidate for status in moves if status.patch != patch}
    found = api.Approvals(acceptances=[], confirmations=[], waivers=[], decisions=[])
    for event in history:
        act = {**event.data, "by": event.by, "at": event.at}
        match event.type:
            case QueueAccepted.type:
                found.acceptances.append(api.Accepted.model_validate(act))
            case QueueConfirmed.type if act["candidate"] not in outdated:
                found.confirmations.append(api.Confirmed.model_validate(act))
            case QueueWaived.type if act["candidate"] not in outdated:
                found.waivers.append(api.WaiverGiven.model_validate(act))
            case PipelineDecided.type:
                found.decisions.append(api.Decided.model_validate(act["decision"] | {"by": event.by}))
            case QueueReady.type:
                found.confirmations.clear()
                found.waivers.clear()
    releases = [index for index, decision in enumerate(found.decisions) if decision.action in _RELEASING]
    for index in releases[:-1] if decided else releases:
        found.decisions[index] = found.decisions[index].model_copy(update={"void": True})
    return found
