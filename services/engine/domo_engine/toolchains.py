"""Trials of a project's commands in the cage, and the generations of its caches."""

from sqlalchemy import BigInteger, any_, literal, select, update
from sqlalchemy.dialects.postgresql import ARRAY

from domo_contracts import limits
from domo_contracts.agents import DEFAULT_ROLE
from domo_contracts.errors import WrongState
from domo_contracts.orders import FIND_OUTDATED_CACHES, CacheGenerations
from domo_contracts.projects import CLEAR_CACHES, ProjectChanged
from domo_contracts.queue_events import QueueAccepted
from domo_contracts.queues import TRY_PROJECT, Queue, QueueKind, QueueOrigin
from domo_contracts.values import ByName, Nothing, gist
from domo_engine.models import Phase, ProjectRow, QueueRow
from domo_engine.projects import named_project
from domo_engine.queues.proposing import OPERATOR, add_queue
from domo_engine.queues.settling import settle
from domo_engine.queues.views import queue_view
from domo_engine.roles import named_role
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()


@routes.handle(TRY_PROJECT)
async def try_project(ctx: Ctx, request: ByName[Nothing]) -> Queue:
    tx = ctx.tx
    project = await named_project(tx, request.name, lock=True)
    if not (project.setup or project.check):
        raise WrongState(f"'{project.name}' has neither a `setup` nor a `check` command to try. Set one first.")
    queue = QueueRow(project=project, kind=QueueKind.TRIAL, role=await named_role(tx, DEFAULT_ROLE), agent=None)
    queue.title, queue.phase, queue.steps_cap = gist(f"Trial of {project.name}", limits.TITLE_CHARS), Phase.OPEN, 0
    queue.origin, queue.proposed_by = QueueOrigin.OPERATOR, OPERATOR
    await add_queue(tx, queue, ())
    tx.emit(QueueAccepted(queue=queue.id, steps_cap=0))
    await settle(tx, queue)
    return await queue_view(tx, queue)


@routes.handle(CLEAR_CACHES)
async def clear_caches(ctx: Ctx, request: ByName[Nothing]) -> Nothing:
    await drop_caches(ctx.tx, await named_project(ctx.tx, request.name))
    return Nothing()


async def drop_caches(tx: Tx, project: ProjectRow) -> None:
    """No run gets them from now on, even on a sandbox that is away and deletes them later."""
    await tx.execute(
        update(ProjectRow).filter_by(id=project.id).values(cache_generation=ProjectRow.cache_generation + 1)
    )
    tx.emit(ProjectChanged(project=project.name, fields=["caches"]))


@routes.handle(FIND_OUTDATED_CACHES)
async def find_outdated_caches(ctx: Ctx, held: CacheGenerations) -> CacheGenerations:
    projects = literal([project for project, _ in held.items], ARRAY(BigInteger))
    query = select(ProjectRow.id, ProjectRow.cache_generation).where(
        ProjectRow.id == any_(projects), ProjectRow.removed_at.is_(None)
    )
    current = {tuple(row) for row in await ctx.tx.execute(query)}
    return CacheGenerations(items=[item for item in held.items if item not in current])
