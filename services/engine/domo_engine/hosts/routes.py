"""The proxy's calls, and the operator's about a project's hosts."""

from sqlalchemy import func, select

from domo_contracts import egress as api
from domo_contracts import limits
from domo_contracts.agent_hosts import own_server, vendor_hosts
from domo_contracts.ecosystems import PRESETS
from domo_contracts.errors import LimitReached, NotFound, Unauthorized, Unavailable
from domo_contracts.hosts import Endpoint, is_listed
from domo_contracts.projects import Project, ProjectChanged
from domo_contracts.runs import RunKind
from domo_contracts.values import ByName, Nothing, WithToken
from domo_engine.agents import agent_view
from domo_engine.hosts.refusals import refused_lately
from domo_engine.models import AgentRow, ProjectRow, QueueRow, RefusedHostRow, RunRow, WorkspaceRow
from domo_engine.projects import named_project, project_view
from domo_engine.runs.reading import read_run
from domo_engine.service import Ctx, Engine
from domo_runtime.routes import Routes
from domo_runtime.tokens import digest

routes = Routes[Engine]()

_AT_WORK = (RunRow.kind == RunKind.STEP) & (AgentRow.id == func.coalesce(WorkspaceRow.agent_id, QueueRow.agent_id))
_PERMIT = (
    select(RunRow.id, ProjectRow.name, ProjectRow.hosts, AgentRow)
    .join(QueueRow, RunRow.queue_id == QueueRow.id)
    .join(ProjectRow, QueueRow.project_id == ProjectRow.id)
    .outerjoin(WorkspaceRow, RunRow.workspace_id == WorkspaceRow.id)
    .outerjoin(AgentRow, _AT_WORK)
)


@routes.handle(api.RUN_PERMIT)
async def permit(ctx: Ctx, request: WithToken[Nothing]) -> api.Permit:
    found = (await ctx.tx.execute(_PERMIT.where(RunRow.proxy_digest == digest(request.token)))).first()
    if found is None:
        raise Unauthorized("This password belongs to no live run.")
    run, project, hosts, row = found
    if row is None:
        return api.Permit(run=run, project=project, hosts=hosts)
    agent = agent_view(row)
    server = own_server(agent)
    return api.Permit(run=run, project=project, hosts=[*hosts, *vendor_hosts(agent)], server=server and str(server))


@routes.handle(api.RECORD_REFUSALS)
async def record(ctx: Ctx, refusals: api.Refusals) -> Nothing:
    await ctx.tx.lock(f"refused hosts {refusals.run}")
    run = await read_run(ctx.tx, refusals.run)
    rows = {(row.host, row.port): row for row in await ctx.tx.scalars(select(RefusedHostRow).filter_by(run_id=run.id))}
    for refusal, count in refusals.counts:
        row = rows.get((refusal.host, refusal.port))
        if row is None and len(rows) >= limits.REFUSED_HOSTS:
            continue
        if row is None or (row.address is None and refusal.address):
            ctx.tx.emit(api.HostRefused(queue=run.queue_id, run=run.id, host=refusal.host, port=refusal.port))
        if row is None:
            row = rows[refusal.host, refusal.port] = RefusedHostRow(run_id=run.id, count=0, **refusal.model_dump())
            ctx.tx.add(row)
        row.address, row.closed, row.count, row.last_at = refusal.address, refusal.closed, row.count + count, func.now()
    return Nothing()


@routes.handle(api.GET_HOSTS)
async def get(ctx: Ctx, request: ByName[api.HostsQuery]) -> api.ProjectHosts:
    project = project_view(await named_project(ctx.tx, request.name))
    refused = await refused_lately(ctx.tx, project.id)
    await ctx.tx.rollback()  # Hold no transaction while the train is asked.
    try:
        found = await ctx.service.bus.call(api.FIND_PRESETS, api.PresetsQuery(project=project, wait=request.body.wait))
    except Unavailable as error:
        found = api.FoundPresets(problem=error.detail)
    suggested = [
        api.Suggestion(preset=preset, file=file, hosts=missing)
        for preset, file in found.files.items()
        if (missing := [host for host in PRESETS[preset].hosts.split() if not _has(project, host)])
    ]
    return api.ProjectHosts(allowed=project.hosts, refused=refused, suggested=suggested, problem=found.problem)


def _has(project: Project, host: str) -> bool:
    return is_listed(project.hosts, Endpoint(host, 443))


@routes.handle(api.CHANGE_HOSTS)
async def change(ctx: Ctx, request: ByName[api.HostsChange]) -> Project:
    project, wanted = await named_project(ctx.tx, request.name, lock=True), request.body
    if absent := [rule for rule in wanted.remove if rule not in project.hosts]:
        raise NotFound(f"{', '.join(absent)}: not among the hosts of '{project.name}'. Nothing was changed.")
    hosts = list(dict.fromkeys([*(rule for rule in project.hosts if rule not in wanted.remove), *wanted.allow]))
    if len(hosts) > limits.HOSTS:
        raise LimitReached(f"A project may allow {limits.HOSTS} hosts. A rule such as *.example.org covers many.")
    if hosts != project.hosts:
        project.hosts = hosts
        ctx.tx.emit(ProjectChanged(project=project.name, fields=["hosts"]))
    return project_view(project)
