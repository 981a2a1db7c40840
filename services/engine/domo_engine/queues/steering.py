"""The operator's verbs on a queue: accept, reject, pause, resume, cancel, land, message and comment."""

from collections.abc import Awaitable, Callable

from domo_contracts import queues as api
from domo_contracts.calls import Command
from domo_contracts.errors import HeadMoved, InvalidInput, WrongState
from domo_contracts.landings import LandingResumed
from domo_contracts.projects import LandingMode
from domo_contracts.queue_events import MessageSent, QueueAccepted, QueueConfirmed
from domo_contracts.queues import HoldKind, Outcome, StepOrigin, StepState
from domo_contracts.runs import RunKind, RunOffered
from domo_contracts.values import ById, Nothing, T, clipped
from domo_engine import prompts
from domo_engine.agent_holds import release_agent
from domo_engine.models import MessageRow, Phase, QueueRow
from domo_engine.queues import store
from domo_engine.queues.casting import recast
from domo_engine.queues.conversations import say
from domo_engine.queues.guards import refuse_if_closed, refuse_if_pushing, refuse_unless_accepted, refuse_unless_work
from domo_engine.queues.settling import close, is_stranded, reopen, settle
from domo_engine.queues.views import queue_view
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()

Verb = Callable[[Tx, QueueRow, T], Awaitable[None]]

_RESUMABLE = (HoldKind.OPERATOR, HoldKind.FAILED, HoldKind.QUOTA, HoldKind.SIGN_IN, HoldKind.REVIEW)
_OTHER_REMEDIES = {
    HoldKind.STEP_CAP: "is at its step cap. Accept it with a higher one",
    HoldKind.BUDGET: "has used up a budget. Raise it",
    HoldKind.IDLE: "has answered every message. Send it another",
    HoldKind.QUESTION: "has asked a question. Answer it with a message",
    HoldKind.CONFIRM: "waits for its landing to be confirmed. Land it",
    HoldKind.DECISION: "waits for your decision on its audit. Decide with `domo agora`, or in the Observatory",
    HoldKind.WAIVER: "waits for a required check. Waive it, or see to the forge's CI",
    HoldKind.VAULT_LOCKED: "needs a secret. Log in to unlock the vault",
}


def verb(call: Command[ById[T], api.Queue]) -> Callable[[Verb[T]], Verb[T]]:
    """The function gets the locked queue. Afterwards the queue is settled, and is the reply."""

    def register(act: Verb[T]) -> Verb[T]:
        @routes.handle(call)
        async def handle(ctx: Ctx, request: ById[T]) -> api.Queue:
            queue = await store.locked_queue(ctx.tx, request.id)
            await act(ctx.tx, queue, request.body)
            await settle(ctx.tx, queue)
            return await queue_view(ctx.tx, queue)

        return act

    return register


@verb(api.ACCEPT_QUEUE)
async def accept(tx: Tx, queue: QueueRow, acceptance: api.Acceptance) -> None:
    refuse_if_closed(queue)
    is_pipeline = queue.kind == api.QueueKind.PIPELINE
    if not is_pipeline:
        refuse_unless_work(queue, "needs no acceptance")
    elif acceptance.landing == LandingMode.AUTO:
        raise InvalidInput("landing: A pipeline always waits for your decision. Leave it out.")
    if acceptance.steps_cap < queue.steps_used:
        raise InvalidInput(f"steps_cap: It is the total allowed, and {queue.steps_used} steps are used already.")
    if acceptance.agent and queue.agent and acceptance.agent != queue.agent.name:
        raise WrongState(f"Queue {queue.id} has the agent '{queue.agent.name}'. Edit it to choose another.")
    if acceptance.agent and queue.is_free and queue.phase != Phase.PROPOSED and queue.agent is None:
        raise WrongState(f"Queue {queue.id} is with free agents. Edit it to choose one agent.")
    if queue.agent is None and (acceptance.agent or not is_pipeline):
        await recast(tx, queue, None if acceptance.agent else queue.role.name, acceptance.agent)
    if queue.agent is None and not (queue.is_free or is_pipeline):
        raise WrongState(f"Queue {queue.id} has no agent. Add one if there is none, or choose one.")
    queue.steps_cap = acceptance.steps_cap
    queue.budget = acceptance.budget or queue.budget
    queue.landing = acceptance.landing or queue.landing
    if queue.phase == Phase.PROPOSED:
        queue.phase = Phase.OPEN
    tx.emit(QueueAccepted(queue=queue.id, steps_cap=acceptance.steps_cap))


@verb(api.REJECT_QUEUE)
async def reject(tx: Tx, queue: QueueRow, _: Nothing) -> None:
    refuse_if_closed(queue)
    if queue.phase != Phase.PROPOSED and queue.holds.keys().isdisjoint({HoldKind.CONFIRM, HoldKind.DECISION}):
        raise WrongState(f"Queue {queue.id} is neither a proposal nor a landing to confirm. Cancel it instead.")
    await close(tx, queue, Outcome.REJECTED)


@verb(api.CANCEL_QUEUE)
async def cancel(tx: Tx, queue: QueueRow, _: Nothing) -> None:
    refuse_if_closed(queue)
    refuse_if_pushing(queue)
    is_over = queue.kind == api.QueueKind.CONVERSATION and HoldKind.IDLE in queue.holds
    await close(tx, queue, Outcome.DONE if is_over else Outcome.CANCELLED)


