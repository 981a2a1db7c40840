"""Agents: named configurations of a harness, and remote parties."""

from datetime import UTC, datetime

from sqlalchemy import Select, select
from sqlalchemy.exc import IntegrityError

from domo_contracts import agents as api
from domo_contracts.errors import InUse, InvalidInput, NameTaken, NotFound
from domo_contracts.queues import QueueKind
from domo_contracts.relay import caged_secrets, exposure, route_of
from domo_contracts.values import ByName, Nothing, Page, Paging
from domo_contracts.vault import RESERVE_SECRETS, Reservation, SecretUse
from domo_engine.agent_holds import release_agent
from domo_engine.bookings import store as bookings
from domo_engine.models import PRESENT_JOB, UNCLOSED_QUEUE, AgentRow, JobRow, QueueRow
from domo_engine.projects import named_project
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page_of, page_rows
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_PRESENT = select(AgentRow).where(AgentRow.removed_at.is_(None))


def agent_view(agent: AgentRow) -> api.Agent:
    """Without what only a remote agent has."""
    view = api.Agent.model_validate(agent, from_attributes=True)
    return view.model_copy(update={"exposure": exposure(view)})


async def full_view(tx: Tx, agent: AgentRow) -> api.Agent:
    if agent.harness != api.Harness.REMOTE:
        return await _with_other_roads(tx, agent_view(agent))
    projects = await bookings.project_names(tx, agent) if agent.project_ids else None
    return agent_view(agent).model_copy(update={"projects": projects, "revoked": agent.token_digest is None})


async def _with_other_roads(tx: Tx, agent: api.Agent) -> api.Agent:
    """A key is kept from this agent's workers in vain if another agent hands it to its own."""
    if not ((route := route_of(agent)) and route.secret):
        return agent
    others = map(agent_view, await tx.scalars(_PRESENT.order_by(AgentRow.name)))
    if not (names := [other.name for other in others if route.secret in caged_secrets(other).values()]):
        return agent
    warning = f"But the same secret enters the cage with {', '.join(names)}, whose workers can read it."
    return agent.model_copy(update={"exposure": f"{agent.exposure} {warning}"})


async def named_agent(tx: Tx, name: str, *, lock: bool = False) -> AgentRow:
    query = _PRESENT.where(AgentRow.name == name)
    agent = await tx.scalar(query.with_for_update(key_share=True) if lock else query)
    if agent is None:
        raise NotFound(f"There is no agent '{name}'.")
    return agent


async def agent_in_turn(tx: Tx, name: str) -> AgentRow:
    """For a change. The agent can book nothing until the commit."""
    await bookings.lock_agent(tx, name)
    return await named_agent(tx, name, lock=True)


async def only_agent(tx: Tx) -> AgentRow | None:
    agents = (await tx.scalars(_PRESENT.where(AgentRow.harness != api.Harness.REMOTE).limit(2))).all()
    return agents[0] if len(agents) == 1 else None


async def _reserve_secrets(ctx: Ctx, settings: api.AgentSettings) -> None:
    if settings.secrets:
        names = sorted(set(settings.secrets.values()))
        await ctx.service.bus.call(RESERVE_SECRETS, Reservation(names=names, use=SecretUse.AGENT))


async def _project_ids(tx: Tx, agent: AgentRow, names: list[str] | None) -> list[int]:
    if names is None:
        return []
    if agent.harness != api.Harness.REMOTE:
        raise InvalidInput("projects: Only a remote agent is limited to projects.")
    if not names:
        raise InvalidInput("projects: Choose at least one.")
    return sorted({(await named_project(tx, name)).id for name in names})


async def _limit_projects(tx: Tx, agent: AgentRow, names: list[str] | None) -> None:
    agent.project_ids = await _project_ids(tx, agent, names)
    unseen = ~bookings.seen_by(agent)
    if queue := await tx.scalar(_queue_of(agent).where(unseen)):
        raise InUse(f"Queue {queue} is for '{agent.name}' alone, which would no longer see it. Hand it over first.")
    await bookings.end_bookings(tx, agent, unseen, "The operator took the project from the agent.")


def _queue_of(agent: AgentRow) -> Select[int]:
    takes_turns = QueueRow.with_agora | (QueueRow.kind == QueueKind.PIPELINE)
    has_it = (QueueRow.agent_id == agent.id) | (takes_turns & QueueRow.workspaces.any(agent_id=agent.id))
    return select(QueueRow.id).where(has_it, UNCLOSED_QUEUE).limit(1)


