"""Agents: named configurations of a harness."""

from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from domo_contracts import agents as api
from domo_contracts.errors import InUse, InvalidInput, NameTaken, NotFound
from domo_contracts.values import ByName, Nothing, Page, Paging
from domo_contracts.vault import RESERVE_SECRETS, Reservation, SecretUse
from domo_engine.agent_holds import release_agent
from domo_engine.models import PRESENT_JOB, UNCLOSED_QUEUE, AgentRow, JobRow, QueueRow
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_PRESENT = select(AgentRow).where(AgentRow.removed_at.is_(None))


def agent_view(agent: AgentRow) -> api.Agent:
    return api.Agent.model_validate(agent, from_attributes=True)


async def named_agent(tx: Tx, name: str, *, lock: bool = False) -> AgentRow:
    query = _PRESENT.where(AgentRow.name == name)
    agent = await tx.scalar(query.with_for_update(key_share=True) if lock else query)
    if agent is None:
        raise NotFound(f"There is no agent '{name}'.")
    return agent


async def only_agent(tx: Tx) -> AgentRow | None:
    agents = (await tx.scalars(_PRESENT.where(AgentRow.harness != api.Harness.REMOTE).limit(2))).all()
    return agents[0] if len(agents) == 1 else None


async def _reserve_secrets(ctx: Ctx, settings: api.AgentSettings) -> None:
    if settings.secrets:
        names = sorted(set(settings.secrets.values()))
        await ctx.service.bus.call(RESERVE_SECRETS, Reservation(names=names, use=SecretUse.AGENT))


def _validate(agent: AgentRow) -> None:
    if agent.harness == api.Harness.COMMAND and agent.command is None:
        raise InvalidInput("command: Harness `command` needs the program and its arguments, as a list.")
    if agent.command and not agent.command[0].strip():
        raise InvalidInput("command: The first item must be the program.")


@routes.handle(api.ADD_AGENT)
async def add(ctx: Ctx, new: api.NewAgent) -> api.Agent:
    agent = AgentRow(**new.model_dump())
    _validate(agent)
    await _reserve_secrets(ctx, new)
    ctx.tx.add(agent)
    try:
        await ctx.tx.flush()
    except IntegrityError:
        raise NameTaken(f"There is an agent '{new.name}' already. Choose another name, or change that one.") from None
    ctx.tx.emit(api.AgentSaved(agent=agent.name))
    return agent_view(agent)


@routes.handle(api.CHANGE_AGENT)
async def change(ctx: Ctx, request: ByName[api.AgentSettings]) -> api.Agent:
    await _reserve_secrets(ctx, request.body)
    agent = await named_agent(ctx.tx, request.name, lock=True)
    for field, value in request.body.model_dump(exclude_unset=True).items():
        setattr(agent, field, value)
    _validate(agent)
    await release_agent(ctx.tx, agent)
    ctx.tx.emit(api.AgentSaved(agent=agent.name))
    return agent_view(agent)


@routes.handle(api.REMOVE_AGENT)
async def remove(ctx: Ctx, request: ByName[Nothing]) -> Nothing:
    agent = await named_agent(ctx.tx, request.name, lock=True)
    using = select(QueueRow.id).where(QueueRow.agent_id == agent.id, UNCLOSED_QUEUE)
    if queue := await ctx.tx.scalar(using.limit(1)):
        raise InUse(f"Queue {queue} has the agent '{agent.name}'. Close it or give it another agent first.")
    if job := await ctx.tx.scalar(select(JobRow).where(*PRESENT_JOB, JobRow.agent_id == agent.id).limit(1)):
        raise InUse(f"The cron job '{job.name}' has the agent '{agent.name}'. Change or remove the job first.")
    await release_agent(ctx.tx, agent)
    agent.removed_at = datetime.now(UTC)
    ctx.tx.emit(api.AgentRemoved(agent=agent.name))
    return Nothing()


@routes.handle(api.RESUME_AGENT)
async def resume(ctx: Ctx, request: ByName[Nothing]) -> api.Agent:
    agent = await named_agent(ctx.tx, request.name)
    await release_agent(ctx.tx, agent)
    return agent_view(agent)


@routes.handle(api.GET_AGENT)
async def get(ctx: Ctx, request: ByName[Nothing]) -> api.Agent:
    return agent_view(await named_agent(ctx.tx, request.name))


@routes.handle(api.LIST_AGENTS)
async def list_all(ctx: Ctx, paging: Paging) -> Page[api.Agent]:
    return await page(ctx.tx, _PRESENT, AgentRow.name, paging, agent_view)
