"""How queues come to be. Work is only proposed; a conversation is open from the start."""

from collections.abc import Sequence

from domo_contracts import limits
from domo_contracts import queues as api
from domo_contracts.errors import InvalidInput, LimitReached, WrongState
from domo_contracts.orders import CheckoutMode
from domo_contracts.projects import LandingMode
from domo_contracts.queue_events import QueueProposed
from domo_contracts.queues import QueueKind, QueueOrigin, StepOrigin
from domo_contracts.values import gist
from domo_engine import prompts
from domo_engine.models import OWN, Phase, QueueRow, WorkspaceRow
from domo_engine.projects import named_project
from domo_engine.queues import store
from domo_engine.queues.casting import cast
from domo_engine.queues.conversations import say
from domo_engine.queues.ordering import chain
from domo_engine.queues.rounds import begin_round
from domo_engine.queues.settling import settle
from domo_engine.queues.views import queue_view
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()

OPERATOR = "operator"
_MODES = {QueueKind.CONVERSATION: CheckoutMode.BASE, **dict.fromkeys(api.ERRANDS, CheckoutMode.THROWAWAY)}
_PIPELINE_CAP = 20
"""Suggested until Agora knows better."""


def task_of(steps: Sequence[str]) -> str:
    task = "\n\n".join(steps)
    if len(task) > limits.TEXT_CHARS:
        raise LimitReached(f"The task has {len(task):,} characters, and the limit is {limits.TEXT_CHARS:,}.")
    return task


async def add_queue(tx: Tx, queue: QueueRow, steps: Sequence[str]) -> None:
    queue.holds, queue.steps = {}, []
    queue.workspaces = [WorkspaceRow(name=OWN, mode=_MODES.get(queue.kind, CheckoutMode.BRANCH), agent=None, role=None)]
    tx.add(queue)
    await tx.flush()
    store.set_live_runs(queue, ())
    tx.emit(QueueProposed(queue=queue.id, by=queue.proposed_by, title=queue.title))
    await store.arrange_steps(tx, queue, [store.new_step(prompt, StepOrigin.PLANNED) for prompt in steps])


async def propose(
    tx: Tx,
    new: api.NewQueue,
    *,
    by: str,
    origin: QueueOrigin = QueueOrigin.AGENT,
    parent: int | None = None,
    parent_step: int | None = None,
    job: int | None = None,
) -> QueueRow:
    """Work or a pipeline, which waits for the operator's acceptance."""
    store.refuse_too_much_text(new.steps)
    project = await named_project(tx, new.project, lock=True)
    role, agent = await cast(tx, project, new.kind, new.role, new.agent)
    queue = QueueRow(project=project, title=new.title, kind=new.kind, role=role, agent=agent)
    queue.phase, queue.origin, queue.proposed_by = Phase.PROPOSED, origin, by
    queue.parent, queue.parent_step, queue.job_id = parent, parent_step, job
    if new.kind == QueueKind.PIPELINE:
        queue.task, queue.suggestion, queue.landing = task_of(new.steps), _PIPELINE_CAP, LandingMode.CONFIRM
        await add_queue(tx, queue, ())
        begin_round(tx, queue)
    else:
        await add_queue(tx, queue, new.steps)
    await chain(tx, queue, new.after)
    await settle(tx, queue)
    return queue


async def _open_conversation(tx: Tx, new: api.NewQueue) -> QueueRow:
    if new.after:
        raise InvalidInput("after: A conversation waits for nothing.")
    project = await named_project(tx, new.project, lock=True)
    role, agent = await cast(tx, project, new.kind, new.role, new.agent)
    if agent is None:
        raise InvalidInput("agent: A conversation needs one. Add one if there is none, or choose one.")
    queue = QueueRow(project=project, title=new.title, kind=new.kind, role=role, agent=agent, steps_cap=0)
    queue.phase, queue.origin, queue.proposed_by = Phase.OPEN, QueueOrigin.OPERATOR, OPERATOR
    await add_queue(tx, queue, ())
    for text in new.steps:
        await say(tx, queue, api.NewMessage(text=text))
    await settle(tx, queue)
    return queue


@routes.handle(api.PROPOSE_QUEUE)
async def propose_as_operator(ctx: Ctx, new: api.NewQueue) -> api.Queue:
    if new.kind == QueueKind.CONVERSATION:
        return await queue_view(ctx.tx, await _open_conversation(ctx.tx, new))
    return await queue_view(ctx.tx, await propose(ctx.tx, new, by=OPERATOR, origin=QueueOrigin.OPERATOR))


@routes.handle(api.CONTEST_QUEUE)
async def contest(ctx: Ctx, request: api.Contest) -> api.Queue:
    """The contested queue stays as it is."""
    tx = ctx.tx
    original = await store.read_queue(tx, request.queue)
    if original.phase != Phase.CLOSED:
        raise WrongState(f"Queue {original.id} is not closed. Steer it with a message, or cancel it.")
    if original.project.removed_at:
        raise WrongState(f"The project of queue {original.id} has been removed.")
    same_hands = original.kind == QueueKind.WORK and original.agent and not original.agent.removed_at
    new = (
        api.NewQueue.model_construct(  # The step holds the reason and more, so it may be longer than one that is sent.
            project=original.project.name,
            title=gist(f"Contest: {original.title}", limits.TITLE_CHARS),
            steps=[prompts.contest_step(original, request.reason)],
            role=original.role.name if original.kind == QueueKind.WORK else None,
            agent=original.agent.name if same_hands and original.agent else None,
        )
    )
    return await queue_view(tx, await propose(tx, new, by=OPERATOR, origin=QueueOrigin.CONTEST, parent=original.id))
