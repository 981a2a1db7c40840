"""Editing what a queue has not done yet."""

from sqlalchemy import update

from domo_contracts import queues as api
from domo_contracts.errors import InvalidInput, WrongState
from domo_contracts.queue_events import QueueEdited
from domo_contracts.values import ById
from domo_engine.models import MessageRow, Phase, QueueRow, StepRow
from domo_engine.queues import store
from domo_engine.queues.casting import left_by_free_agents, recast
from domo_engine.queues.guards import refuse_if_closed, refuse_if_pushing, refuse_unless_work
from domo_engine.queues.ordering import chain, move
from domo_engine.queues.proposing import task_of
from domo_engine.queues.settling import is_stranded, reopen, settle
from domo_engine.queues.views import queue_view
from domo_engine.search.queues import index_queue
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()


@routes.handle(api.CHANGE_QUEUE)
async def change(ctx: Ctx, request: ById[api.QueueChange]) -> api.Queue:
    tx, changes = ctx.tx, request.body
    pushed = await left_by_free_agents(ctx.service, request.id, changes.role, changes.agent)
    queue = await store.locked_queue(tx, request.id)
    refuse_if_closed(queue)
    for field in sorted(changes.model_fields_set - {"after"}):
        if getattr(changes, field) is None:
            raise InvalidInput(f"{field}: Cannot be null. Leave it out to keep it as it is.")
    if changes.title:
        queue.title = changes.title
        await index_queue(tx, queue)
    if queue.kind == api.QueueKind.PIPELINE:
        if queue.phase != Phase.PROPOSED and changes.model_fields_set & {"steps", "agent", "role"}:
            raise WrongState(f"Pipeline {queue.id} is under way, and keeps its task and its agents. Send it a message.")
    elif queue.kind in api.ERRANDS or changes.model_fields_set & {"steps", "after"}:
        refuse_unless_work(queue, "cannot be edited so")
    if changes.agent or changes.role:
        await recast(tx, queue, changes.role, changes.agent, pushed)
    if changes.budget:
        queue.budget = changes.budget
    if changes.steps is not None:
        await _replace_steps(tx, queue, changes.steps)
    if changes.position:
        await move(tx, queue, changes.position)
    if "after" in changes.model_fields_set and changes.after != queue.after:
        if changes.after and queue.phase == Phase.LANDING:
            raise WrongState(f"Queue {queue.id} is landing already. Pause it if it should wait.")
        if changes.after and queue.phase == Phase.OPEN and queue.with_agora:
            raise WrongState(f"Queue {queue.id} is with Agora already. Pause it if it should wait.")
        if await is_stranded(tx, queue):
            store.release(tx, queue, api.HoldKind.FAILED)
        await chain(tx, queue, changes.after)
    tx.emit(QueueEdited(queue=queue.id, fields=sorted(changes.model_fields_set)))
    await settle(tx, queue)
    return await queue_view(tx, queue)


async def _replace_steps(tx: Tx, queue: QueueRow, prompts: list[str]) -> None:
    store.refuse_too_much_text(prompts)
    if not prompts and queue.phase == Phase.PROPOSED:
        raise InvalidInput("steps: A proposal needs a step. To be rid of it, reject it.")
    if queue.kind == api.QueueKind.PIPELINE:
        queue.task = task_of(prompts)
        await index_queue(tx, queue)
        return
    if prompts and queue.phase == Phase.LANDING:
        refuse_if_pushing(queue)
        await reopen(tx, queue)
    if queue.phase == Phase.OPEN:
        await store.withdraw_run(tx, queue, queue.run_in(queue.workspace))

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
