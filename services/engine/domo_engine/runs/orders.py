"""The calls that a sandbox makes about its orders, and those that the vault makes about its tickets."""

from sqlalchemy import extract, func, select, tuple_, update

from domo_contracts import orders as api
from domo_contracts.errors import LeaseLost
from domo_contracts.relay import caged_secrets
from domo_contracts.repositories import (
    INSPECT_COMMIT,
    CommitQuery,
)
from domo_contracts.runs import RunKind, RunState
from domo_contracts.values import Nothing, WithToken
from domo_engine.agents import agent_view
from domo_engine.models import NoteRow, RunRow
from domo_engine.runs import claiming
from domo_engine.runs.budgets import stop_if_over_budget
from domo_engine.runs.ending import end_run, finish_hand_over, record_usage
from domo_engine.runs.leases import leased, ticketed
from domo_engine.sandboxes.store import seen
from domo_engine.service import Ctx, Engine
from domo_runtime.database import seconds_from_now
from domo_runtime.routes import Routes

routes = Routes[Engine]()


@routes.handle(api.CLAIM)
async def claim(ctx: Ctx, asking: api.Asking) -> api.Claimed:
    sandbox = await seen(ctx.tx, asking, free_mb=asking.free_mb)
    if sandbox is None:
        raise LeaseLost(f"This is not the boot of the sandbox '{asking.name}' that joined last.")
    return await claiming.claim(ctx.tx, sandbox, ctx.service.settings.lease_seconds)


@routes.handle(api.RENEW)
async def renew(ctx: Ctx, renewal: api.Renewal) -> api.Renewed:
    await seen(ctx.tx, renewal.sandbox)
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
    run.session_id, workspace = started.session_id, queue.workspace_of(run)
    if workspace.session is None or workspace.session.id != started.session_id:
        workspace.session = api.Session(id=started.session_id)
    return Nothing()


@routes.handle(api.REPORT_USAGE)
async def report_usage(ctx: Ctx, so_far: api.UsageSoFar) -> Nothing:
    queue, run = await leased(ctx.tx, so_far.lease, RunState.RUNNING)
    record_usage(run, so_far.usage)
    await stop_if_over_budget(ctx.tx, queue)
    return Nothing()


@routes.handle(api.REPORT_TIME)
async def report_time(ctx: Ctx, so_far: api.TimeSoFar) -> api.Quiet:
    queue, run = await leased(ctx.tx, so_far.lease, RunState.RUNNING)
    run.seconds = so_far.seconds
    await stop_if_over_budget(ctx.tx, queue)
    since = select(extract("epoch", func.now() - func.max(NoteRow.at))).where(NoteRow.step_id == run.step_id)
    return api.Quiet(seconds=await ctx.tx.scalar(since))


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
        name, head = queue.workspace_of(run).name, handed.workspace.head
        query = CommitQuery(project_id=queue.project_id, queue=queue.id, workspace=name, commit=head, paths=paths)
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
    agent = queue.agent_in(queue.workspace_of(run)) if runs_agent else None
    caged = caged_secrets(agent_view(agent)) if agent else {}
    # The agent may have been changed since the run was given its stand-in.
    variables = {variable: name for variable, name in caged.items() if name != run.model_secret}
    return api.SecretNames(variables=variables, relayed=run.model_secret, files=queue.files_for(run))