def _validate(agent: AgentRow) -> None:
    if agent.harness == api.Harness.REMOTE:
        for field in ("preset", "model", "base_url", "command", "secrets"):
            if getattr(agent, field):
                raise InvalidInput(f"{field}: A remote agent has none, since it is started elsewhere.")
    if agent.preset and agent.harness != api.Harness.ACP:
        raise InvalidInput("preset: Only harness `acp` takes one.")
    if agent.harness == api.Harness.ACP and not (agent.preset or agent.command):
        raise InvalidInput(f"preset: Harness `acp` needs one of {', '.join(api.Preset)}, or a `command`.")
    if agent.preset in (api.Preset.HERMES, api.Preset.OPENCODE) and not agent.model:
        raise InvalidInput(f"model: The preset `{agent.preset}` needs one.")
    if agent.harness == api.Harness.COMMAND and agent.command is None:
        raise InvalidInput("command: Harness `command` needs the program and its arguments, as a list.")
    if agent.command and not agent.command[0].strip():
        raise InvalidInput("command: The first item must be the program.")


@routes.handle(api.ADD_AGENT)
async def add(ctx: Ctx, new: api.NewAgent) -> api.Agent:
    agent = AgentRow(**new.model_dump(exclude={"projects"}))
    _validate(agent)
    await _reserve_secrets(ctx, new)
    agent.project_ids = await _project_ids(ctx.tx, agent, new.projects)
    ctx.tx.add(agent)
    try:
        await ctx.tx.flush()
    except IntegrityError:
        raise NameTaken(f"There is an agent '{new.name}' already. Choose another name, or change that one.") from None
    ctx.tx.emit(api.AgentSaved(agent=agent.name))
    return await full_view(ctx.tx, agent)


@routes.handle(api.CHANGE_AGENT)
async def change(ctx: Ctx, request: ByName[api.AgentSettings]) -> api.Agent:
    await _reserve_secrets(ctx, request.body)
    agent = await agent_in_turn(ctx.tx, request.name)
    for field, value in request.body.model_dump(exclude_unset=True, exclude={"projects"}).items():
        setattr(agent, field, value)
    _validate(agent)
    if "projects" in request.body.model_fields_set:
        await _limit_projects(ctx.tx, agent, request.body.projects)
    await release_agent(ctx.tx, agent)
    ctx.tx.emit(api.AgentSaved(agent=agent.name))
    return await full_view(ctx.tx, agent)


@routes.handle(api.REMOVE_AGENT)
async def remove(ctx: Ctx, request: ByName[Nothing]) -> Nothing:
    agent = await agent_in_turn(ctx.tx, request.name)
    if queue := await ctx.tx.scalar(_queue_of(agent)):
        raise InUse(f"Queue {queue} has the agent '{agent.name}'. Close it or give it another agent first.")
    if job := await ctx.tx.scalar(select(JobRow).where(*PRESENT_JOB, JobRow.agent_id == agent.id).limit(1)):
        raise InUse(f"The cron job '{job.name}' has the agent '{agent.name}'. Change or remove the job first.")
    await release_agent(ctx.tx, agent)
    await bookings.shut_out(ctx.tx, agent)
    agent.removed_at = datetime.now(UTC)
    ctx.tx.emit(api.AgentRemoved(agent=agent.name))
    return Nothing()


@routes.handle(api.RESUME_AGENT)
async def resume(ctx: Ctx, request: ByName[Nothing]) -> api.Agent:
    agent = await named_agent(ctx.tx, request.name)
    await release_agent(ctx.tx, agent)
    return await full_view(ctx.tx, agent)


@routes.handle(api.GET_AGENT)
async def get(ctx: Ctx, request: ByName[Nothing]) -> api.Agent:
    return await full_view(ctx.tx, await named_agent(ctx.tx, request.name))


@routes.handle(api.LIST_AGENTS)
async def list_all(ctx: Ctx, paging: Paging) -> Page[api.Agent]:
    agents = await page_rows(ctx.tx, _PRESENT, AgentRow.name, paging)
    return page_of([await full_view(ctx.tx, agent) for agent in agents], "name", paging)
