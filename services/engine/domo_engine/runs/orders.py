"""The calls that a sandbox makes about its orders, and those that the train and the vault make about its tickets."""

from sqlalchemy import func, select, tuple_, update
from sqlalchemy.dialects.postgresql import insert

from domo_contracts import orders as api
from domo_contracts.errors import LeaseLost
from domo_contracts.repositories import (
    GET_GRANT,
    INSPECT_COMMIT,
    CommitQuery,
    Grant,
    base_ref,
    candidate_ref,
    queue_ref,
)
from domo_contracts.runs import RunKind, RunState
from domo_contracts.values import Nothing, Page, Paging, WithToken
from domo_engine.models import LIVE_RUN, RunRow, SandboxRow
from domo_engine.projects import project_view
from domo_engine.queues.store import locked_queue
from domo_engine.runs import claiming
from domo_engine.runs.ending import end_run, finish_hand_over, lose_run
from domo_engine.runs.leases import leased, revoke, ticketed
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx, seconds_from_now
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Engine]()


async def _is_current(tx: Tx, sandbox: api.Identity) -> bool:
    """Notes that it was seen, and keeps a newer boot from joining until we commit."""
    seen = update(SandboxRow).filter_by(name=sandbox.name, boot=sandbox.boot).values(seen_at=func.now())
    return await tx.scalar(seen.returning(SandboxRow.name)) is not None


@routes.handle(api.JOIN)
async def join(ctx: Ctx, joining: api.Joining) -> Nothing:
    tx, name = ctx.tx, joining.sandbox.name
    if await _is_current(tx, joining.sandbox):
        return Nothing()
    facts = {"boot": joining.sandbox.boot, "cage": joining.cage, "joined_at": func.now(), "seen_at": func.now()}
    upsert = insert(SandboxRow).values(name=name, **facts)
    await tx.execute(upsert.on_conflict_do_update(index_elements=[SandboxRow.name], set_=facts))
    held = select(RunRow.queue_id).where(LIVE_RUN, RunRow.sandbox == name).order_by(RunRow.queue_id)
    for queue_id in (await tx.scalars(held)).all():
        queue = await locked_queue(tx, queue_id)
        if (run := queue.run) and run.sandbox == name:
            if run.state == RunState.RUNNING:
                await lose_run(tx, queue, run, "The sandbox was restarted.")
            else:
                revoke(run)
    tx.emit(api.SandboxJoined(sandbox=name))
    return Nothing()


@routes.handle(api.LIST_SANDBOXES)
async def list_sandboxes(ctx: Ctx, paging: Paging) -> Page[api.Sandbox]:
    lately = (await ctx.tx.execute(select(seconds_from_now(-3 * api.CLAIM_SECONDS)))).scalar_one()

    def view(row: SandboxRow) -> api.Sandbox:
        online = row.seen_at > lately
        return api.Sandbox(name=row.name, cage=row.cage, joined_at=row.joined_at, seen_at=row.seen_at, online=online)

    return await page(ctx.tx, select(SandboxRow), SandboxRow.name, paging, view)


@routes.handle(api.CLAIM)
async def claim(ctx: Ctx, sandbox: api.Identity) -> api.Claimed:
    if not await _is_current(ctx.tx, sandbox):
        raise LeaseLost(f"This is not the boot of the sandbox '{sandbox.name}' that joined last.")
    return await claiming.claim(ctx.tx, sandbox.name, ctx.service.settings.lease_seconds)


@routes.handle(api.RENEW)
async def renew(ctx: Ctx, renewal: api.Renewal) -> api.Renewed:
    await _is_current(ctx.tx, renewal.sandbox)
    statement = (
        update(RunRow)
        .where(tuple_(RunRow.id, RunRow.epoch).in_((lease.run, lease.epoch) for lease in renewal.leases))
        .where(RunRow.lease_until.is_not(None))
        .values(lease_until=seconds_from_now(ctx.service.settings.lease_seconds))
        .returning(RunRow.id, RunRow.epoch, RunRow.stopping & (RunRow.state == RunState.RUNNING))
    )
    held = {api.Lease(run=run, epoch=epoch): stop for run, epoch, stop in await ctx.tx.execute(statement)}
    return api.Renewed(
        stop=[lease for lease, stop in held.items() if stop],
        lost=[lease for lease in renewal.leases if lease not in held],
    )


@routes.handle(api.START_SESSION)
async def start_session(ctx: Ctx, started: api.SessionStarted) -> Nothing:
    queue, run = await leased(ctx.tx, started.lease, RunState.RUNNING)
    run.session_id = started.session_id
    if queue.session is None or queue.session.id != started.session_id:
        queue.session = api.Session(id=started.session_id)
    return Nothing()


@routes.handle(api.END_RUN)
async def end(ctx: Ctx, ending: api.Ending) -> Nothing:
    await end_run(ctx.tx, *await leased(ctx.tx, ending.lease, RunState.RUNNING), ending)
    return Nothing()


@routes.handle(api.HANDED_OVER)
async def handed_over(ctx: Ctx, handed: api.HandedOver) -> Nothing:
    missing: list[str] = []
    if handed.workspace:
        async with ctx.service.database.begin() as tx:
            queue, run = await leased(tx, handed.lease, RunState.HANDING_OVER)
        report = queue.step(run.step_id).report
        paths = report.delivery.artifacts if report else []
        query = CommitQuery(project_id=queue.project_id, queue=queue.id, commit=handed.workspace.head, paths=paths)
        facts = await ctx.service.bus.call(INSPECT_COMMIT, query)
        if not facts.held:
            raise LeaseLost("The train does not hold that commit. The hand-over will be offered again.")
        missing = facts.missing
    await finish_hand_over(ctx.tx, *await leased(ctx.tx, handed.lease, RunState.HANDING_OVER), handed, missing)
    return Nothing()


@routes.handle(api.RUN_SECRET_NAMES)
async def secret_names(ctx: Ctx, request: WithToken[Nothing]) -> api.SecretNames:
    queue, run = await ticketed(ctx.tx, request.token)
    runs_agent = run.kind == RunKind.STEP and run.state == RunState.RUNNING
    return api.SecretNames(variables=queue.agent.secrets if runs_agent and queue.agent else {})


@routes.handle(GET_GRANT)
async def grant(ctx: Ctx, request: WithToken[Nothing]) -> Grant:
    queue, run = await ticketed(ctx.tx, request.token)
    own = queue_ref(queue.id) if run.kind == RunKind.STEP else candidate_ref(queue.id)
    return Grant(
        project=project_view(queue.project),
        read=[base_ref(queue.project.base), own],
        write=own if run.state == RunState.HANDING_OVER else None,
    )
