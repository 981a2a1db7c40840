"""What a credential may read and write in the train's repositories."""

from domo_contracts.repositories import GET_GRANT, Grant, GrantQuery, base_ref
from domo_contracts.runs import RunState
from domo_contracts.values import WithToken
from domo_engine.bookings.store import held_by, visible_project
from domo_engine.deliveries.callers import identify, is_remote
from domo_engine.models import QueueRow
from domo_engine.projects import project_view
from domo_engine.runs.leases import ticketed
from domo_engine.runs.tasks import ref_of
from domo_engine.service import Ctx, Engine
from domo_runtime.routes import Routes

routes = Routes[Engine]()


@routes.handle(GET_GRANT)
async def grant(ctx: Ctx, request: WithToken[GrantQuery]) -> Grant:
    if is_remote(request.token):
        agent = (await identify(ctx.service, request.token)).agent
        project = await visible_project(ctx.tx, agent, request.body.project or "")
        booked = await ctx.tx.scalars(held_by(agent).where(QueueRow.project_id == project.id))
        return Grant(project=project_view(project), booked=list(booked))
    queue, run = await ticketed(ctx.tx, request.token)
    own = ref_of(queue, run)
    return Grant(
        project=project_view(queue.project),
        read=[base_ref(queue.project.base), own],
        write=own if run.state == RunState.HANDING_OVER else None,
    )
