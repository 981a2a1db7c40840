"""A sandbox's own calls about itself, and the operator's verbs on it."""

from sqlalchemy import BigInteger, any_, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY, insert

from domo_contracts import sandboxes as api
from domo_contracts.orders import FIND_DISPOSABLE, JOIN, Disposable, Joining, Workspaces, workspace_name
from domo_contracts.runs import RunState
from domo_contracts.values import ByName, Nothing, Page, Paging
from domo_engine.models import LIVE_RUN, UNCLOSED_QUEUE, QueueRow, RunRow, SandboxRow, WorkspaceRow
from domo_engine.queues.store import locked_queue
from domo_engine.runs.ending import lose_run
from domo_engine.runs.leases import revoke
from domo_engine.sandboxes import store
from domo_engine.sandboxes.removal import remove_sandbox
from domo_engine.service import Ctx, Engine
from domo_engine.switches import chosen
from domo_runtime.database import Tx, seconds_from_now
from domo_runtime.paging import page_of, page_rows
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_QUEUES = (
    select(func.count(QueueRow.id.distinct()))
    .where(UNCLOSED_QUEUE, WorkspaceRow.queue_id == QueueRow.id, WorkspaceRow.sandbox == SandboxRow.name)
    .scalar_subquery()
)


async def _view(tx: Tx, sandbox: SandboxRow) -> api.Sandbox:
    facts = select(store.ONLINE, _QUEUES, store.RUNNING).where(SandboxRow.name == sandbox.name)
    online, queues, running = (await tx.execute(facts)).one()
    return api.Sandbox(
        name=sandbox.name,
        cage=sandbox.cage,
        joined_at=sandbox.joined_at,
        seen_at=sandbox.seen_at,
        online=online,
        draining=sandbox.draining,
        free_mb=sandbox.free_mb,
        short_of_space=await store.is_short_of_space(tx, sandbox),
        queues=queues,
        running=running,
    )


@routes.handle(JOIN)
async def join(ctx: Ctx, joining: Joining) -> Nothing:
    tx, name = ctx.tx, joining.sandbox.name
    if await store.seen(tx, joining.sandbox):
        return Nothing()
    now = func.now()
    facts = {"boot": joining.sandbox.boot, "cage": joining.cage, "joined_at": now, "seen_at": now, "removed": False}
    upsert = insert(SandboxRow).values(name=name, **facts)
    await tx.execute(upsert.on_conflict_do_update(index_elements=[SandboxRow.name], set_=facts))
    held = select(RunRow.queue_id).where(LIVE_RUN, RunRow.sandbox == name).distinct().order_by(RunRow.queue_id)
    for queue_id in (await tx.scalars(held)).all():
        queue = await locked_queue(tx, queue_id)
        for run in [run for run in queue.runs if run.sandbox == name]:
            if run.state == RunState.RUNNING:
                await lose_run(tx, queue, run, "The sandbox was restarted.")
            else:
                revoke(run)
    tx.emit(api.SandboxJoined(sandbox=name))
    return Nothing()


@routes.handle(FIND_DISPOSABLE)
async def find_disposable(ctx: Ctx, workspaces: Workspaces) -> Disposable:
    """Never a workspace that its queue has left behind, which may have commits that the train never got."""
    kept = (await chosen(ctx.tx)).retention_days * 24 * 3600
    queues = [int(name.partition(".")[0]) for name in workspaces.names]
    query = select(WorkspaceRow.queue_id, WorkspaceRow.name).where(
        WorkspaceRow.queue_id == any_(literal(queues, ARRAY(BigInteger))),
        WorkspaceRow.queue_id == QueueRow.id,
        WorkspaceRow.sandbox == workspaces.sandbox.name,
        QueueRow.closed_at <= seconds_from_now(-kept),
        ~WorkspaceRow.unsaved,
        ~QueueRow.runs.any(),
    )
    disposable = {workspace_name(*row) for row in await ctx.tx.execute(query)}
    return Disposable(names=[name for name in workspaces.names if name in disposable])


@routes.handle(api.LIST_SANDBOXES)
async def list_all(ctx: Ctx, paging: Paging) -> Page[api.Sandbox]:
    rows = await page_rows(ctx.tx, store.PRESENT, SandboxRow.name, paging)
    return page_of([await _view(ctx.tx, row) for row in rows], "name", paging)


async def _set_draining(tx: Tx, name: str, *, draining: bool) -> api.Sandbox:
    sandbox = await store.locked_sandbox(tx, name)
    sandbox.draining = draining
    tx.emit(api.SandboxChanged(sandbox=name, draining=draining))
    return await _view(tx, sandbox)


@routes.handle(api.DRAIN_SANDBOX)
async def drain(ctx: Ctx, request: ByName[Nothing]) -> api.Sandbox:
    return await _set_draining(ctx.tx, request.name, draining=True)


@routes.handle(api.RESUME_SANDBOX)
async def resume(ctx: Ctx, request: ByName[Nothing]) -> api.Sandbox:
    return await _set_draining(ctx.tx, request.name, draining=False)


@routes.handle(api.REMOVE_SANDBOX)
async def remove(ctx: Ctx, request: ByName[Nothing]) -> Nothing:
    sandbox = await store.locked_sandbox(ctx.tx, request.name)
    await remove_sandbox(ctx.tx, sandbox, f"The operator removed the sandbox '{sandbox.name}'.")
    return Nothing()
