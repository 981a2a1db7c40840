"""Who let a queue start and land. It is read from the feed, which is the audit trail."""

from sqlalchemy import select

from domo_contracts import provenance as api
from domo_contracts.pipelines import Action, PipelineDecided
from domo_contracts.queues import QueueAccepted, QueueConfirmed, QueueReady
from domo_contracts.values import ById, Nothing
from domo_contracts.waivers import QueueWaived
from domo_engine.service import Ctx, Engine
from domo_runtime.routes import Routes
from domo_runtime.tables import events

routes = Routes[Engine]()

_TYPES = [event.type for event in (QueueAccepted, QueueReady, QueueConfirmed, QueueWaived, PipelineDecided)]
_RELEASING = (Action.MERGE, Action.OVERRIDE)


@routes.handle(api.GET_APPROVALS)
async def approvals(ctx: Ctx, request: ById[Nothing]) -> api.Approvals:
    found = api.Approvals(acceptances=[], confirmations=[], waivers=[], decisions=[])
    query = select(events).where(events.c.queue == request.id, events.c.type.in_(_TYPES))
    for event in await ctx.tx.execute(query.order_by(events.c.seq)):
        act = {**event.data, "by": event.by, "at": event.at}
        match event.type:
            case QueueAccepted.type:
                found.acceptances.append(api.Accepted.model_validate(act))
            case QueueConfirmed.type:
                found.confirmations.append(api.Confirmed.model_validate(act))
            case QueueWaived.type:
                found.waivers.append(api.WaiverGiven.model_validate(act))
            case PipelineDecided.type:
                found.decisions.append(api.Decided.model_validate(event.data["decision"] | {"by": event.by}))
            case QueueReady.type:
                found.confirmations.clear()
                found.waivers.clear()
    releases = [index for index, decided in enumerate(found.decisions) if decided.action in _RELEASING]
    for index in releases[:-1]:
        found.decisions[index] = found.decisions[index].model_copy(update={"void": True})
    return found
