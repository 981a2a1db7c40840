"""Proposing a queue, and editing what it has not done yet."""

from decimal import MAX_PREC, Decimal, localcontext

from sqlalchemy import select, update

from domo_contracts import queues as api
from domo_contracts.agents import DEFAULT_ROLE
from domo_contracts.errors import InvalidInput, NotFound, WrongState
from domo_contracts.values import ById
from domo_engine.agents import named_agent, only_agent
from domo_engine.models import QUEUE_POSITIONS, UNCLOSED_QUEUE, MessageRow, Phase, QueueRow, StepRow
from domo_engine.projects import named_project
from domo_engine.queues import store
from domo_engine.queues.guards import refuse_if_closed, refuse_if_pushing
from domo_engine.queues.settling import is_stranded, reopen, settle
from domo_engine.queues.views import queue_view
from domo_engine.roles import named_role
from domo_engine.runs.sessions import forget_session
from domo_engine.search.queues import index_queue
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()


async def propose(tx: Tx, new: api.NewQueue, *, by: str, parent: int | None = None) -> QueueRow:
    store.refuse_too_much_text(new.steps)
    queue = QueueRow(
        project=await named_project(tx, new.project, lock=True),
        title=new.title,
        kind=new.kind,
        role=await named_role(tx, new.role or DEFAULT_ROLE),
        agent=await named_agent(tx, new.agent) if new.agent else await only_agent(tx),
        phase=Phase.PROPOSED,
        parent=parent,
        holds={},
        steps=[],
    )
    tx.add(queue)
    await tx.flush()
    store.set_live_run(queue, None)
    tx.emit(api.QueueProposed(queue=queue.id, by=by, title=queue.title))
    await _chain(tx, queue, new.after)
    await store.arrange_steps(tx, queue, [store.new_step(prompt, api.StepOrigin.PLANNED) for prompt in new.steps])
    await settle(tx, queue)
    return queue


@routes.handle(api.PROPOSE_QUEUE)
async def propose_as_operator(ctx: Ctx, new: api.NewQueue) -> api.Queue:
    return await queue_view(ctx.tx, await propose(ctx.tx, new, by="operator"))


@routes.handle(api.CHANGE_QUEUE)
async def change(ctx: Ctx, request: ById[api.QueueChange]) -> api.Queue:
    tx, changes = ctx.tx, request.body
    queue = await store.locked_queue(tx, request.id)
    refuse_if_closed(queue)
    for field in sorted(changes.model_fields_set - {"after"}):
        if getattr(changes, field) is None:
            raise InvalidInput(f"{field}: Cannot be null. Leave it out to keep it as it is.")
    if changes.title:
        queue.title = changes.title
        await index_queue(tx, queue)
    if changes.agent:
        await _hand_to(tx, queue, changes.agent)
    if changes.steps is not None:
        await _replace_steps(tx, queue, changes.steps)
    if changes.position:
        await _move(tx, queue, changes.position)
    if "after" in changes.model_fields_set and changes.after != queue.after:
        if changes.after and queue.phase == Phase.LANDING:
            raise WrongState(f"Queue {queue.id} is landing already. Pause it if it should wait.")
        if await is_stranded(tx, queue):
            store.release(tx, queue, api.HoldKind.FAILED)
        await _chain(tx, queue, changes.after)
    tx.emit(api.QueueEdited(queue=queue.id, fields=sorted(changes.model_fields_set)))
    await settle(tx, queue)
    return await queue_view(tx, queue)


async def _hand_to(tx: Tx, queue: QueueRow, name: str) -> None:
    agent = await named_agent(tx, name)
    if agent is not queue.agent:
        if queue.busy and queue.phase == Phase.OPEN:
            raise WrongState(f"Queue {queue.id} has a run going. Pause it, and change the agent when it has stopped.")
        queue.agent = agent
        forget_session(tx, queue, f"The queue was handed to the agent '{name}'.")


async def _replace_steps(tx: Tx, queue: QueueRow, prompts: list[str]) -> None:
    store.refuse_too_much_text(prompts)
    if not prompts and queue.phase == Phase.PROPOSED:
        raise InvalidInput("steps: A proposal needs a step. To be rid of it, reject it.")
    if prompts and queue.phase == Phase.LANDING:
        refuse_if_pushing(queue)
        await reopen(tx, queue)
    if queue.phase == Phase.OPEN:
        await store.withdraw_run(tx, queue)

    # A refusal is the review's verdict, not a part of the plan. It stays, whether or not the edit repeats it.
    refusals = [step for step in queue.to_do if step.origin == api.StepOrigin.REFUSAL]
    prompts = [prompt for prompt in prompts if prompt not in {step.prompt for step in refusals}]
    replaced = [step for step in queue.to_do if not step.taken and step not in refusals]
    kept = [step for step in queue.steps if step not in replaced]
    planned: list[StepRow] = []
    for prompt in prompts:
        # A step whose text stays keeps its id and its origin.
        same = next((step for step in replaced if step.prompt == prompt and step not in planned), None)
        planned.append(same or store.new_step(prompt, api.StepOrigin.PLANNED))
    dropped = [step for step in replaced if step not in planned]
    unsent = update(MessageRow).where(MessageRow.step.in_(step.id for step in dropped))
    await tx.execute(unsent.values(step=None, in_step_text=False))
    # One that has had a run stays in the record.
    tried = [step for step in dropped if step.last_cause]
    for step in tried:
        step.state = api.StepState.CANCELLED
    await store.arrange_steps(tx, queue, [*kept, *tried, *planned])


async def _move(tx: Tx, queue: QueueRow, place: int) -> None:
    others = select(QueueRow.position).where(UNCLOSED_QUEUE, QueueRow.id != queue.id).order_by(QueueRow.position)
    positions = (await tx.scalars(others.limit(place))).all()
    if len(positions) < place:
        queue.position = Decimal((await tx.execute(select(QUEUE_POSITIONS.next_value()))).scalar_one())
    elif place == 1:
        queue.position = positions[0] - 1
    else:
        with localcontext(prec=MAX_PREC):
            queue.position = (positions[-2] + positions[-1]) * Decimal("0.5")


async def _chain(tx: Tx, queue: QueueRow, after: int | None) -> None:
    if after is not None:
        await tx.lock("engine chains")  # Two edits at once could close a circle that neither sees.
    link = after
    while link is not None:
        if link == queue.id:
            raise InvalidInput(f"after: Queue {queue.id} would wait for itself.")
        row = (await tx.execute(select(QueueRow.after).where(QueueRow.id == link))).first()
        if row is None:
            raise NotFound(f"There is no queue {link} to wait for.")
        link = row.after
    queue.after = after