@verb(api.PAUSE_QUEUE)
async def pause(tx: Tx, queue: QueueRow, _: Nothing) -> None:
    refuse_unless_accepted(queue)
    refuse_if_pushing(queue)
    store.hold(tx, queue, HoldKind.OPERATOR, "You paused it. Resume it to go on.")
    for run in queue.runs:
        store.stop_run(tx, queue, run)


@verb(api.RESUME_QUEUE)
async def resume(tx: Tx, queue: QueueRow, _: Nothing) -> None:
    refuse_unless_accepted(queue)
    if queue.holds and queue.holds.keys().isdisjoint(_RESUMABLE):
        remedy = next(remedy for kind, remedy in _OTHER_REMEDIES.items() if kind in queue.holds)
        raise WrongState(f"Queue {queue.id} {remedy}.")
    if HoldKind.FAILED in queue.holds and await is_stranded(tx, queue):
        queue.after = None
    to_do = [step for step in queue.steps if step.to_do]
    if queue.holds.keys() & {HoldKind.QUOTA, HoldKind.SIGN_IN}:
        agents = {agent for step in to_do if (agent := queue.agent_in(queue.workspace_of(step)))}
        for agent in sorted(agents, key=lambda agent: agent.id):
            await release_agent(tx, agent)
    store.release(tx, queue, *_RESUMABLE)
    queue.faults, queue.retry_at = 0, None
    for step in to_do:
        if step.state == StepState.FAILED:
            step.state, step.seconds = StepState.PENDING, 0
    if status := queue.landing_status:
        queue.retries += 1
        tx.emit(LandingResumed(queue=queue.id))
        if status.obstacle and not status.obstacle.vault_locked:
            queue.landing_status = status.model_copy(update={"obstacle": None})
    for run in queue.runs:
        if run.kind == RunKind.CHECK and not run.begun:
            tx.emit(RunOffered(queue=queue.id, run=run.id))


@verb(api.LAND_QUEUE)
async def land(tx: Tx, queue: QueueRow, confirmation: api.Confirmation) -> None:
    refuse_unless_accepted(queue)
    if HoldKind.DECISION in queue.holds:
        raise WrongState(f"Queue {queue.id} {_OTHER_REMEDIES[HoldKind.DECISION]}.")
    status = queue.landing_status
    current = [commit for commit in (queue.head, status and status.candidate) if commit]
    if (read := confirmation.commit) and not any(commit.startswith(read) for commit in current):
        raise HeadMoved(f"Queue {queue.id} is not at {read[:12]}. Read its diff again before you confirm.")
    if HoldKind.CONFIRM not in queue.holds or status is None or status.candidate is None:
        why = next((hold.detail for hold in queue.holds.values()), "It will ask you once its check has passed.")
        raise WrongState(f"Queue {queue.id} does not wait for a confirmation. {why}")
    queue.confirmed_patch = status.patch
    store.release(tx, queue, HoldKind.CONFIRM)
    tx.emit(QueueConfirmed(queue=queue.id, candidate=status.candidate))


@verb(api.SEND_MESSAGE)
async def send_message(tx: Tx, queue: QueueRow, new: api.NewMessage) -> None:
    """It answers a question, or reaches the agent with its next run, or becomes a step if no other is left."""
    refuse_unless_accepted(queue)
    if queue.kind == api.QueueKind.CONVERSATION:
        await say(tx, queue, new)
        return
    if queue.kind != api.QueueKind.PIPELINE:
        refuse_unless_work(queue, "takes no messages")
    elif queue.phase == Phase.LANDING or HoldKind.DECISION in queue.holds:
        raise WrongState(f"Pipeline {queue.id} has no turn left that could read a message. Decide on it, or cancel it.")
    refuse_if_pushing(queue)
    unsent = await store.undelivered_messages(tx, queue)
    store.refuse_too_much_text([new.text, *(message.text for message in unsent)])
    message = MessageRow(queue_id=queue.id, text=new.text)
    tx.add(message)
    tx.emit(MessageSent(queue=queue.id, text=clipped(new.text, store.EVENT_CHARS)))
    if question := queue.holds.get(HoldKind.QUESTION):
        step = await store.add_next_step(tx, queue, prompts.answer_step(question.detail, new.text), StepOrigin.ANSWER)
        message.step, message.in_step_text = step.id, True
        store.release(tx, queue, HoldKind.QUESTION)
    elif queue.phase == Phase.LANDING:
        await reopen(tx, queue)
    elif new.interrupt:
        for run in queue.runs:
            if run.step_id and not queue.workspace_of(run).is_blind:
                store.stop_run(tx, queue, run)


@verb(api.SEND_COMMENTS)
async def send_comments(tx: Tx, queue: QueueRow, comments: api.Comments) -> None:
    """However many they are, they make one step, which goes next."""
    refuse_unless_accepted(queue)
    refuse_unless_work(queue, "takes no comments")
    refuse_if_pushing(queue)
    prompt = prompts.comments_step(comments)
    store.refuse_too_much_text([prompt, *(step.prompt for step in queue.to_do)])
    if queue.phase == Phase.LANDING:
        await reopen(tx, queue)
    await store.add_next_step(tx, queue, prompt, StepOrigin.COMMENTS)
