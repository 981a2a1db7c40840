"""Work that an agent proposes, and the limits that keep proposals from breeding."""

from sqlalchemy import ColumnElement, func, select

from domo_contracts import limits
from domo_contracts.agents import DEFAULT_ROLE, FREE_ROLE
from domo_contracts.assignments import PROPOSE, Proposal, Proposed, Verb
from domo_contracts.errors import InvalidInput, LimitReached, NotFound
from domo_contracts.queues import NewQueue, QueueKind, QueueOrigin
from domo_contracts.values import WithToken
from domo_engine.bookings.store import held_by, project_names, visible_project
from domo_engine.deliveries.callers import Caller, Work, admit, take_turn, work_of
from domo_engine.deliveries.redacting import redacted
from domo_engine.models import UNCLOSED_QUEUE, AgentRow, Phase, QueueRow
from domo_engine.queues.proposing import propose
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()


@routes.handle(PROPOSE)
async def propose_as_agent(ctx: Ctx, request: WithToken[Proposal]) -> Proposed:
    tx, caller = ctx.tx, await admit(ctx.service, request.token, Verb.PROPOSE)
    proposal = await redacted(ctx.service, caller, request.body)
    agent = await take_turn(tx, caller)
    work = await _parent(tx, caller, agent, proposal)
    if work:
        await _refuse_over(tx, QueueRow.parent == work.queue.id, limits.PROPOSALS_PER_QUEUE, "This queue")
    await _refuse_over(tx, QueueRow.proposed_by == agent.name, limits.PROPOSALS_PER_AGENT, f"The agent '{agent.name}'")
    new = NewQueue(
        project=work.queue.project.name if work else await _project(tx, agent, proposal.project),
        title=proposal.title,
        steps=proposal.steps,
        role=_coding_role(caller.queue) if caller.queue else FREE_ROLE,
        # An agent that only talks or reads may be on a cheaper model, so then the operator chooses.
        agent=agent.name if caller.queue and _writes_code(caller.queue) else None,
    )
    parent, step = (work.queue.id, work.step.id) if work else (None, None)
    queue = await propose(tx, new, by=agent.name, parent=parent, parent_step=step)
    return Proposed(id=queue.id, detail="Proposed. It starts only if the operator accepts it.")


async def _parent(tx: Tx, caller: Caller, agent: AgentRow, proposal: Proposal) -> Work | None:
    """The work that it comes from. A free agent's has none if it names only a project, or holds no booking."""
    unbooked = caller.queue is None and proposal.booking is None
    if unbooked and (proposal.project or not await tx.scalar(held_by(agent))):
        return None
    work = await work_of(tx, caller, proposal.booking)
    if proposal.project not in (None, work.queue.project.name):
        raise NotFound(f"Your work is in the project '{work.queue.project.name}'. It can lead to no other's.")
    return work


async def _project(tx: Tx, agent: AgentRow, name: str | None) -> str:
    if name:
        return (await visible_project(tx, agent, name)).name
    names = await project_names(tx, agent)
    if len(names) != 1:
        raise InvalidInput(f"project: Say which one. Yours are: {', '.join(names) or 'none'}.")
    return names[0]


def _writes_code(queue: QueueRow) -> bool:
    return queue.kind in (QueueKind.WORK, QueueKind.PIPELINE) and queue.role.writes


def _coding_role(parent: QueueRow) -> str:
    return parent.role.name if _writes_code(parent) else DEFAULT_ROLE


async def _refuse_over(tx: Tx, whose: ColumnElement[bool], limit: int, who: str) -> None:
    """Exact, since the caller holds the agent's turn and the parent's lock until it commits."""
    is_open = UNCLOSED_QUEUE & (QueueRow.phase == Phase.PROPOSED) & (QueueRow.origin == QueueOrigin.AGENT)
    if (await tx.execute(select(func.count()).where(is_open, whose))).scalar_one() >= limit:
        raise LimitReached(
            f"{who} has {limit} proposals that the operator has neither accepted nor rejected, which is the limit. "
            "Put the rest into your report."
        )
