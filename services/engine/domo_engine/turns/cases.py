"""Which queues need Agora, and how a pipeline is proposed."""

from sqlalchemy import select

from domo_contracts import limits
from domo_contracts import turns as api
from domo_contracts.errors import InvalidInput, WrongState
from domo_contracts.queue_events import QueueEdited
from domo_contracts.queues import HoldKind, Queue, QueueKind, QueueOrigin, StepOrigin, StepState
from domo_contracts.values import ById, Nothing, clipped
from domo_engine.models import UNCLOSED_QUEUE, Phase, QueueRow
from domo_engine.projects import project_view
from domo_engine.queues.proposing import OPERATOR, propose
from domo_engine.queues.settling import settle
from domo_engine.queues.store import locked_queue, read_queue
from domo_engine.queues.views import queue_view, state_of
from domo_engine.service import Ctx, Engine
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_LIST_BYTES = limits.BUS_MESSAGE_BYTES * 3 // 4


def _task(queue: QueueRow) -> str:
    """A blind auditor reads it, so it holds nothing that the work's author or its reviewers wrote."""
    planned = (step for step in queue.own_steps if step.origin == StepOrigin.PLANNED)
    steps = "\n\n".join(step.prompt for step in planned if step.state != StepState.CANCELLED)
    return queue.task or clipped(steps, limits.TEXT_CHARS) or queue.title


def _case(queue: QueueRow) -> api.Case:
    return api.Case(
        queue=queue.id,
        round=queue.round,
        kind=queue.kind,
        project=project_view(queue.project),
        title=queue.title,
        task=_task(queue),
        agent=queue.agent.name if queue.agent else None,
        state=state_of(queue),
        accepted=queue.steps_cap is not None,
        with_agora=queue.with_agora,
        landing=queue.phase == Phase.LANDING,
        outcome=queue.outcome,
        holds=[kind for kind in HoldKind if kind in queue.holds],
        steps_cap=queue.steps_cap,
        steps_used=queue.steps_used,
        head=queue.head,
        setback=queue.setback,
        landed_commit=queue.landed_commit,
    )


@routes.handle(api.LIST_CASES)
async def list_cases(ctx: Ctx, _: Nothing) -> api.Cases:
    await ctx.tx.snapshot()
    query = select(QueueRow).where(UNCLOSED_QUEUE, QueueRow.with_agora | (QueueRow.kind == QueueKind.PIPELINE))
    cases, room = [], _LIST_BYTES
    for case in map(_case, (await ctx.tx.scalars(query.order_by(QueueRow.position, QueueRow.id))).unique()):
        room -= len(case.model_dump_json().encode())
        if room < 0:
            break
        cases.append(case)
    return api.Cases(items=cases)


@routes.handle(api.GET_CASE)
async def get_case(ctx: Ctx, request: ById[Nothing]) -> api.Case:
    await ctx.tx.snapshot()
    return _case(await read_queue(ctx.tx, request.id))


@routes.handle(api.PROPOSE_PIPELINE)
async def propose_pipeline(ctx: Ctx, new: api.NewPipeline) -> Queue:
    if new.queue.kind != QueueKind.PIPELINE:
        raise InvalidInput("kind: Must be 'pipeline'.")
    queue = await propose(ctx.tx, new.queue, by=OPERATOR, origin=QueueOrigin.OPERATOR)
    queue.triage = new.triage
    return await queue_view(ctx.tx, queue)


@routes.handle(api.ALLOW_TRIAGE)
async def allow_triage(ctx: Ctx, request: ById[Nothing]) -> Nothing:
    queue = await locked_queue(ctx.tx, request.id)
    if (queue.kind, queue.phase) != (QueueKind.PIPELINE, Phase.PROPOSED):
        raise WrongState(f"Queue {queue.id} is not a pipeline that waits to be accepted.")
    if not queue.triage:
        queue.triage = True
        ctx.tx.emit(QueueEdited(queue=queue.id, fields=["triage"]))
    return Nothing()


@routes.handle(api.SUGGEST_CAP)
async def suggest_cap(ctx: Ctx, suggestion: api.Suggestion) -> Nothing:
    queue = await locked_queue(ctx.tx, suggestion.queue)
    if (queue.suggestion, queue.suggestion_note) != (suggestion.steps_cap, suggestion.note):
        queue.suggestion, queue.suggestion_note = suggestion.steps_cap, suggestion.note
        ctx.tx.emit(QueueEdited(queue=queue.id, fields=["suggested_cap"]))
        await settle(ctx.tx, queue)
    return Nothing()


@routes.handle(api.PROPOSE_FINDING)
async def propose_finding(ctx: Ctx, proposal: api.FindingProposal) -> Queue:
    parent = await read_queue(ctx.tx, proposal.parent)
    if (proposal.queue.kind, proposal.queue.project) != (QueueKind.WORK, parent.project.name):
        raise InvalidInput(f"queue: Must be work in the project '{parent.project.name}'.")
    queue = await propose(ctx.tx, proposal.queue, by=ctx.caller, origin=QueueOrigin.AUDIT, parent=parent.id)
    return await queue_view(ctx.tx, queue)
